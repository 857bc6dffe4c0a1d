// SPDX-License-Identifier: GPL-2.0-only
// Whether the running GCC is the one whose headers built the plugin.
#pragma once

#include "gcc.h"

namespace krx {

// Reports an error if it is not.
bool accept_compiler(plugin_gcc_version running);

} // namespace krx
