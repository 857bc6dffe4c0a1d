// SPDX-License-Identifier: GPL-2.0-only
// A check moves only to where its read is certain to follow, so it traps only if the read would
// have. No path gains a check by a move: where paths join, the check goes to those that lack the
// fact, and a loop is the case where the path around it has the fact already.
#include "hoisting.h"

namespace krx {
namespace {

// Steps that one check may look at, which keeps the pass linear.
constexpr int search_budget = 400;
// A check turns into at most this many.
constexpr size_t max_copies = 3;

struct Place {
	int step;
	Read read;
};

// Places that together stand for one check.
struct Plan {
	std::vector<Place> places;
	// Some path needs no check any more, or shares one with another read.
	bool gains = false;
};

class Hoister {
public:
	Hoister(const FlowGraph &graph, const Options &options, const Solution &solution)
		: graph(graph), options(options), solution(solution)
	{
	}

	std::vector<Place> move(int block, const Check &check)
	{
		if (check.subject.narrow || graph.steps[check.step].checks_stack)
			return {};
		budget = search_budget;

		const bool avoid_saving = check.saves_flags && options.dead_flags;
		std::optional<Place> in_block;
		if (avoid_saving)
			in_block = where_flags_are_dead(block, check.step, check.subject);

		const bool must_leave = avoid_saving && !in_block;
		if (options.hoist || must_leave) {
			std::optional<Plan> plan = leave_block(block, check.step, check.subject);
			if (plan && (plan->gains || must_leave))
				return plan->places;
		}
		if (in_block)
			return { *in_block };
		return {};
	}

private:
	const FlowGraph &graph;
	const Options &options;
	const Solution &solution;
	int budget = 0;
	// The blocks that the search is leaving, innermost last.
	std::vector<int> leaving;

	// Restates the address in terms of the registers in front of the step.
	bool move_above(const Step &step, Address &address, bool may_need_lea)
	{
		if (--budget < 0 || step.ends_facts || step.pins_checks)
			return false;
		if (!(step.writes & address.regs()))
			return true;
		const Value &value = step.value;
		if (!options.copy || value.kind != Value::sum)
			return false;

		const bool was_near = address.is_near_base();
		if (value.is_increment()) {
			int64_t distance = value.terms.disp * address.weight(value.target);
			address.disp += distance;
			return is_near(distance) && address.disp == int32_t(address.disp) &&
			       address.is_near_base() == was_near;
		}
		if (!was_near || !value.terms.regs() || value.terms.regs() & bit(value.target))
			return false;
		const int64_t disp = address.disp;
		address = value.terms;
		address.disp += disp;
		if (value.terms.is_near_base())
			return address.is_near_base();
		return may_need_lea && !address.is_near_base() &&
		       address.disp == int32_t(address.disp);
	}

	std::optional<Place> where_flags_are_dead(int block, int step, Read read)
	{
		for (; graph.steps[step].live & flags_bit; step--)
			if (step == graph.blocks[block].first ||
			    !move_above(graph.steps[step - 1], read.address, true))
				return std::nullopt;
		return Place{ step, read };
	}

	// Whether every path from the start of the block reads near the address.
	bool is_certain(int index, const Read &wanted, RegSet copies)
	{
		const Block &block = graph.blocks[index];
		if (block.is_entry)
			return false;
		for (int i = block.first; i <= block.last; i++) {
			const Step &step = graph.steps[i];
			for (const Read &read : step.reads)
				if (stands_for(wanted, copies, read))
					return true;
			if (--budget < 0 || step.ends_facts || step.pins_checks)
				return false;

			const Value &value = step.value;
			bool is_copy = options.copy && value.kind == Value::sum &&
				       value.terms.is_near_base() && !value.terms.disp &&
				       copies & bit(value.terms.base);
			copies = (copies & ~step.writes) | (is_copy ? bit(value.target) : 0);
			if (wanted.address.is_near_base() ? !copies :
							    step.writes & wanted.address.regs())
				return false;
		}
		// A loop that avoids the read uses up the budget.
		return !block.successors.empty() &&
		       std::all_of(block.successors.begin(), block.successors.end(),
				   [&](int next) { return is_certain(next, wanted, copies); });
	}

	static bool stands_for(const Read &wanted, RegSet copies, const Read &read)
	{
		if (read.narrow || read.space != wanted.space)
			return false;
		if (wanted.address.is_near_base())
			return read.address.is_near_base() && copies & bit(read.address.base);
		return wanted.address.regs() && !read.address.is_near_base() &&
		       read.address.same_form(wanted.address) &&
		       is_near(read.address.disp - wanted.address.disp);
	}

	bool is_certain_elsewhere(int from, int except, const Read &read)
	{
		const RegSet copies = read.address.is_near_base() ? bit(read.address.base) : 0;
		for (int successor : graph.blocks[from].successors)
			if (successor != except && !is_certain(successor, read, copies))
				return false;
		return true;
	}

	// Plans for the fact to arrive in front of the step from the block's predecessors.
	std::optional<Plan> leave_block(int index, int step, Read read)
	{
		const Block &block = graph.blocks[index];
		if (block.is_entry || std::count(leaving.begin(), leaving.end(), index))
			return std::nullopt;
		for (; step > block.first; step--)
			if (!move_above(graph.steps[step - 1], read.address, false))
				return std::nullopt;

		leaving.push_back(index);
		Plan plan;
		bool covered =
			std::all_of(block.predecessors.begin(), block.predecessors.end(),
				    [&](int from) { return cover_edge(from, index, read, plan); });
		leaving.pop_back();
		if (!covered || plan.places.size() > max_copies)
			return std::nullopt;
		return plan;
	}

	bool cover_edge(int from, int to, Read read, Plan &plan)
	{
		const std::optional<Facts> &facts = solution.facts_at_end[from];
		if (facts && facts->holds(read)) {
			plan.gains = true;
			return true;
		}

		const Block &block = graph.blocks[from];
		const Step &last = graph.steps[block.last];
		if (last.writes & read.address.regs() || !move_above(last, read.address, false) ||
		    !is_certain_elsewhere(from, to, read))
			return false;
		plan.gains |= block.successors.size() > 1;

		std::optional<Place> here = where_flags_are_dead(from, block.last, read);
		std::optional<Plan> above = leave_block(from, block.last, read);
		if (above && (above->gains || !here)) {
			plan.gains |= above->gains;
			plan.places.insert(plan.places.end(), above->places.begin(),
					   above->places.end());
			return true;
		}
		// A `lea` that the check did not need before would cost more than the move gains.
		if (!here || here->read.address.is_near_base() != read.address.is_near_base())
			return false;
		plan.places.push_back(*here);
		return true;
	}
};

} // namespace

bool propose_early_checks(const FlowGraph &graph, const Options &options, const Solution &solution,
			  EarlyChecks &early)
{
	if (!options.hoist && !options.dead_flags)
		return false;

	Hoister hoister(graph, options, solution);
	bool proposed = false;
	for (int block = 0; block < int(graph.blocks.size()); block++)
		for (const Check &check : solution.checks[block])
			for (const Place &place : hoister.move(block, check)) {
				early.resize(graph.steps.size());
				early[place.step].push_back(place.read);
				proposed = true;
			}
	return proposed;
}

} // namespace krx
