// SPDX-License-Identifier: GPL-2.0-only
// Registers and addresses, as the machine code will show them.
#pragma once

#include "gcc.h"

namespace krx {

// The general registers are numbered 0 to 15: GCC's first eight, then %r8 to %r15.
using Reg = int;
constexpr Reg no_reg = -1;
constexpr int reg_count = 16;

// A bit for each general register, and one for the flags.
using RegSet = uint32_t;
constexpr RegSet flags_bit = 1U << reg_count;

constexpr RegSet bit(Reg reg)
{
	return reg == no_reg ? 0 : 1U << reg;
}

// Removes the lowest register from a set that is not empty.
inline Reg take_first(RegSet &set)
{
	Reg reg = __builtin_ctz(set);
	set &= set - 1;
	return reg;
}

constexpr unsigned hard_regno(Reg reg)
{
	return reg < 8 ? reg : FIRST_REX_INT_REG + reg - 8;
}

// no_reg unless x is a general register.
Reg general_reg(const_rtx x);
// The general registers and flags that a REG covers.
RegSet covered_regs(const_rtx reg);
RegSet to_reg_set(const_hard_reg_set hard_regs);

// How far the plugin lets an address stray from a checked value: the slack below the limit.
constexpr int64_t max_drift = 0xffff;

constexpr bool is_near(int64_t distance)
{
	return distance >= -max_drift && distance <= max_drift;
}

// Which limit an address is compared with.
enum class Space : uint8_t {
	flat,
	per_cpu,
};

// symbol + base + index * scale + disp. All but disp make up the address's *form*.
struct Address {
	rtx symbol = nullptr;
	int64_t disp = 0;
	int8_t base = no_reg;
	int8_t index = no_reg;
	uint8_t scale = 1;

	static Address of(Reg reg, int64_t disp = 0)
	{
		return { nullptr, disp, static_cast<int8_t>(reg) };
	}

	RegSet regs() const
	{
		return bit(base) | bit(index);
	}

	// Whether a check of the base register alone can stand for the address.
	bool is_near_base() const
	{
		return base != no_reg && index == no_reg && !symbol && is_near(disp);
	}

	// How far the address moves when reg grows by one.
	int64_t weight(Reg reg) const
	{
		return (base == reg ? 1 : 0) + (index == reg ? scale : 0);
	}

	bool same_form(const Address &other) const
	{
		return base == other.base && index == other.index && scale == other.scale &&
		       (symbol == other.symbol || rtx_equal_p(symbol, other.symbol));
	}

	bool operator==(const Address &other) const
	{
		return disp == other.disp && same_form(other);
	}

	rtx to_rtx() const;
};

// Parses what `lea` could compute, from registers of the given mode. A thread pointer in the sum
// is accepted only if segment is there to receive it.
std::optional<Address> parse_address(rtx x, machine_mode mode, addr_space_t *segment = nullptr);

// For an address with no register: how far it lies from known data, if it is known at all.
std::optional<int64_t> fixed_drift(rtx symbol, int64_t offset);

} // namespace krx
