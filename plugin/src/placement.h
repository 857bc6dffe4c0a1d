// SPDX-License-Identifier: GPL-2.0-only
// Where checks go.
#pragma once

#include "facts.h"
#include "flow_graph.h"

namespace krx {

struct Check {
	// It goes in front of this step.
	int step = 0;
	// Without a scratch register, only the base of this address is compared.
	Read subject;
	Reg scratch = no_reg;
	bool saves_scratch = false;
	bool saves_flags = false;

	int instructions() const
	{
		return 2 + (scratch != no_reg) + 2 * pushes();
	}

	int pushes() const
	{
		return saves_scratch + saves_flags;
	}
};

// For each step, the addresses to check in front of it on behalf of later reads.
using EarlyChecks = std::vector<std::vector<Read>>;

// The checks of each block, and the facts at its end.
struct Solution {
	std::vector<std::vector<Check>> checks;
	std::vector<std::optional<Facts>> facts_at_end;
};

// Returns checks that prove every read, in the order of their steps. May add detours to the code.
std::vector<Check> place_checks(FlowGraph &graph, const Options &options);

} // namespace krx
