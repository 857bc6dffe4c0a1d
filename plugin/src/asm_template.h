// SPDX-License-Identifier: GPL-2.0-only
// What the text of an inline assembly statement does.
#pragma once

#include "address.h"

namespace krx {

// A bit for each operand. GCC allows 30.
using OperandSet = uint32_t;

struct AsmTemplate {
	// Operands that are read if they turn out to be memory, by the segment in front of them.
	OperandSet read = 0;
	OperandSet read_gs = 0;
	OperandSet read_fs = 0;

	// A bit test reaches as far from its memory operand as its offset says.
	struct BitTest {
		int offset; // an operand, or -1 for a register that the template names
		int target;
	};
	std::vector<BitTest> unbounded_bit_tests;

	// What the instructions write, even if they restore it and so need not tell GCC.
	OperandSet written = 0;
	RegSet written_regs = 0;

	// Some statement is not on the allow-list, so no fact survives.
	bool opaque = false;
	bool has_exception_entry = false;
	bool has_call = false;
	bool may_trap = false;
	bool self_checked = false;
	bool trap_on_code = false;

	bool is_empty = true;
	// Instructions in the function's own section.
	int inline_instructions = 0;
};

// In a basic statement, one without operands, % is not an escape.
AsmTemplate parse_asm_template(const char *text, bool is_basic);

} // namespace krx
