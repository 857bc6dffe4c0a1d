// SPDX-License-Identifier: GPL-2.0-only
// The pass that range-checks reads.
#pragma once

#include "options.h"

namespace krx {

void register_range_checks(const char *plugin_name, const Options &options);

} // namespace krx
