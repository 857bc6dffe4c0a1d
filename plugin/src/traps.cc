// SPDX-License-Identifier: GPL-2.0-only
#include "traps.h"

#include "emit.h"
#include "return_hiding.h"

#include "output.h"

namespace krx {
namespace {

constexpr char trap[] = "ud1\t%eax, %eax";
// A short branch reaches 127 bytes. The rest is for the error in the estimates.
constexpr int short_reach = 118;
constexpr int typical_instruction_length = 4;

// A seal or a phantom block, all of whose instructions take one byte.
bool is_padding(const rtx_insn *insn)
{
	const_rtx pattern = PATTERN(insn);
	return GET_CODE(pattern) == ASM_INPUT &&
	       ASM_INPUT_SOURCE_LOCATION(pattern) == BUILTINS_LOCATION &&
	       strstr(XSTR(pattern, 0), "int3");
}

// Whether the machine itself never goes on to what follows.
bool stops_control(rtx_insn *insn)
{
	if (is_padding(insn))
		return true;
	if (CALL_P(insn))
		return SIBLING_CALL_P(insn);
	return JUMP_P(insn) && !any_condjump_p(insn) && !extract_asm_operands(PATTERN(insn));
}

int estimate_length(const Step &step)
{
	if (step.asm_instructions >= 0)
		return step.asm_instructions *
		       (is_padding(step.insn) ? 1 : typical_instruction_length);
	if (CALL_P(step.insn))
		return 5;
	// Between a short branch and a long one. A return may be a jump to a thunk.
	if (JUMP_P(step.insn))
		return 4;
	return get_attr_min_length(step.insn);
}

// Estimated offsets, with the cold part far from the hot one.
struct Layout {
	// A barrier: control never falls into what follows it.
	struct Gap {
		int64_t offset;
		rtx_insn *barrier;
	};

	static constexpr int64_t part_size = int64_t(1) << 32;
	std::vector<Gap> gaps;
	std::vector<int64_t> branch_offsets;

	Layout(const FlowGraph &graph, const std::vector<Check> &checks, const Options &options)
	{
		// By INSN_UID: the bytes that an instruction and its checks take, and then its offset.
		std::vector<int64_t> places(get_max_uid());
		auto place_of = [&](const Check &check) -> int64_t & {
			return places[INSN_UID(graph.steps[check.step].insn)];
		};
		for (const Check &check : checks)
			branch_offsets.push_back(place_of(check) += check_length(check));
		for (const Step &step : graph.steps)
			if (options.near_trap && !step.is_anchor)
				places[INSN_UID(step.insn)] +=
					estimate_length(step) +
					hiding_length(step.insn, options.returns);

		int64_t offset = 0;
		for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn)) {
			offset += std::exchange(places[INSN_UID(insn)], offset);
			if (BARRIER_P(insn))
				gaps.push_back({ offset, insn });
			else if (is_section_switch(insn))
				offset = part_size;
			else if (LABEL_P(insn))
				offset += label_to_alignment(insn).levels[0].maxskip / 2;
		}
		for (size_t i = 0; i < checks.size(); i++)
			branch_offsets[i] += place_of(checks[i]);
	}

	// The last gap at or before the offset.
	const Gap *gap_before(int64_t offset) const
	{
		auto after = std::partition_point(gaps.begin(), gaps.end(), [&](const Gap &gap) {
			return gap.offset <= offset;
		});
		return after == gaps.begin() ? nullptr : &*std::prev(after);
	}
};

class TrapPlacer {
public:
	explicit TrapPlacer(const Layout &layout) : layout(layout)
	{
	}

	// objtool wants one stack state on all jumps to a trap, and each part has its own traps.
	using Kind = std::tuple<int64_t, int, int>;

	// The farthest gap ahead serves the most of the checks that follow.
	rtx_code_label *near_trap(const Kind &kind, int64_t offset)
	{
		auto latest = traps.find(kind);
		if (latest != traps.end() &&
		    std::abs(latest->second.offset - offset) <= short_reach)
			return latest->second.label;
		const Layout::Gap *gap = layout.gap_before(offset + short_reach);
		return gap && gap->offset >= offset - short_reach ? add_trap(kind, *gap) : nullptr;
	}

	rtx_code_label *far_trap(const Kind &kind)
	{
		auto latest = traps.find(kind);
		if (latest != traps.end())
			return latest->second.label;
		const int64_t end_of_part = (std::get<0>(kind) + 1) * Layout::part_size - 1;
		return add_trap(kind, *layout.gap_before(end_of_part));
	}

private:
	struct Trap {
		int64_t offset;
		rtx_code_label *label;
	};

	const Layout &layout;
	std::map<Kind, Trap> traps;

	rtx_code_label *add_trap(const Kind &kind, const Layout::Gap &gap)
	{
		rtx_code_label *label = gen_label_rtx();
		emit_label_after(label, gap.barrier);
		emit_barrier_after(
			emit_insn_after_noloc(literal_instruction(trap), label, nullptr));
		traps[kind] = { gap.offset, label };
		return label;
	}
};

} // namespace

bool is_trap(const rtx_insn *insn)
{
	const_rtx pattern = PATTERN(insn);
	return GET_CODE(pattern) == ASM_INPUT && XSTR(pattern, 0) == trap;
}

bool is_section_switch(const rtx_insn *insn)
{
	return NOTE_P(insn) && NOTE_KIND(insn) == NOTE_INSN_SWITCH_TEXT_SECTIONS;
}

void seal_dead_ends()
{
	// Whether control can get here, as far as the machine code shows.
	bool is_reached = true;
	auto seal_after = [&](rtx_insn *insn) {
		is_reached = false;
		return emit_insn_after_noloc(literal_instruction("int3"), insn, nullptr);
	};

	for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn)) {
		if (LABEL_P(insn) || is_taken_label(insn))
			is_reached = true;
		else if (JUMP_TABLE_DATA_P(insn))
			is_reached = false;
		else if (is_instruction(insn))
			is_reached = !stops_control(insn);
		else if (BARRIER_P(insn) && is_reached)
			seal_after(PREV_INSN(insn));

		if (is_reached && (!NEXT_INSN(insn) || is_section_switch(NEXT_INSN(insn))))
			emit_barrier_after(seal_after(insn));
	}
}

void sink_stranded_labels()
{
	for (rtx_insn *insn = get_insns(), *next = nullptr; insn; insn = next) {
		next = NEXT_INSN(insn);
		if (!NOTE_P(insn) || !is_taken_label(insn))
			continue;
		const rtx_insn *before = prev_nonnote_nondebug_insn(insn);
		rtx_insn *after = next;
		while (after && (NOTE_P(after) || DEBUG_INSN_P(after)) && !is_section_switch(after))
			after = NEXT_INSN(after);
		if (before && BARRIER_P(before) && after && LABEL_P(after) &&
		    !JUMP_TABLE_DATA_P(NEXT_INSN(after)))
			reorder_insns_nobb(insn, insn, after);
	}
}

std::vector<rtx_code_label *> place_traps(const FlowGraph &graph, const std::vector<Check> &checks,
					  const Options &options)
{
	const Layout layout(graph, checks, options);
	TrapPlacer placer(layout);
	auto kind_of = [&](size_t i) {
		return TrapPlacer::Kind(layout.branch_offsets[i] / Layout::part_size,
					graph.steps[checks[i].step].frame, checks[i].pushes());
	};

	std::vector<rtx_code_label *> labels(checks.size());
	if (options.near_trap) {
		std::multimap<int64_t, size_t> by_offset;
		for (size_t i = 0; i < checks.size(); i++)
			by_offset.emplace(layout.branch_offsets[i], i);
		for (auto [offset, i] : by_offset)
			labels[i] = placer.near_trap(kind_of(i), offset);
	}
	for (size_t i = 0; i < checks.size(); i++)
		if (!labels[i])
			labels[i] = placer.far_trap(kind_of(i));
	return labels;
}

} // namespace krx
