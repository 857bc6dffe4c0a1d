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
constexpr size_t max_copies = 4;

// A plan that adds work to some path must save this much, in checks for each call of the function,
// for each place that it takes. That keeps cold code small.
constexpr double min_saving = 0.02;
// A detour's jump, in checks.
constexpr double jump_cost = 0.5;

struct Place {
	// In front of a step, or if that is -1, on a detour from a block.
	int step = -1;
	int block = -1;
	Read read;
	// How often it runs, without the runs that stand in for another read's check.
	double cost = 0;
};

// Places that together stand for one check.
struct Plan {
	std::vector<Place> places;
	// Some path needs no check any more, or shares one with another read.
	bool gains = false;
	// Some path runs more instructions than before.
	bool loses = false;

	double cost() const
	{
		double sum = 0;
		for (const Place &place : places)
			sum += place.cost + (loses ? min_saving : 0);
		return sum;
	}

	bool is_better_than(double frequency) const
	{
		return gains && (!loses || cost() < frequency);
	}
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
			if (plan && (plan->is_better_than(graph.blocks[block].frequency) ||
				     (must_leave && !plan->loses)))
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
		return Place{ step, block, read, graph.blocks[block].frequency };
	}

	bool is_leaving(int block) const
	{
		return std::count(leaving.begin(), leaving.end(), block);
	}

	// Whether every path from the start of the block reads near the address, with a check that
	// an earlier one would replace. After a join it would stay, unless the plan covers the join.
	bool is_certain(int index, const Read &wanted, RegSet copies)
	{
		const Block &block = graph.blocks[index];
		if (block.is_entry || (block.predecessors.size() > 1 && !is_leaving(index)))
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
		if (block.is_entry || is_leaving(index))
			return std::nullopt;
		for (; step > block.first; step--)
			if (!move_above(graph.steps[step - 1], read.address, false))
				return std::nullopt;

		leaving.push_back(index);
		std::optional<Plan> plan = Plan();
		for (int from : block.predecessors) {
			std::optional<Plan> part = cover_edge(from, index, read);
			if (part)
				merge(*plan, *part);
			if (!part || plan->places.size() > max_copies) {
				plan.reset();
				break;
			}
		}
		leaving.pop_back();
		return plan;
	}

	void merge(Plan &plan, const Plan &part) const
	{
		plan.gains |= part.gains;
		plan.loses |= part.loses;
		for (const Place &place : part.places) {
			auto same = std::find_if(
				plan.places.begin(), plan.places.end(), [&](const Place &other) {
					return other.step == place.step &&
					       other.block == place.block &&
					       other.read.address == place.read.address;
				});
			if (same == plan.places.end())
				plan.places.push_back(place);
			else if (place.step >= 0)
				same->cost = std::min(same->cost + place.cost,
						      graph.blocks[place.block].frequency);
		}
	}

	// Plans for the fact to hold at the end of a block.
	std::optional<Plan> cover_end(int index, const Read &read)
	{
		const Block &block = graph.blocks[index];
		std::optional<Place> here = where_flags_are_dead(index, block.last, read);
		// A `lea` that the check did not need before would cost more than the move gains.
		if (here && here->read.address.is_near_base() != read.address.is_near_base())
			here.reset();

		std::optional<Plan> above = leave_block(index, block.last, read);
		if (above && (!here || above->is_better_than(block.frequency)))
			return above;
		if (here)
			return Plan{ { *here } };
		return std::nullopt;
	}

	std::optional<Plan> cover_edge(int from, int to, const Read &read)
	{
		const std::optional<Facts> &facts = solution.facts_at_end[from];
		if (facts && facts->holds(read))
			return Plan{ {}, true };

		const Block &block = graph.blocks[from];
		const Step &last = graph.steps[block.last];
		std::optional<Plan> plan;
		if (--budget >= 0 && !last.ends_facts && !last.pins_checks &&
		    !(last.writes & read.address.regs()) && is_certain_elsewhere(from, to, read))
			plan = cover_end(from, read);
		if (!plan)
			return detour(from, to, read);
		if (block.successors.size() > 1)
			share(*plan, block, to);
		return plan;
	}

	std::optional<Plan> detour(int from, int to, const Read &read) const
	{
		const Block &block = graph.blocks[from];
		const Block &target = graph.blocks[to];
		if (block.branch_target != to || target.predecessors.size() == 1 ||
		    graph.steps[target.first].live & flags_bit || optimize_size)
			return std::nullopt;
		const double cost = block.branch_frequency * (1 + jump_cost) + min_saving;
		return Plan{ { { -1, from, read, cost } }, false, true };
	}

	// The block's other successors would have had checks of their own.
	static void share(Plan &plan, const Block &block, int successor)
	{
		plan.gains = true;
		for (Place &place : plan.places)
			if (block.frequency > 0)
				place.cost *= block.frequency_to(successor) / block.frequency;
	}
};

} // namespace

bool propose_early_checks(FlowGraph &graph, const Options &options, const Solution &solution,
			  EarlyChecks &early)
{
	if (!options.hoist && !options.dead_flags)
		return false;

	std::vector<Place> places;
	Hoister hoister(graph, options, solution);
	for (int block = 0; block < int(graph.blocks.size()); block++)
		for (const Check &check : solution.checks[block])
			for (const Place &place : hoister.move(block, check))
				places.push_back(place);
	if (places.empty())
		return false;

	std::map<int, int> detours;
	for (Place &place : places)
		if (place.step < 0) {
			if (!detours.count(place.block))
				detours[place.block] = add_detour(graph, place.block);
			place.step = detours[place.block];
		}
	early.resize(graph.steps.size());
	for (const Place &place : places)
		early[place.step].push_back(place.read);
	return true;
}

} // namespace krx
