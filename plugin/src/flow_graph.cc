// SPDX-License-Identifier: GPL-2.0-only
#include "flow_graph.h"

#include "df.h"
#include "sreal.h"

namespace krx {
namespace {

double frequency_of(const rtx_insn *insn)
{
	const_basic_block block = BLOCK_FOR_INSN(insn);
	return block ? runs_per_call(block->count).value_or(0) : 0;
}

double branch_probability(const rtx_insn *jump)
{
	const_rtx note = find_reg_note(jump, REG_BR_PROB, nullptr);
	if (!note)
		return 0.5;
	profile_probability taken = profile_probability::from_reg_br_prob_note(XINT(note, 0));
	return taken.initialized_p() ? double(taken.to_reg_br_prob_base()) / REG_BR_PROB_BASE : 0.5;
}

// Cuts the instruction stream into blocks and connects them.
class Builder {
public:
	FlowGraph graph;

	Builder()
	{
		graph.steps.reserve(get_max_uid() / 2);
		open_block();
		graph.blocks[0].is_entry = true;
		graph.blocks[0].frequency = 1;
		for (rtx_insn *insn = get_insns(); insn; insn = NEXT_INSN(insn))
			visit(insn);
		if (is_open)
			graph.blocks.pop_back();
		for (int block = 0; block < int(graph.blocks.size()); block++)
			connect_jump(block);
	}

private:
	std::map<const_rtx, int> block_of_label;
	std::vector<int> taken_labels;
	bool is_open = false;
	// The block that falls into the next one to open.
	int falling = -1;

	void connect(int from, int to)
	{
		std::vector<int> &successors = graph.blocks[from].successors;
		if (std::count(successors.begin(), successors.end(), to))
			return;
		successors.push_back(to);
		graph.blocks[to].predecessors.push_back(from);
	}

	int current() const
	{
		return int(graph.blocks.size()) - 1;
	}

	void open_block()
	{
		graph.blocks.emplace_back().first = int(graph.steps.size());
		if (falling >= 0) {
			connect(falling, current());
			graph.blocks.back().frequency = graph.blocks[falling].frequency -
							graph.blocks[falling].branch_frequency;
		}
		is_open = true;
	}

	void close_block()
	{
		graph.blocks.back().last = int(graph.steps.size()) - 1;
		falling = current();
		is_open = false;
	}

	Step &add_anchor(rtx_insn *next)
	{
		if (!is_open)
			open_block();
		Step &anchor = graph.steps.emplace_back();
		anchor.insn = next;
		anchor.is_anchor = true;
		return anchor;
	}

	void visit(rtx_insn *insn)
	{
		if (LABEL_P(insn) || is_taken_label(insn)) {
			visit_label(insn);
		} else if (is_instruction(insn)) {
			visit_instruction(insn);
		} else if (BARRIER_P(insn) || JUMP_TABLE_DATA_P(insn)) {
			if (is_open && graph.blocks.back().first == int(graph.steps.size()))
				add_anchor(insn);
			if (is_open)
				close_block();
			falling = -1;
		} else if (NOTE_P(insn) && NOTE_KIND(insn) == NOTE_INSN_PROLOGUE_END &&
			   crtl->profile && !flag_fentry) {
			// The call to mcount is printed here.
			add_anchor(insn).ends_facts = true;
		}
	}

	void visit_label(rtx_insn *label)
	{
		// After a conditional jump this makes a block of the fall-through edge.
		if (is_open || falling >= 0) {
			add_anchor(label);
			close_block();
		}
		open_block();
		block_of_label[label] = current();
		graph.blocks.back().frequency = frequency_of(label);
		if (is_taken_label(label)) {
			graph.blocks.back().is_entry = true;
			taken_labels.push_back(current());
		}
	}

	void visit_instruction(rtx_insn *insn)
	{
		if (!is_open)
			open_block();
		graph.steps.push_back({ describe_instruction(insn) });
		if (graph.steps.back().unproves_stack) {
			Step &anchor = add_anchor(NEXT_INSN(insn));
			anchor.checks_stack = true;
			anchor.pins_checks = true;
		}
		if (!JUMP_P(insn))
			return;
		Block &block = graph.blocks.back();
		if (any_condjump_p(insn))
			block.branch_frequency = block.frequency * branch_probability(insn);
		close_block();
	}

	void connect_indirect(int from, int to)
	{
		graph.blocks[to].is_entry = true;
		connect(from, to);
	}

	void connect_jump(int block)
	{
		const Step &last = graph.steps[graph.blocks[block].last];
		if (last.is_anchor || !JUMP_P(last.insn))
			return;

		rtx_jump_table_data *table = nullptr;
		if (tablejump_p(last.insn, nullptr, &table)) {
			rtvec labels = table->get_labels();
			for (int i = 0; i < GET_NUM_ELEM(labels); i++)
				connect_indirect(block,
						 block_of_label.at(XEXP(RTVEC_ELT(labels, i), 0)));
		} else if (computed_jump_p(last.insn)) {
			for (int target : taken_labels)
				connect_indirect(block, target);
		} else if (rtx operands = extract_asm_operands(PATTERN(last.insn))) {
			for (int i = 0; i < ASM_OPERANDS_LABEL_LENGTH(operands); i++)
				connect(block, block_of_label.at(
						       XEXP(ASM_OPERANDS_LABEL(operands, i), 0)));
		} else if (rtx label = JUMP_LABEL(last.insn); label && !ANY_RETURN_P(label)) {
			connect(block, block_of_label.at(label));
			if (any_condjump_p(last.insn))
				graph.blocks[block].branch_target = block_of_label.at(label);
		}
	}
};

void order_blocks(FlowGraph &graph)
{
	enum Mark : uint8_t {
		unseen,
		active,
		done
	};
	std::vector<Mark> marks(graph.blocks.size(), unseen);
	std::vector<std::pair<int, size_t>> path;

	for (int root = 0; root < int(graph.blocks.size()); root++) {
		if (marks[root] != unseen)
			continue;
		// The function's start, or code that no edge from there reaches.
		graph.blocks[root].is_entry = true;
		marks[root] = active;
		path.emplace_back(root, 0);
		while (!path.empty()) {
			auto [block, edge] = path.back();
			path.back().second++;
			if (edge == graph.blocks[block].successors.size()) {
				marks[block] = done;
				graph.order.push_back(block);
				path.pop_back();
				continue;
			}
			int next = graph.blocks[block].successors[edge];
			graph.blocks[next].is_loop_head |= marks[next] == active;
			if (marks[next] == unseen) {
				marks[next] = active;
				path.emplace_back(next, 0);
			}
		}
	}
	std::reverse(graph.order.begin(), graph.order.end());
}

RegSet live_at_exit()
{
	HARD_REG_SET hard_regs;
	REG_SET_TO_HARD_REG_SET(hard_regs, df->exit_block_uses);
	return to_reg_set(hard_regs);
}

void compute_liveness(FlowGraph &graph)
{
	const RegSet at_exit = live_at_exit();
	for (bool changed = true; changed;) {
		changed = false;
		for (auto index = graph.order.rbegin(); index != graph.order.rend(); ++index) {
			const Block &block = graph.blocks[*index];
			RegSet live = block.successors.empty() ? at_exit : 0;
			for (int successor : block.successors)
				live |= graph.steps[graph.blocks[successor].first].live;
			for (int i = block.last; i >= block.first; i--) {
				Step &step = graph.steps[i];
				live = (live & ~step.defines) | step.uses;
				changed |= live != step.live;
				step.live = live;
			}
		}
	}
}

// Joins the steps that are connected without an instruction that changes the frame between them.
void number_frames(FlowGraph &graph)
{
	std::vector<Step> &steps = graph.steps;
	auto find = [&steps](int i) {
		while (steps[i].frame != i)
			i = steps[i].frame = steps[steps[i].frame].frame;
		return i;
	};

	for (const Block &block : graph.blocks)
		for (int i = block.first; i <= block.last; i++)
			steps[i].frame = i == block.first || steps[i - 1].changes_frame ?
						 i :
						 steps[i - 1].frame;
	for (const Block &block : graph.blocks)
		if (!steps[block.last].changes_frame)
			for (int successor : block.successors) {
				int joined = find(graph.blocks[successor].first);
				steps[joined].frame = find(block.last);
			}
	for (int i = 0; i < int(steps.size()); i++)
		steps[i].frame = find(i);
}

} // namespace

std::optional<double> runs_per_call(profile_count count)
{
	const profile_count calls = ENTRY_BLOCK_PTR_FOR_FN(cfun)->count;
	if (!count.initialized_p() || !calls.nonzero_p())
		return std::nullopt;
	return count.to_sreal_scale(calls).to_double();
}

bool is_taken_label(const rtx_insn *insn)
{
	// LABEL_PRESERVE_P, which stays set when the label becomes a note.
	return (LABEL_P(insn) || (NOTE_P(insn) && NOTE_KIND(insn) == NOTE_INSN_DELETED_LABEL)) &&
	       insn->in_struct;
}

FlowGraph build_flow_graph()
{
	FlowGraph graph = std::move(Builder().graph);
	order_blocks(graph);
	compute_liveness(graph);
	number_frames(graph);
	return graph;
}

int add_detour(FlowGraph &graph, int from)
{
	auto *branch = as_a<rtx_jump_insn *>(graph.steps[graph.blocks[from].last].insn);
	rtx target = JUMP_LABEL(branch);
	rtx_insn *gap = branch;
	while (!BARRIER_P(gap))
		gap = NEXT_INSN(gap);

	rtx_code_label *label = gen_label_rtx();
	emit_label_after(label, gap);
	rtx_insn *jump =
		emit_jump_insn_after_setloc(targetm.gen_jump(target), label, INSN_LOCATION(branch));
	emit_barrier_after(jump);
	JUMP_LABEL(jump) = target;
	LABEL_NUSES(target)++;
	redirect_jump(branch, label, 0);
	CROSSING_JUMP_P(jump) = CROSSING_JUMP_P(branch);
	CROSSING_JUMP_P(branch) = 0;

	const int to = graph.blocks[from].branch_target;
	const int detour = int(graph.blocks.size());
	Step step;
	step.insn = jump;
	step.live = graph.steps[graph.blocks[to].first].live;
	step.frame = graph.steps[graph.blocks[to].first].frame;
	Block block;
	block.first = block.last = int(graph.steps.size());
	block.predecessors = { from };
	block.successors = { to };
	block.frequency = graph.blocks[from].branch_frequency;
	graph.steps.push_back(step);
	graph.blocks.push_back(block);

	std::vector<int> &successors = graph.blocks[from].successors;
	std::vector<int> &predecessors = graph.blocks[to].predecessors;
	std::replace(successors.begin(), successors.end(), to, detour);
	std::replace(predecessors.begin(), predecessors.end(), from, detour);
	graph.blocks[from].branch_target = detour;
	graph.order.insert(std::find(graph.order.begin(), graph.order.end(), from) + 1, detour);
	return block.first;
}

} // namespace krx
