// SPDX-License-Identifier: GPL-2.0-only
// The instructions that the plugin adds.
#pragma once

#include "placement.h"

namespace krx {

// The pattern of an instruction that GCC does not have, or not in the same shape in all versions.
rtx literal_instruction(const char *text);

void emit_check(const Check &check, rtx_insn *before, rtx_code_label *trap);
// The row of `.krx.checks` in front of a compare. It adds no code.
bool is_check_row(const rtx_insn *insn);
// In bytes, if the branch to the trap is short.
int check_length(const Check &check);

} // namespace krx
