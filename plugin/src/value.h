// SPDX-License-Identifier: GPL-2.0-only
// What an instruction computes, as far as facts can follow it.
#pragma once

#include "instruction.h"

namespace krx {

Value describe_value(Reg target, machine_mode mode, rtx source);

} // namespace krx
