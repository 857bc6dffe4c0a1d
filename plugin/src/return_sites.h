// SPDX-License-Identifier: GPL-2.0-only
// The instructions that hold a function's secret, and the table through which a loader finds them.
#pragma once

#include "options.h"

namespace krx {

// What a site's instruction does. Its last operand is the loader's to fill in.
enum class Site : uint8_t {
	hide = 1, // these three take the key
	reveal,
	read_hidden,
	store_decoy, // these two, the decoy's distance from %rsp
	drop_decoy,
	load_real, // the other word's distance
	read_paired, // all ones if the real address is the upper word
};

// Writes the sites of the current function. Until a loader has been, its number is its secret.
class ReturnSites {
public:
	explicit ReturnSites(const Options &options);

	// One instruction, and its row. The `read` sites work on operand 0 of a template.
	std::string text(Site site) const;

private:
	uint32_t number;

	std::string instruction(Site site) const;
};

// Whether the current function hides its return address.
bool hides_return_address();

} // namespace krx
