// SPDX-License-Identifier: GPL-2.0-only
// Keeps the compiler's idea of a frame true when the return address is hidden: where the
// arguments are, and what __builtin_return_address finds.
#pragma once

#include "options.h"

namespace krx {

void register_return_frame(const char *plugin_name, const Options &options);

} // namespace krx
