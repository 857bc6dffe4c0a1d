// SPDX-License-Identifier: GPL-2.0-only
#include "random.h"

namespace krx {
namespace {

constexpr int shortest_seed = 16;
constexpr int longest_seed = 4096;

} // namespace

std::optional<Digest> read_seed(const char *path)
{
	const char *source = path ? path : "/dev/urandom";
	std::string bytes(path ? longest_seed + 1 : sizeof(Digest), '\0');

	FILE *file = fopen(source, "rb");
	if (file)
		bytes.resize(fread(bytes.data(), 1, bytes.size(), file));
	const bool was_read = file && !ferror(file);
	if (!was_read)
		error("krx: cannot read the seed from %qs: %m; name a readable file with "
		      "%<seed-file%>",
		      source);
	if (file)
		fclose(file);
	if (!was_read)
		return std::nullopt;

	if (bytes.size() < shortest_seed || bytes.size() > longest_seed) {
		error("krx: the seed in %qs must have %d to %d bytes; make one with "
		      "%<head -c 32 /dev/urandom%>",
		      source, shortest_seed, longest_seed);
		return std::nullopt;
	}
	return blake2s(bytes);
}

Random::Random(const Digest &seed, std::string_view purpose)
	: prefix(reinterpret_cast<const char *>(seed.data()), sizeof(seed))
{
	// Without its directory, which differs from one build to the next.
	const std::string_view file = lbasename(main_input_filename);
	const std::string_view function = IDENTIFIER_POINTER(DECL_ASSEMBLER_NAME(cfun->decl));
	for (std::string_view part : { file, function, purpose })
		prefix.append(part).push_back('\0');
}

uint32_t Random::next()
{
	if (drawn % words.size() == 0)
		words = blake2s(prefix + std::to_string(drawn));
	return words[drawn++ % words.size()];
}

uint32_t Random::below(uint32_t bound)
{
	// The numbers below this would favour the low results.
	const uint32_t surplus = -bound % bound;
	for (;;)
		if (uint32_t number = next(); number >= surplus)
			return number % bound;
}

} // namespace krx
