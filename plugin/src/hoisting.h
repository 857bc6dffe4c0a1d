// SPDX-License-Identifier: GPL-2.0-only
// The rules `hoist` and `dead-flags`: earlier places for checks.
#pragma once

#include "placement.h"

namespace krx {

// Adds to `early`, and says whether it did.
bool propose_early_checks(FlowGraph &graph, const Options &options, const Solution &solution,
			  EarlyChecks &early);

} // namespace krx
