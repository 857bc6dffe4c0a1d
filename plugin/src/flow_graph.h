// SPDX-License-Identifier: GPL-2.0-only
// The function's control flow as the verifier will see it, with liveness and stack frames.
//
// GCC's own graph is no longer kept up this late, and has edges that the machine code lacks.
#pragma once

#include "instruction.h"

namespace krx {

// An instruction, or an anchor: an empty step that gives checks a place where no instruction
// starts, such as a fall-through edge. An anchor's insn is whatever follows it.
struct Step : Instruction {
	bool is_anchor = false;
	// An anchor that checks the %rsp left by the step before it.
	bool checks_stack = false;
	// In front of the step.
	RegSet live = 0;
	// Steps with the same number certainly have the same stack frame.
	int frame = 0;
};

// The steps from first to last. The last is a jump, an anchor or the end of a path, so a check in
// front of it is at the end of the block.
struct Block {
	int first = 0;
	int last = 0;
	std::vector<int> predecessors;
	std::vector<int> successors;
	// Control may arrive from where the graph does not show.
	bool is_entry = false;
	bool is_loop_head = false;

	// GCC's guess of how often the block runs in one call, or 0 if it has made none.
	double frequency = 0;
	// Where a conditional jump at the end leads, and how often.
	int branch_target = -1;
	double branch_frequency = 0;

	double frequency_to(int successor) const
	{
		if (branch_target < 0)
			return frequency / double(successors.size());
		return successor == branch_target ? branch_frequency : frequency - branch_frequency;
	}
};

struct FlowGraph {
	// Both in the order of the code, but for detours.
	std::vector<Step> steps;
	std::vector<Block> blocks;
	// Every block, in reverse postorder.
	std::vector<int> order;
};

FlowGraph build_flow_graph();

// Sends the conditional jump that ends a block through a new block, a detour, so that checks can
// lie on that edge alone. Returns the detour's only step.
int add_detour(FlowGraph &graph, int from);

// GCC's guess of how often code with this count runs in one call, if it has made one.
std::optional<double> runs_per_call(profile_count count);

// Whether insn is a label, or what is left of one, whose address is taken.
bool is_taken_label(const rtx_insn *insn);

} // namespace krx
