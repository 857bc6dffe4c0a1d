// SPDX-License-Identifier: GPL-2.0-only
#include "blake2s.h"

#include <algorithm>

namespace krx {
namespace {

constexpr size_t block_size = 64;

constexpr Digest initial_value = { 0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a,
				   0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19 };

// The order in which each round takes the words of a block, one hex digit for each.
constexpr uint64_t schedules[] = {
	0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8,
	0x905724afe1bc683d, 0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a,
	0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0,
};

uint32_t rotate_right(uint32_t word, int bits)
{
	return word >> bits | word << (32 - bits);
}

void compress(Digest &state, std::string_view block, uint64_t bytes_so_far, bool is_last)
{
	std::array<uint32_t, 16> words = {};
	for (size_t i = 0; i < block.size(); i++)
		words[i / 4] |= uint32_t(uint8_t(block[i])) << (i % 4 * 8);

	std::array<uint32_t, 16> v = {};
	std::copy(state.begin(), state.end(), v.begin());
	std::copy(initial_value.begin(), initial_value.end(), v.begin() + 8);
	v[12] ^= uint32_t(bytes_so_far);
	v[13] ^= uint32_t(bytes_so_far >> 32);
	v[14] ^= is_last ? ~0U : 0;

	for (uint64_t schedule : schedules) {
		// Four columns, and then four diagonals.
		for (int step = 0; step < 8; step++) {
			const int slant = step / 4;
			uint32_t &a = v[step % 4];
			uint32_t &b = v[4 + (step + slant) % 4];
			uint32_t &c = v[8 + (step + 2 * slant) % 4];
			uint32_t &d = v[12 + (step + 3 * slant) % 4];
			for (auto [first, second] : { std::pair(16, 12), std::pair(8, 7) }) {
				a += b + words[schedule >> 60];
				schedule <<= 4;
				d = rotate_right(d ^ a, first);
				c += d;
				b = rotate_right(b ^ c, second);
			}
		}
	}
	for (size_t i = 0; i < state.size(); i++)
		state[i] ^= v[i] ^ v[i + 8];
}

} // namespace

Digest blake2s(std::string_view message)
{
	Digest state = initial_value;
	// The parameters: sequential, with no key.
	state[0] ^= 0x01010000 | sizeof(Digest);

	size_t done = 0;
	for (; message.size() - done > block_size; done += block_size)
		compress(state, message.substr(done, block_size), done + block_size, false);
	compress(state, message.substr(done), message.size(), true);
	return state;
}

} // namespace krx
