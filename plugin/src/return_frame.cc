// SPDX-License-Identifier: GPL-2.0-only
#include "return_frame.h"

#include "return_sites.h"

#include "stringpool.h"
#include "attribs.h"
#include "context.h"
#include "explow.h"
#include "expr.h"
#include "gimple.h"
#include "gimple-iterator.h"
#include "tree-pass.h"

namespace krx {
namespace {

const pass_data refusals_description = {
	GIMPLE_PASS, "krx_frames", OPTGROUP_OTHER, TV_PLUGIN_RUN, PROP_cfg, 0, 0, 0, 0,
};

const pass_data reads_description = {
	RTL_PASS, "krx_return_reads", OPTGROUP_OTHER, TV_PLUGIN_RUN, 0, 0, 0, 0, 0,
};

// The compiler takes the lower word of the pair for the return address, and the upper one for the
// first argument. Variadic functions and tail calls need the result to be a register.
rtx arguments_past_pair()
{
	if (!hides_return_address())
		return virtual_incoming_args_rtx;
	return copy_addr_to_reg(plus_constant(Pmode, virtual_incoming_args_rtx, UNITS_PER_WORD));
}

class Refusals : public gimple_opt_pass {
public:
	explicit Refusals(ReturnScheme scheme)
		: gimple_opt_pass(refusals_description, g), scheme(scheme)
	{
	}

	unsigned int execute(function *) final
	{
		basic_block block = nullptr;
		FOR_EACH_BB_FN(block, cfun)
			for (auto at = gsi_start_bb(block); !gsi_end_p(at); gsi_next(&at))
				refuse_outer_frame(gsi_stmt(at));

		if (cfun->machine->func_type != TYPE_NORMAL ||
		    (scheme == ReturnScheme::paired && keeps_all_registers()))
			error_at(DECL_SOURCE_LOCATION(cfun->decl),
				 "krx: cannot hide the return address of %qs, which has a calling "
				 "convention of its own; enter it through assembly",
				 function_name(cfun));
		return 0;
	}

private:
	const ReturnScheme scheme;

	static bool keeps_all_registers()
	{
		return lookup_attribute("no_caller_saved_registers",
					TYPE_ATTRIBUTES(TREE_TYPE(cfun->decl)));
	}

	static void refuse_outer_frame(const gimple *statement)
	{
		if (gimple_call_builtin_p(statement, BUILT_IN_RETURN_ADDRESS) &&
		    !integer_zerop(gimple_call_arg(statement, 0)))
			error_at(gimple_location(statement),
				 "krx: another function%'s return address is hidden from "
				 "%<__builtin_return_address%>; pass it down, or use the unwinder");
	}
};

// asm(text : "+r"(value) : : "cc")
void emit_site(const std::string &text, rtx value)
{
	const location_t location = DECL_SOURCE_LOCATION(cfun->decl);
	rtx operands =
		gen_rtx_ASM_OPERANDS(DImode, ggc_strdup(text.c_str()), "=r", 0, gen_rtvec(1, value),
				     gen_rtvec(1, gen_rtx_ASM_INPUT_loc(DImode, "0", location)),
				     rtvec_alloc(0), location);
	rtx flags = gen_rtx_CLOBBER(VOIDmode, gen_rtx_REG(CCmode, FLAGS_REG));
	emit_insn(gen_rtx_PARALLEL(VOIDmode, gen_rtvec(2, gen_rtx_SET(value, operands), flags)));
}

rtx emit_xor(rtx first, rtx second)
{
	return copy_to_reg(force_operand(gen_rtx_XOR(DImode, first, second), nullptr));
}

rtx load_incoming_word(int offset)
{
	return copy_to_reg(
		gen_frame_mem(DImode, plus_constant(Pmode, virtual_incoming_args_rtx, offset)));
}

rtx emit_real_address(const Options &options)
{
	const ReturnSites sites(options);
	rtx lower = load_incoming_word(-UNITS_PER_WORD);
	if (options.returns == ReturnScheme::encrypted) {
		emit_site(sites.text(Site::read_hidden), lower);
		return lower;
	}
	rtx difference = emit_xor(lower, load_incoming_word(0));
	emit_site(sites.text(Site::read_paired), difference);
	return emit_xor(lower, difference);
}

// Until the virtual registers are replaced, only the builtin names the real argument pointer.
bool is_return_address(const_rtx value)
{
	return MEM_P(value) &&
	       rtx_equal_p(XEXP(value, 0), plus_constant(Pmode, arg_pointer_rtx, -UNITS_PER_WORD));
}

class ReturnReads : public rtl_opt_pass {
public:
	explicit ReturnReads(const Options &options)
		: rtl_opt_pass(reads_description, g), options(options)
	{
	}

	bool gate(function *) final
	{
		return hides_return_address();
	}

	unsigned int execute(function *) final
	{
		for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn)) {
			rtx set = NONDEBUG_INSN_P(insn) ? single_set(insn) : nullptr;
			if (!set || !is_return_address(SET_SRC(set)))
				continue;

			start_sequence();
			SET_SRC(set) = emit_real_address(options);
			rtx_insn *sequence = get_insns();
			end_sequence();
			emit_insn_before(sequence, insn);
			remove_reg_equal_equiv_notes(insn);
			INSN_CODE(insn) = -1;
		}
		return 0;
	}

private:
	const Options options;
};

} // namespace

void register_return_frame(const char *plugin_name, const Options &options)
{
	if (options.returns == ReturnScheme::paired) {
		fix_register("r11", 1, 1);
		targetm.calls.internal_arg_pointer = arguments_past_pair;
		// The extra word undoes any greater alignment, so a function that needs one makes it.
		ix86_incoming_stack_boundary_arg = exact_log2(UNITS_PER_WORD);
		global_options_set.x_ix86_incoming_stack_boundary_arg = 1;
	}

	register_pass_info positions[] = {
		{ new Refusals(options.returns), "optimized", 1, PASS_POS_INSERT_AFTER },
		{ new ReturnReads(options), "vregs", 1, PASS_POS_INSERT_BEFORE },
	};
	for (register_pass_info &position : positions)
		register_callback(plugin_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &position);
}

} // namespace krx
