// SPDX-License-Identifier: GPL-2.0-only
#include "range_checks.h"

#include "emit.h"
#include "traps.h"

#include "context.h"
#include "dumpfile.h"
#include "tree-pass.h"

namespace krx {
namespace {

const pass_data description = {
	RTL_PASS, "krx_checks", OPTGROUP_OTHER, TV_PLUGIN_RUN, 0, 0, 0, 0, 0,
};

// For -fopt-info: the instructions of one call, by GCC's guess of the frequencies. The blocks
// past `original_blocks` are detours.
void report_cost(const FlowGraph &graph, const std::vector<Check> &checks, size_t original_blocks)
{
	double original = 0;
	double added = 0;
	auto check = checks.begin();
	for (size_t index = 0; index < graph.blocks.size(); index++) {
		const Block &block = graph.blocks[index];
		for (int step = block.first; step <= block.last; step++)
			if (!graph.steps[step].is_anchor)
				(index < original_blocks ? original : added) += block.frequency;
		for (; check != checks.end() && check->step <= block.last; ++check)
			added += block.frequency * check->instructions();
	}
	dump_printf_loc(MSG_OPTIMIZED_LOCATIONS,
			dump_user_location_t::from_function_decl(cfun->decl),
			"krx: %s has %d checks; a call runs %f instructions and %f added ones\n",
			function_name(cfun), int(checks.size()), original, added);
}

class RangeChecks : public rtl_opt_pass {
public:
	explicit RangeChecks(const Options &options)
		: rtl_opt_pass(description, g), options(options)
	{
	}

	unsigned int execute(function *) final
	{
		gcc_assert(!ix86_using_red_zone());
		seal_dead_ends();
		sink_stranded_labels();

		FlowGraph graph = build_flow_graph();
		const size_t block_count = graph.blocks.size();
		const std::vector<Check> checks = place_checks(graph, options);
		if (dump_enabled_p())
			report_cost(graph, checks, block_count);
		if (checks.empty())
			return 0;

		const std::vector<rtx_code_label *> traps = place_traps(graph, checks, options);
		for (size_t i = 0; i < checks.size(); i++)
			emit_check(checks[i], graph.steps[checks[i].step].insn, traps[i]);
		return 0;
	}

private:
	const Options options;
};

} // namespace

// The pass runs after the last one that adds, moves or splits instructions, so spills and the
// prologue are there and nothing can come between a check and its read. Branch lengths and unwind
// tables come later, and cover the checks too.
void register_range_checks(const char *plugin_name, const Options &options)
{
	register_pass_info position = { new RangeChecks(options), "shorten", 1,
					PASS_POS_INSERT_BEFORE };
	register_callback(plugin_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &position);
}

} // namespace krx
