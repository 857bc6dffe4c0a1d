// SPDX-License-Identifier: GPL-2.0-only
// The plugin's arguments.
#pragma once

#include "gcc.h"

#include "blake2s.h"

namespace krx {

// `retaddr=off`, `xor` and `decoy`.
enum class ReturnScheme : uint8_t {
	plain,
	encrypted,
	paired
};

struct Options {
	// In bits for each function. With 0, blocks stay in the compiler's order.
	int entropy = 30;
	Digest seed = {};
	bool units = false;
	ReturnScheme returns = ReturnScheme::encrypted;

	// What the level and `without=` leave switched on. docs/contract.md defines the names.
	bool checks = true;

	bool flags_liveness = true; // level 1
	bool direct_checks = true; // level 2
	bool keep_facts = true; // level 3

	bool copy = true;
	bool origin = true;
	bool known_address = true;
	bool completed_access = true;
	bool bounded_index = true;
	bool hoist = true;
	bool dead_flags = true;
	bool near_trap = true;
};

// Reports every bad argument, and then returns nothing.
std::optional<Options> parse_options(const plugin_name_args &plugin);

} // namespace krx
