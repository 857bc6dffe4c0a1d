// SPDX-License-Identifier: GPL-2.0-only
#include "emit.h"

namespace krx {
namespace {

// Lists the compare that follows, so that a loader can hand the check to the hardware.
constexpr char check_row[] =
	"7704:\t.pushsection\t.krx.checks,\"a\"\n\t.balign\t4\n\t.long\t7704b - .\n\t.popsection";

rtx stack_slot(rtx_code step)
{
	return gen_rtx_MEM(DImode, gen_rtx_fmt_e(step, DImode, stack_pointer_rtx));
}

rtx limit_of(Space space)
{
	if (space == Space::flat)
		return gen_rtx_SYMBOL_REF(DImode, "_krx_edata");
	return gen_const_mem(DImode, gen_rtx_SYMBOL_REF(DImode, "_krx_percpu_limit"));
}

rtx whole_address(const Check &check)
{
	if (check.subject.narrow)
		return copy_rtx(check.subject.narrow);
	Address address = check.subject.address;
	address.disp += address.weight(SP_REG) * check.pushes() * UNITS_PER_WORD;
	return address.to_rtx();
}

void require_recognized(rtx_insn *insn)
{
	if (recog_memoized(insn) < 0)
		error_at(DECL_SOURCE_LOCATION(cfun->decl),
			 "krx: cannot check a read in function %qs: no instruction computes its "
			 "address; read through an ordinary pointer",
			 function_name(cfun));
}

} // namespace

rtx literal_instruction(const char *text)
{
	// The output pass needs a file name, and prints no line marker for line 0.
	return gen_rtx_ASM_INPUT_loc(VOIDmode, text, BUILTINS_LOCATION);
}

bool is_check_row(const rtx_insn *insn)
{
	const_rtx pattern = PATTERN(insn);
	return GET_CODE(pattern) == ASM_INPUT && XSTR(pattern, 0) == check_row;
}

// Real patterns wherever a register is written, so that -fipa-ra tells the callers.
void emit_check(const Check &check, rtx_insn *before, rtx_code_label *trap)
{
	// A violation is reported at the line of the read.
	const location_t location = INSN_P(before) ? INSN_LOCATION(before) : UNKNOWN_LOCATION;
	auto emit = [&](rtx pattern) { return emit_insn_before_setloc(pattern, before, location); };

	const bool is_direct = check.scratch == no_reg;
	rtx compared = gen_rtx_REG(
		DImode, hard_regno(is_direct ? check.subject.address.base : check.scratch));
	rtx flags = gen_rtx_REG(CCmode, FLAGS_REG);

	if (check.saves_flags)
		emit(literal_instruction("pushfq"));
	if (check.saves_scratch)
		emit(gen_rtx_SET(stack_slot(PRE_DEC), compared));
	if (!is_direct)
		require_recognized(emit(gen_rtx_SET(compared, whole_address(check))));
	emit(literal_instruction(check_row));
	emit(gen_rtx_SET(flags, gen_rtx_COMPARE(CCmode, compared, limit_of(check.subject.space))));

	rtx branch = gen_rtx_IF_THEN_ELSE(VOIDmode, gen_rtx_GEU(VOIDmode, flags, const0_rtx),
					  gen_rtx_LABEL_REF(VOIDmode, trap), pc_rtx);
	rtx_insn *jump =
		emit_jump_insn_before_setloc(gen_rtx_SET(pc_rtx, branch), before, location);
	JUMP_LABEL(jump) = trap;
	LABEL_NUSES(trap)++;

	if (check.saves_scratch)
		emit(gen_rtx_SET(compared, stack_slot(POST_INC)));
	if (check.saves_flags)
		emit(literal_instruction("popfq"));
}

int check_length(const Check &check)
{
	const Address &address = check.subject.address;
	const Reg compared = check.scratch == no_reg ? address.base : check.scratch;
	int length = (compared == AX_REG && check.subject.space == Space::flat ? 6 : 7) + 2;
	if (check.scratch != no_reg) {
		bool is_long = address.symbol || address.base == no_reg ||
			       address.disp != static_cast<int8_t>(address.disp);
		length += is_long ? 8 : 5;
	}
	return length + 2 * check.pushes();
}

} // namespace krx
