// SPDX-License-Identifier: GPL-2.0-only
// A forward dataflow analysis checks each read that the facts in front of it do not prove. Then
// hoisting proposes earlier places, and the analysis runs again with those. So a read is always
// proven by the last run, whatever was proposed.
#include "placement.h"

#include "hoisting.h"

#include "stringpool.h"
#include "attribs.h"
#include "function-abi.h"

namespace krx {
namespace {

// %rax comes first, and has the shortest compare. objtool would take the push of a callee-saved
// register for part of the frame.
constexpr RegSet scratch_candidates = bit(AX_REG) | bit(DX_REG) | bit(CX_REG) | bit(SI_REG) |
				      bit(DI_REG) | bit(8) | bit(9) | bit(10) | bit(11);

// The registers that this function may overwrite without having saved them.
RegSet clobberable_regs()
{
	if (lookup_attribute("no_caller_saved_registers", TYPE_ATTRIBUTES(TREE_TYPE(cfun->decl))) ||
	    cfun->machine->func_type != TYPE_NORMAL)
		return 0;

	RegSet regs = to_reg_set(crtl->abi->full_reg_clobbers() & ~fixed_reg_set);
	// -fzero-call-used-regs has already chosen which registers to wipe.
	if (!hard_reg_set_empty_p(crtl->must_be_zero_on_return))
		regs &= to_reg_set(crtl->must_be_zero_on_return);
	return regs & scratch_candidates;
}

class Solver {
public:
	Solver(const FlowGraph &graph, const Options &options, const EarlyChecks &early)
		: graph(graph), options(options), early(early), clobberable(clobberable_regs())
	{
	}

	Solution solve() const
	{
		const size_t count = graph.blocks.size();
		Solution solution;
		solution.checks.resize(count);
		solution.facts_at_end.resize(count);
		std::map<int, Loop> loops;
		std::vector<bool> stale(count, true);

		// Only the heads of loops remember earlier rounds. They can only lose facts, so the
		// rounds end, and the last visit to a block decides its checks.
		while (std::count(stale.begin(), stale.end(), true))
			for (int index : graph.order) {
				if (!stale[index])
					continue;
				stale[index] = false;
				const Block &block = graph.blocks[index];
				Facts facts = facts_at_start(block, solution);
				if (block.is_loop_head && !loops[index].enter(facts))
					continue;

				solution.checks[index] = run_block(block, facts);
				std::optional<Facts> &known = solution.facts_at_end[index];
				if (known && *known == facts)
					continue;
				known = facts;
				for (int successor : block.successors)
					stale[successor] = true;
			}
		return solution;
	}

private:
	struct Loop {
		std::optional<Facts> invariant;
		int growth = 0;

		// Weakens facts to the invariant, and says whether that has changed.
		bool enter(Facts &facts)
		{
			if (invariant) {
				Facts widened = *invariant;
				widened.widen(facts, growth);
				if (widened == *invariant)
					return false;
				facts = widened;
			}
			invariant = facts;
			return true;
		}
	};

	const FlowGraph &graph;
	const Options &options;
	const EarlyChecks &early;
	const RegSet clobberable;

	Facts facts_at_start(const Block &block, const Solution &solution) const
	{
		std::optional<Facts> facts;
		if (!block.is_entry)
			for (int predecessor : block.predecessors) {
				const std::optional<Facts> &arriving =
					solution.facts_at_end[predecessor];
				if (arriving && facts)
					facts->join(*arriving);
				else if (arriving)
					facts = arriving;
			}
		return facts ? *facts : Facts(options);
	}

	std::vector<Check> run_block(const Block &block, Facts &facts) const
	{
		std::vector<Check> checks;
		for (int index = block.first; index <= block.last; index++) {
			const Step &step = graph.steps[index];
			if (step.checks_stack)
				checks.push_back(
					check_register(index, { Address::of(SP_REG) }, facts));
			if (!early.empty())
				for (const Read &read : early[index])
					if (!facts.holds(read))
						checks.push_back(check_exactly(index, read, facts));
			for (const Read &read : step.reads)
				if (!facts.proves(read))
					checks.push_back(check_cheaply(index, read, facts));
			facts.execute(step);
		}
		return checks;
	}

	Check check_cheaply(int step, const Read &read, Facts &facts) const
	{
		std::optional<Address> stand_in = facts.stand_in(read);
		if (stand_in && options.direct_checks)
			return check_register(step, { *stand_in, read.space }, facts);
		return check_address(step, read, facts);
	}

	Check check_exactly(int step, const Read &read, Facts &facts) const
	{
		if (read.address.is_near_base())
			return check_register(step, read, facts);
		return check_address(step, read, facts);
	}

	Check start_check(int step, const Read &read) const
	{
		Check check = { step, read };
		check.saves_flags = !options.flags_liveness || graph.steps[step].live & flags_bit;
		return check;
	}

	Check check_register(int step, const Read &read, Facts &facts) const
	{
		return check_through(start_check(step, read), facts);
	}

	Check check_address(int index, const Read &read, Facts &facts) const
	{
		const Step &step = graph.steps[index];
		// A restored register has lost its facts, so spare all that this step reads through.
		RegSet spared = read.address.regs();
		for (const Read &other : step.reads)
			spared |= other.address.regs();

		Check check = start_check(index, read);
		RegSet choice = clobberable & ~step.live & ~spared;
		if (!choice) {
			check.saves_scratch = true;
			choice = scratch_candidates & ~spared;
		}
		if (!choice)
			choice = scratch_candidates & ~read.address.regs();
		check.scratch = take_first(choice);
		return check_through(check, facts);
	}

	static Check check_through(const Check &check, Facts &facts)
	{
		const Read &read = check.subject;
		if (check.scratch == no_reg) {
			facts.learn_register(read.address.base, read.space);
			return check;
		}
		facts.forget(bit(check.scratch));
		if (!read.narrow)
			facts.learn_address(read.address, read.space);
		return check;
	}
};

} // namespace

std::vector<Check> place_checks(FlowGraph &graph, const Options &options)
{
	EarlyChecks early;
	Solution solution = Solver(graph, options, early).solve();
	if (propose_early_checks(graph, options, solution, early))
		solution = Solver(graph, options, early).solve();

	std::vector<Check> checks;
	for (const std::vector<Check> &of_block : solution.checks)
		checks.insert(checks.end(), of_block.begin(), of_block.end());
	return checks;
}

} // namespace krx
