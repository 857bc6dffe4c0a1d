// SPDX-License-Identifier: GPL-2.0-only
// Hides the return address while a function runs, and leaves no copy behind a call.
#pragma once

#include "options.h"

namespace krx {

void register_return_hiding(const char *plugin_name, const Options &options);

// The bytes that will be added around an instruction, roughly.
int hiding_length(const rtx_insn *insn, ReturnScheme scheme);

} // namespace krx
