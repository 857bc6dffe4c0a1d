// SPDX-License-Identifier: GPL-2.0-only
#include "value.h"

namespace krx {
namespace {

Value make_value(Value::Kind kind, int64_t amount, const Address &terms)
{
	return { kind, no_reg, amount, terms };
}

Value describe_sum(rtx source, machine_mode mode)
{
	std::optional<Address> terms = parse_address(source, mode);
	if (!terms)
		return {};
	return make_value(mode == DImode ? Value::sum : Value::narrow_sum, 0, *terms);
}

Value describe_shift(rtx source, machine_mode mode)
{
	Reg shifted = general_reg(XEXP(source, 0));
	rtx count = XEXP(source, 1);
	if (shifted == no_reg || !CONST_INT_P(count) || INTVAL(count) <= 0 ||
	    INTVAL(count) >= GET_MODE_UNIT_BITSIZE(mode))
		return {};
	Value::Kind kind = GET_CODE(source) == ASHIFT ? Value::shift_left : Value::shift_right;
	return make_value(kind, INTVAL(count),
			  Address::of(shifted, static_cast<int64_t>(GET_MODE_MASK(mode))));
}

Value describe_source(rtx source, machine_mode mode)
{
	switch (GET_CODE(source)) {
	case ZERO_EXTEND: {
		rtx inner = XEXP(source, 0);
		machine_mode from = GET_MODE(inner);
		// Every 32-bit result is zero-extended.
		if (from == SImode)
			return describe_source(inner, SImode);
		if ((from != QImode && from != HImode) || (!REG_P(inner) && !MEM_P(inner)))
			return {};
		return make_value(Value::bounded, static_cast<int64_t>(GET_MODE_MASK(from)),
				  Address::of(general_reg(inner)));
	}
	case SIGN_EXTEND:
		if (GET_MODE(XEXP(source, 0)) != SImode || !REG_P(XEXP(source, 0)))
			return {};
		return describe_sum(XEXP(source, 0), SImode);
	case AND:
		if (!CONST_INT_P(XEXP(source, 1)) || INTVAL(XEXP(source, 1)) < 0 ||
		    !REG_P(XEXP(source, 0)))
			return {};
		return make_value(Value::bounded, INTVAL(XEXP(source, 1)), {});
	case ZERO_EXTRACT:
		// movzbl %ah, %eax
		if (XEXP(source, 1) != GEN_INT(8) || XEXP(source, 2) != GEN_INT(8))
			return {};
		return make_value(Value::bounded, 0xff, {});
	case ASHIFT:
	case LSHIFTRT:
		return describe_shift(source, mode);
	case IF_THEN_ELSE: {
		Address pair = Address::of(general_reg(XEXP(source, 1)));
		pair.index = static_cast<int8_t>(general_reg(XEXP(source, 2)));
		if (mode != DImode || pair.base == no_reg || pair.index == no_reg)
			return {};
		return make_value(Value::either, 0, pair);
	}
	default:
		return describe_sum(source, mode);
	}
}

} // namespace

Value describe_value(Reg target, machine_mode mode, rtx source)
{
	// A narrower write leaves the rest of the register unknown.
	if (mode != DImode && mode != SImode)
		return {};
	Value value = describe_source(source, mode);
	value.target = target;
	return value;
}

} // namespace krx
