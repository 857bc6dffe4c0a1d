// SPDX-License-Identifier: GPL-2.0-only
// The pass that cuts a function into blocks and permutes them behind an entry jump.
#pragma once

#include "options.h"

namespace krx {

// The fewest blocks whose orders number 2^bits.
int blocks_for_entropy(int bits);

// Whether the compiler lays out all of the current function.
bool can_permute();

void register_block_order(const char *plugin_name, const Options &options);

} // namespace krx
