// SPDX-License-Identifier: GPL-2.0-only
#include "address.h"

#include "explow.h"
#include "output.h"

namespace krx {
namespace {

constexpr uint64_t lowest_limit = 0xffffffff80000000;

Reg from_hard_regno(unsigned regno)
{
	if (regno <= SP_REG)
		return static_cast<Reg>(regno);
	if (regno >= FIRST_REX_INT_REG && regno <= LAST_REX_INT_REG)
		return static_cast<Reg>(regno - FIRST_REX_INT_REG + 8);
	return no_reg;
}

bool parse_register(rtx x, machine_mode mode, int8_t &reg)
{
	if (!x)
		return true;
	reg = static_cast<int8_t>(general_reg(x));
	return reg != no_reg && GET_MODE(x) == mode;
}

bool parse_displacement(rtx x, Address &address)
{
	if (!x)
		return true;
	if (CONST_INT_P(x)) {
		address.disp = INTVAL(x);
		return true;
	}
	if (GET_CODE(x) == CONST)
		x = XEXP(x, 0);
	if (GET_CODE(x) == PLUS && CONST_INT_P(XEXP(x, 1))) {
		address.disp = INTVAL(XEXP(x, 1));
		x = XEXP(x, 0);
	}
	address.symbol = x;
	// An UNSPEC here is a relocation such as x@tpoff.
	return SYMBOL_REF_P(x) || GET_CODE(x) == LABEL_REF ||
	       (GET_CODE(x) == UNSPEC && XVECLEN(x, 0) == 1 && SYMBOL_REF_P(XVECEXP(x, 0, 0)));
}

bool is_jump_table(rtx label_ref)
{
	rtx_insn *next = next_nonnote_nondebug_insn(label_ref_label(label_ref));
	return next && JUMP_TABLE_DATA_P(next) && !JUMP_TABLES_IN_TEXT_SECTION;
}

bool is_in_text_section(tree variable)
{
	const char *section = DECL_SECTION_NAME(variable);
	return section && strstr(section, ".text");
}

// The verifier can see the extent only of what this object defines.
bool lies_within(tree variable, int64_t offset)
{
	tree size = DECL_SIZE_UNIT(variable);
	return !DECL_EXTERNAL(variable) && !DECL_COMMON(variable) && !DECL_WEAK(variable) && size &&
	       tree_fits_shwi_p(size) && offset >= 0 && offset < tree_to_shwi(size);
}

} // namespace

Reg general_reg(const_rtx x)
{
	return REG_P(x) ? from_hard_regno(REGNO(x)) : no_reg;
}

RegSet covered_regs(const_rtx reg)
{
	RegSet set = 0;
	for (unsigned regno = REGNO(reg); regno < END_REGNO(reg); regno++)
		set |= regno == FLAGS_REG ? flags_bit : bit(from_hard_regno(regno));
	return set;
}

RegSet to_reg_set(const_hard_reg_set hard_regs)
{
	RegSet set = 0;
	for (Reg reg = 0; reg < reg_count; reg++)
		if (TEST_HARD_REG_BIT(hard_regs, hard_regno(reg)))
			set |= bit(reg);
	return set;
}

rtx Address::to_rtx() const
{
	rtx sum = base == no_reg ? nullptr : gen_rtx_REG(DImode, hard_regno(base));
	if (index != no_reg) {
		rtx term = gen_rtx_REG(DImode, hard_regno(index));
		if (scale == 1) {
			// GCC takes the first of two plain registers for the base.
			sum = sum ? gen_rtx_PLUS(DImode, sum, term) : term;
		} else {
			term = gen_rtx_MULT(DImode, term, GEN_INT(scale));
			sum = sum ? gen_rtx_PLUS(DImode, term, sum) : term;
		}
	}

	rtx constant = GEN_INT(disp);
	if (symbol) {
		rtx term = copy_rtx(symbol);
		constant = disp ? gen_rtx_PLUS(DImode, term, constant) : term;
		if (disp || GET_CODE(symbol) == UNSPEC)
			constant = gen_rtx_CONST(DImode, constant);
	}
	if (!sum)
		return constant;
	return constant == const0_rtx ? sum : gen_rtx_PLUS(DImode, sum, constant);
}

std::optional<Address> parse_address(rtx x, machine_mode mode, addr_space_t *segment)
{
	// ix86_decompose_address would look through extensions and masks.
	rtx_code code = GET_CODE(x);
	if (code != REG && code != PLUS && code != MULT && code != ASHIFT && !CONSTANT_P(x))
		return std::nullopt;

	// The assembler output goes through the same function, so base and index agree with it.
	ix86_address parts;
	if (!ix86_decompose_address(x, &parts))
		return std::nullopt;
	if (parts.seg != ADDR_SPACE_GENERIC) {
		if (!segment)
			return std::nullopt;
		*segment = parts.seg;
	}
	if (parts.scale != 1 && parts.scale != 2 && parts.scale != 4 && parts.scale != 8)
		return std::nullopt;

	Address address;
	address.scale = parts.scale;
	if (!parse_register(parts.base, mode, address.base) ||
	    !parse_register(parts.index, mode, address.index) ||
	    !parse_displacement(parts.disp, address))
		return std::nullopt;
	return address;
}

std::optional<int64_t> fixed_drift(rtx symbol, int64_t offset)
{
	// Only the kernel promises where its limit lies.
	if (!symbol) {
		if (ix86_cmodel == CM_KERNEL && static_cast<uint64_t>(offset) < lowest_limit)
			return 0;
		return std::nullopt;
	}

	bool is_data = false;
	if (GET_CODE(symbol) == LABEL_REF) {
		is_data = is_jump_table(symbol);
	} else if (GET_CODE(symbol) == UNSPEC) {
		// A slot of the global offset table.
		is_data = XINT(symbol, 1) == UNSPEC_GOTPCREL || XINT(symbol, 1) == UNSPEC_GOTNTPOFF;
	} else if (!SYMBOL_REF_FUNCTION_P(symbol)) {
		tree decl = SYMBOL_REF_DECL(symbol);
		bool is_variable = decl && VAR_P(decl);
		is_data = !is_variable || !is_in_text_section(decl);
		if (is_data && is_variable && lies_within(decl, offset))
			return 0;
	}
	if (is_data && is_near(offset))
		return offset;
	return std::nullopt;
}

} // namespace krx
