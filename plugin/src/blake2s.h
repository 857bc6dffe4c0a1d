// SPDX-License-Identifier: GPL-2.0-only
// BLAKE2s-256, as in RFC 7693. GCC has nothing better than SHA-1, and a plugin should bring no
// library into the compiler.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace krx {

using Digest = std::array<uint32_t, 8>;

Digest blake2s(std::string_view message);

} // namespace krx
