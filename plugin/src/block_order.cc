// SPDX-License-Identifier: GPL-2.0-only
#include "block_order.h"

#include "flow_graph.h"
#include "random.h"

#include "stringpool.h"
#include "attribs.h"
#include "cfghooks.h"
#include "cfgrtl.h"
#include "context.h"
#include "tree-pass.h"

namespace krx {
namespace {

// The jumps that cuts may add to one call, by GCC's guess. Phantom blocks make up the rest.
constexpr double jump_budget = 0.2;

const pass_data description = {
	RTL_PASS, "krx_order", OPTGROUP_OTHER, TV_PLUGIN_RUN, PROP_cfg, 0, 0, 0, 0,
};

edge fall_through(basic_block block)
{
	return find_fallthru_edge(block->succs);
}

// The blocks up to the cold part, which has no share in the entropy.
template <typename Visit>
void for_each_hot_block(Visit visit)
{
	basic_block first = ENTRY_BLOCK_PTR_FOR_FN(cfun)->next_bb;
	for (basic_block block = first;
	     block != EXIT_BLOCK_PTR_FOR_FN(cfun) && BB_PARTITION(block) == BB_PARTITION(first);
	     block = block->next_bb)
		visit(block);
}

// A place where control falls through, and could jump instead.
struct Cut {
	// A call, or the last instruction of a basic block.
	rtx_insn *after;
	bool is_call_site;
	double jumps;
};

double jumps_per_call(profile_count count)
{
	if (lookup_attribute("cold", DECL_ATTRIBUTES(cfun->decl)))
		return 0;
	return runs_per_call(count).value_or(1);
}

// The kernel marks a dead end with a label behind it, so objtool needs the two kept together.
bool is_dead_end(basic_block block)
{
	return EDGE_COUNT(block->succs) == 0;
}

std::vector<Cut> find_cuts()
{
	std::vector<Cut> cuts;
	for_each_hot_block([&](basic_block block) {
		if (is_dead_end(block))
			return;

		// A call that ends its basic block is cut with that.
		rtx_insn *call = nullptr;
		rtx_insn *insn = nullptr;
		FOR_BB_INSNS(block, insn) {
			if (!NONDEBUG_INSN_P(insn))
				continue;
			if (call && !JUMP_P(insn))
				cuts.push_back({ call, true, jumps_per_call(block->count) });
			call = CALL_P(insn) ? insn : nullptr;
		}

		edge onward = fall_through(block);
		if (onward && !is_dead_end(onward->dest))
			cuts.push_back({ BB_END(block), call != nullptr,
					 jumps_per_call(onward->count()) });
	});
	return cuts;
}

void make_cut(const Cut &cut)
{
	basic_block block = BLOCK_FOR_INSN(cut.after);
	if (cut.after != BB_END(block))
		split_block(block, cut.after);
	force_nonfallthru(fall_through(block));
}

// Call sites first and then basic blocks, each from the rarest on.
void cut_into(int wanted, Random &random)
{
	for_each_hot_block([&](basic_block block) { wanted -= !fall_through(block); });

	std::vector<Cut> cuts = find_cuts();
	random.shuffle(cuts.begin(), cuts.end());
	std::stable_sort(cuts.begin(), cuts.end(), [](const Cut &a, const Cut &b) {
		return std::pair(!a.is_call_site, a.jumps) < std::pair(!b.is_call_site, b.jumps);
	});

	double jumps = 0;
	for (const Cut &cut : cuts) {
		if (wanted <= 0 || jumps + cut.jumps > jump_budget)
			continue;
		make_cut(cut);
		jumps += cut.jumps;
		wanted--;
	}
}

void add_entry_jump()
{
	basic_block entry = ENTRY_BLOCK_PTR_FOR_FN(cfun);
	const int partition = BB_PARTITION(entry->next_bb);
	force_nonfallthru(single_succ_edge(entry));
	BB_SET_PARTITION(entry->next_bb, partition);
}

// Basic blocks that fall into each other, with the barriers and jump tables behind them.
struct Chain {
	std::vector<basic_block> blocks;
	rtx_insn *last = nullptr;
};

std::vector<Chain> find_chains()
{
	std::vector<Chain> chains(1);
	basic_block block = nullptr;
	FOR_EACH_BB_FN(block, cfun) {
		chains.back().blocks.push_back(block);
		if (block->next_bb == EXIT_BLOCK_PTR_FOR_FN(cfun)) {
			chains.back().last = get_last_insn();
		} else if (!fall_through(block)) {
			chains.back().last = PREV_INSN(BB_HEAD(block->next_bb));
			chains.emplace_back();
		}
	}
	return chains;
}

void permute(Random &random)
{
	std::vector<Chain> chains = find_chains();
	auto is_hot = [&](const Chain &chain) {
		return BB_PARTITION(chain.blocks[0]) == BB_PARTITION(chains[0].blocks[0]);
	};
	auto cold = std::find_if_not(chains.begin(), chains.end(), is_hot);
	random.shuffle(chains.begin() + 1, cold);
	random.shuffle(cold, chains.end());

	for (size_t i = 1; i < chains.size(); i++) {
		rtx_insn *first = BB_HEAD(chains[i].blocks[0]);
		if (PREV_INSN(first) != chains[i - 1].last)
			reorder_insns_nobb(first, chains[i].last, chains[i - 1].last);

		basic_block previous = chains[i - 1].blocks.back();
		for (basic_block block : chains[i].blocks) {
			unlink_block(block);
			link_block(block, std::exchange(previous, block));
		}
	}
}

class BlockOrder : public rtl_opt_pass {
public:
	explicit BlockOrder(const Options &options) : rtl_opt_pass(description, g), options(options)
	{
	}

	bool gate(function *) final
	{
		return can_permute();
	}

	unsigned int execute(function *) final
	{
		Random random(options.seed, "order");
		cut_into(blocks_for_entropy(options.entropy), random);
		add_entry_jump();
		permute(random);
		return 0;
	}

private:
	const Options options;
};

} // namespace

int blocks_for_entropy(int bits)
{
	int blocks = 1;
	double reached = 0;
	while (reached < bits)
		reached += std::log2(++blocks);
	return blocks;
}

bool can_permute()
{
	return !lookup_attribute("naked", DECL_ATTRIBUTES(cfun->decl));
}

// The pass runs after the last one that orders blocks or tidies jumps away, and before the
// locations of variables are worked out, which depend on the order.
void register_block_order(const char *plugin_name, const Options &options)
{
	register_pass_info position = { new BlockOrder(options), "alignments", 1,
					PASS_POS_INSERT_BEFORE };
	register_callback(plugin_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &position);
}

} // namespace krx
