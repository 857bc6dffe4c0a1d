// SPDX-License-Identifier: GPL-2.0-only
/*
 * usage: mkplan VMLINUX >PLAN
 *
 * Works out how the decompressor can shuffle VMLINUX: see <asm/krx_plan.h>.
 * Whatever would not survive the shuffle fails the build here.
 */

#include "mkplan.h"

static void check_room_for_stubs(void)
{
	u32 stubs = 0;

	for (u32 i = 0; i < plan.unit_count; i++)
		stubs += units[i].needs_stub;
	if (stubs * KRX_STUB_SIZE > symbol_offset("__krx_stubs_end") - plan.stubs)
		errx(1, "no room for %u stubs: see arch/x86/krx/vmlinux.lds.h", stubs);
}

/* The decompressor has the size of the text, for two arrays and a copy. */
static void check_scratch(void)
{
	u32 scratch = symbol_offset("_etext") - symbol_offset("_stext");
	u32 copy = 0;

	for (u32 i = 0; i < plan.range_count; i++)
		copy = max(copy, plan.ranges[i].end - plan.ranges[i].start);
	for (const struct krx_sorted_table *table = plan.tables;
	     table < plan.tables + KRX_SORTED_TABLES; table++)
		for (int i = 0; i < ARRAY_SIZE(table->moving); i++)
			copy = max(copy, table->rows * table->moving[i].row_size);

	if ((2 * plan.unit_count + 1) * sizeof(u32) + copy > scratch)
		errx(1, "the shuffle needs more than %u bytes: raise kernel_scratch_size", scratch);
}

int main(int argc, char **argv)
{
	const u8 *references;

	if (argc != 2)
		errx(2, "usage: mkplan VMLINUX >PLAN");

	read_vmlinux(argv[1]);
	plan.stubs = symbol_offset("__krx_stubs");
	plan.report = symbol_offset("krx_boot_report");
	find_units();
	describe_tables();
	find_references();
	references = encode_references();
	check_room_for_stubs();
	check_scratch();

#ifdef CONFIG_KRX_RETURNS
	const struct krx_return_site *sites = find_return_sites();

	fwrite(sites, sizeof(*sites), plan.site_count, stdout);
#endif
	fwrite(units, sizeof(*units), plan.unit_count, stdout);
	fwrite(references, 1, plan.reference_bytes, stdout);
	fwrite(&plan, sizeof(plan), 1, stdout);
	if (ferror(stdout) || fclose(stdout))
		err(1, "cannot write the plan");
	return 0;
}
