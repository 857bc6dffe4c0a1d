// SPDX-License-Identifier: GPL-2.0-only
#include "phantoms.h"

#include "block_order.h"
#include "emit.h"
#include "random.h"
#include "traps.h"

#include "context.h"
#include "tree-pass.h"

namespace krx {
namespace {

constexpr int most_traps = 5;

const pass_data description = {
	RTL_PASS, "krx_phantoms", OPTGROUP_OTHER, TV_PLUGIN_RUN, 0, 0, 0, 0, 0,
};

// The barriers behind the entry jump and behind each block of the hot part. A block that ends in
// assembly may turn out empty, and is not counted.
std::vector<rtx_insn *> find_gaps()
{
	std::vector<rtx_insn *> gaps;
	bool has_code = false;
	for (rtx_insn *insn = get_insns(); insn && !is_section_switch(insn);
	     insn = NEXT_INSN(insn)) {
		if (JUMP_P(insn) || CALL_P(insn))
			has_code = true;
		else if (BARRIER_P(insn) && std::exchange(has_code, false))
			gaps.push_back(insn);
	}
	return gaps;
}

// The `nop` shows where one phantom ends and the next begins, so that they can be counted.
void add_phantom(rtx_insn *gap, Random &random)
{
	std::string text = "nop";
	for (int traps = 1 + int(random.below(most_traps)); traps; traps--)
		text += "\n\tint3";
	emit_barrier_after(
		emit_insn_after_noloc(literal_instruction(ggc_strdup(text.c_str())), gap, nullptr));
}

class Phantoms : public rtl_opt_pass {
public:
	explicit Phantoms(const Options &options) : rtl_opt_pass(description, g), options(options)
	{
	}

	bool gate(function *) final
	{
		return can_permute();
	}

	unsigned int execute(function *) final
	{
		seal_dead_ends();
		const std::vector<rtx_insn *> gaps = find_gaps();
		const size_t real_blocks = gaps.size() - 1;

		// The real blocks are in random order already, so only the interleaving is drawn.
		std::vector<char> is_real(real_blocks, true);
		is_real.resize(std::max<size_t>(real_blocks, blocks_for_entropy(options.entropy)));
		Random random(options.seed, "phantoms");
		random.shuffle(is_real.begin(), is_real.end());

		auto gap = gaps.begin();
		for (char block_is_real : is_real) {
			if (block_is_real)
				++gap;
			else
				add_phantom(*gap, random);
		}
		return 0;
	}

private:
	const Options options;
};

} // namespace

// GCC's own graph has no place for code that nothing reaches, so the pass runs once that is gone.
// It has to be registered before the range checks, whose traps are placed by distance.
void register_phantoms(const char *plugin_name, const Options &options)
{
	register_pass_info position = { new Phantoms(options), "shorten", 1,
					PASS_POS_INSERT_BEFORE };
	register_callback(plugin_name, PLUGIN_PASS_MANAGER_SETUP, nullptr, &position);
}

} // namespace krx
