// SPDX-License-Identifier: GPL-2.0-only
// Random numbers that depend on the seed and the function alone.
#pragma once

#include "gcc.h"

#include "blake2s.h"

namespace krx {

// From the file at `path`, or from the system if that is null. Reports what goes wrong.
std::optional<Digest> read_seed(const char *path);

// A hash of the seed, the source file's name, the current function, the purpose and a counter.
class Random {
public:
	Random(const Digest &seed, std::string_view purpose);

	uint32_t below(uint32_t bound);

	// std::shuffle differs between libraries, and a seed has to reproduce a build.
	template <typename Iterator>
	void shuffle(Iterator first, Iterator last)
	{
		for (; last - first > 1; --last)
			std::iter_swap(last - 1, first + below(last - first));
	}

private:
	std::string prefix;
	uint64_t drawn = 0;
	Digest words = {};

	uint32_t next();
};

} // namespace krx
