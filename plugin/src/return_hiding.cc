// SPDX-License-Identifier: GPL-2.0-only
#include "return_hiding.h"

#include "asm_template.h"
#include "emit.h"
#include "instruction.h"
#include "random.h"
#include "return_sites.h"
#include "traps.h"

#include "context.h"
#include "tree-pass.h"

namespace krx {
namespace {

// Any value will do, and this one has the shortest instruction.
constexpr char wipe[] = "movq\t%rsp, -8(%rsp)";
constexpr char long_wipe[] = "movq\t$0, -8(%rsp)";
// The most instructions for which a plain address is left to the next call.
constexpr int wipe_lookahead = 48;
// A tripwire is one of these eight `int3`.
constexpr char tripwires[] = "movabsq\t$0xcccccccccccccccc, %r11";
// A decoy lies this far before or behind the real address, so neither order nor distance tells
// the two apart. It reaches the tripwires past a call of any length, and past `long_wipe`.
constexpr char decoy_distance[] = "17";

const pass_data description = {
	RTL_PASS, "krx_returns", OPTGROUP_OTHER, TV_PLUGIN_RUN, 0, 0, 0, 0, 0,
};

rtx literal(const std::string &text)
{
	return literal_instruction(ggc_strdup(text.c_str()));
}

void add_before(rtx_insn *insn, const std::string &text)
{
	emit_insn_before_noloc(literal(text), insn, nullptr);
}

void add_after(rtx_insn *insn, const std::string &text)
{
	emit_insn_after_noloc(literal(text), insn, nullptr);
}

// What an indirect branch must land on, and the room that tracers patch.
bool is_landing_pad(const rtx_insn *insn)
{
	if (!insn || !NONJUMP_INSN_P(insn) || GET_CODE(PATTERN(insn)) != UNSPEC_VOLATILE)
		return false;
	const int kind = XINT(PATTERN(insn), 1);
	return kind == UNSPECV_NOP_ENDBR || kind == UNSPECV_PATCHABLE_AREA;
}

rtx_insn *past_landing_pads(rtx_insn *insn)
{
	while (is_landing_pad(next_nonnote_nondebug_insn(insn)))
		insn = next_nonnote_nondebug_insn(insn);
	return insn;
}

bool is_exit(const rtx_insn *insn)
{
	return CALL_P(insn) ? SIBLING_CALL_P(insn) : returnjump_p(insn);
}

const char *asm_text(const rtx_insn *insn)
{
	if (const_rtx operands = extract_asm_operands(PATTERN(insn)))
		return ASM_OPERANDS_TEMPLATE(operands);
	const_rtx pattern = PATTERN(insn);
	if (GET_CODE(pattern) == PARALLEL)
		pattern = XVECEXP(pattern, 0, 0);
	return GET_CODE(pattern) == ASM_INPUT ? XSTR(pattern, 0) : nullptr;
}

bool calls_in_assembly(const rtx_insn *insn)
{
	const char *text = asm_text(insn);
	return text && parse_asm_template(text, !extract_asm_operands(PATTERN(insn))).has_call;
}

bool comes_back(rtx_insn *insn)
{
	const rtx_insn *next = next_nonnote_nondebug_insn(insn);
	return next && !BARRIER_P(next) && !find_reg_note(insn, REG_NORETURN, nullptr);
}

// Whether every path from `start` soon traps, or has another call put its own address where the
// last one's was. All paths draw on one budget, so a loop ends the search too.
bool is_overwritten_soon(rtx_insn *start, int &budget)
{
	for (rtx_insn *insn = NEXT_INSN(start); insn && !BARRIER_P(insn); insn = NEXT_INSN(insn)) {
		if (!is_instruction(insn) || is_check_row(insn))
			continue;
		if (CALL_P(insn))
			return !SIBLING_CALL_P(insn);
		if (is_trap(insn))
			return true;
		if (--budget < 0 || asm_text(insn) || reg_set_p(stack_pointer_rtx, insn))
			return false;
		if (!JUMP_P(insn))
			continue;
		if (!any_condjump_p(insn) && !simplejump_p(insn))
			return false;
		if (!is_overwritten_soon(JUMP_LABEL_AS_INSN(insn), budget))
			return false;
		if (simplejump_p(insn))
			return true;
	}
	return false;
}

bool needs_wipe(rtx_insn *call)
{
	int budget = wipe_lookahead;
	return !CALL_P(call) || !is_overwritten_soon(call, budget);
}

void wipe_after(rtx_insn *insn)
{
	if (comes_back(insn))
		add_after(past_landing_pads(insn), wipe);
	if (const_rtx operands = extract_asm_operands(PATTERN(insn)))
		for (int i = 0; i < ASM_OPERANDS_LABEL_LENGTH(operands); i++)
			add_after(
				past_landing_pads(label_ref_label(ASM_OPERANDS_LABEL(operands, i))),
				wipe);
}

struct Places {
	rtx_insn *entry = past_landing_pads(get_insns());
	std::vector<rtx_insn *> calls;
	std::vector<rtx_insn *> exits;

	Places()
	{
		for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn)) {
			if (!is_instruction(insn))
				continue;
			if (is_exit(insn))
				exits.push_back(insn);
			else if (CALL_P(insn) || calls_in_assembly(insn))
				calls.push_back(insn);
		}
	}
};

void encrypt(const Places &places, const ReturnSites &sites)
{
	add_after(places.entry, sites.text(Site::hide));
	for (rtx_insn *call : places.calls)
		if (needs_wipe(call))
			wipe_after(call);
	for (rtx_insn *exit : places.exits)
		add_before(exit, sites.text(Site::reveal));
}

void pass_decoy(rtx_insn *call, Random &random)
{
	const rtx r11 = gen_rtx_REG(DImode, R11_REG);
	if (!CALL_P(call)) {
		// Where in the template the call ends is not known.
		if (!reg_referenced_p(r11, PATTERN(call)))
			add_before(call, std::string(tripwires) + "\n\tleaq\t-8(%rip), %r11");
		wipe_after(call);
		return;
	}

	const bool is_behind =
		comes_back(call) && past_landing_pads(call) == call && random.below(2);
	const std::string load = std::string("leaq\t7703f") + (is_behind ? "+" : "-") +
				 decoy_distance + "(%rip), %r11";
	if (is_behind) {
		add_before(call, load);
		add_after(call, std::string(long_wipe) + "\n\t" + tripwires);
	} else {
		add_before(call, std::string(tripwires) + "\n\t" + load);
		wipe_after(call);
	}
	add_after(call, "7703:");
}

// The upper word gets the real address before the lower one goes, so an unwinder that follows the
// function's order is right at every instruction.
void unpair(rtx_insn *exit, const ReturnSites &sites)
{
	if (!CALL_P(exit)) {
		add_before(exit,
			   sites.text(Site::load_real) + "\n\tmovq\t%r11, 8(%rsp)\n\tpopq\t%r11");
		return;
	}

	// The next function gets the same decoy, which lies beside the same real address.
	add_before(exit, "movq\t(%rsp), %r11\n\txorq\t8(%rsp), %r11\n\t" +
				 sites.text(Site::drop_decoy) +
				 "\n\txorq\t(%rsp), %r11\n\taddq\t$8, %rsp");
	// Its address may be among the arguments on the stack.
	rtx &callee = XEXP(XEXP(get_call_rtx_from(exit), 0), 0);
	callee = simplify_replace_rtx(callee, stack_pointer_rtx,
				      plus_constant(Pmode, stack_pointer_rtx, -UNITS_PER_WORD));
}

void pair_with_decoy(const Places &places, const ReturnSites &sites, Random random)
{
	add_after(places.entry, "pushq\t(%rsp)\n\t" + sites.text(Site::store_decoy));
	for (rtx_insn *call : places.calls)
		pass_decoy(call, random);
	for (rtx_insn *exit : places.exits)
		unpair(exit, sites);
}

class ReturnHiding : public rtl_opt_pass {
public:
	explicit ReturnHiding(const Options &options)
		: rtl_opt_pass(description, g), options(options)
	{
	}

	bool gate(function *) final
	{
		return hides_return_address();
	}

	unsigned int execute(function *) final
	{
		if (options.returns == ReturnScheme::encrypted)
			encrypt(Places(), ReturnSites(options));
		else
			pair_with_decoy(Places(), ReturnSites(options),
					Random(options.seed, "tripwires"));
		return 0;
	}

private:
	const Options options;
};

} // namespace

int hiding_length(const rtx_insn *insn, ReturnScheme scheme)
{
	const bool is_paired = scheme == ReturnScheme::paired;
	if (scheme == ReturnScheme::plain)
		return 0;
	if (is_exit(insn))
		return is_paired ? 14 : 8;
	if (CALL_P(insn))
		return is_paired ? 24 : 5;
	return 0;
}

// It has to be registered last, so that nothing comes between its instructions and the call or
// exit that they belong to.
void register_return_hiding(const char *plugin_name, const Options &options)
{
	register_pass_info position = { new ReturnHiding(options), "shorten", 1,
					PASS_POS_INSERT_BEFORE };
	register_callback(plugin_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &position);
}

} // namespace krx
