// SPDX-License-Identifier: GPL-2.0-only
// What an instruction reads, and what it does to the registers.
#pragma once

#include "address.h"

namespace krx {

// An address that must be proven before an instruction runs.
struct Read {
	Address address;
	Space space = Space::flat;
	// A 32-bit address, which no fact describes. It is computed whole for each check.
	rtx narrow = nullptr;
};

// The result of an instruction that writes one general register, if facts can follow from it.
struct Value {
	enum Kind : uint8_t {
		unknown,
		sum, // `terms`
		narrow_sum, // `terms`, cut to 32 bits
		bounded, // at most `amount`, and equal to the base if that is no more
		shift_left, // the base, by `amount` bits
		shift_right, // the base, which is at most `terms.disp`, by `amount` bits
		either, // the base or the index
	};

	Kind kind = unknown;
	Reg target = no_reg;
	int64_t amount = 0;
	Address terms;

	// Whether it adds a constant to its target.
	bool is_increment() const
	{
		return kind == sum && terms.base == target && terms.index == no_reg &&
		       !terms.symbol;
	}
};

struct Instruction {
	rtx_insn *insn = nullptr;

	// Without those that need no check at any level.
	std::vector<Read> reads;
	// A plain access, which shows by completing that its address is in no guard.
	std::optional<Address> completes;
	Value value;

	RegSet uses = 0;
	// Registers whose old value is dead for the compiler.
	RegSet defines = 0;
	// Registers that may change on the machine.
	RegSet writes = 0;

	// The size of an inline assembly statement in instructions, or -1 for any other.
	int asm_instructions = -1;
	bool ends_facts = false;
	// No check moves up past it.
	bool pins_checks = false;
	// objtool and the unwind tables may see another frame after it.
	bool changes_frame = false;
	// It leaves a value in %rsp that can only be checked afterwards.
	bool unproves_stack = false;
};

// Reports an error for what it does not understand.
Instruction describe_instruction(rtx_insn *insn);

// Not a note, a label or alignment. GCC 14 aligns a loop with an insn of its own, which may follow
// a barrier, where nothing reaches it.
bool is_instruction(const rtx_insn *insn);

} // namespace krx
