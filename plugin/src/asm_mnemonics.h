// SPDX-License-Identifier: GPL-2.0-only
// The instructions that the plugin knows in inline assembly.
#pragma once

#include "gcc.h"

namespace krx {

// What an instruction does with its operands.
enum class Mnemonic : uint8_t {
	unknown, // may read any operand, and ends all facts
	prefix,
	reads, // reads them, and writes none
	updates, // reads them, and writes the last
	exchanges, // reads and writes them all
	stores, // writes the last without reading it
	addresses, // neither reads nor writes memory
	tests_bit,
	jumps,
	traps,
};

// Takes a lower-case AT&T name, with or without a size suffix.
Mnemonic classify_mnemonic(std::string_view name);

} // namespace krx
