// SPDX-License-Identifier: GPL-2.0-only
// Where traps go: `int3` at dead ends, and `ud1` for the checks to branch to.
#pragma once

#include "placement.h"

namespace krx {

// Whether the function's cold part starts here.
bool is_section_switch(const rtx_insn *insn);

// Whether this is where failed checks go.
bool is_trap(const rtx_insn *insn);

// Puts an `int3` wherever the compiler assumes that control stops.
void seal_dead_ends();

// Moves what is left of a taken label behind the next label, if nothing falls into it. A check
// between the two would never run, and objtool warns of that.
void sink_stranded_labels();

// Emits the traps, and returns one for each check.
std::vector<rtx_code_label *> place_traps(const FlowGraph &graph, const std::vector<Check> &checks,
					  const Options &options);

} // namespace krx
