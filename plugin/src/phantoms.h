// SPDX-License-Identifier: GPL-2.0-only
// The pass that makes up a function's entropy with blocks that never run.
#pragma once

#include "options.h"

namespace krx {

void register_phantoms(const char *plugin_name, const Options &options);

} // namespace krx
