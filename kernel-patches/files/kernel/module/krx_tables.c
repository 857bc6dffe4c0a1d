// SPDX-License-Identifier: GPL-2.0-only
/* A module's tables of code addresses go into the code region, or are wiped once used. */

#include <linux/mm.h>
#include <linux/module.h>
#include <linux/set_memory.h>
#include <linux/string.h>

#include "internal.h"

/* The verifier has the same list, and lets no module read these as data. */
static const char * const hidden_tables[] = {
	".orc_unwind",
	".orc_unwind_ip",
	".smp_locks",
	".static_call_sites",
	"__bug_table",
	"__ex_table",
	"__jump_table",
	"__ksymtab",
	"__ksymtab_gpl",
	"__mcount_loc",
	NULL
};

/* Nothing reads these after module_finalize(). */
static const char * const spent_tables[] = {
	".altinstructions",
	".call_sites",
	".ibt_endbr_seal",
	".krx.checks",
	".retpoline_sites",
	".return_sites",
	"__patchable_function_entries",
	NULL
};

static bool is_one_of(const char * const *names, const struct load_info *info,
		      const Elf_Shdr *section)
{
	return (section->sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == SHF_ALLOC &&
	       match_string(names, -1, info->secstrings + section->sh_name) >= 0;
}

void krx_layout_tables(struct module *mod, struct load_info *info)
{
	unsigned long bugs = 0;

	for (unsigned int i = 1; i < info->hdr->e_shnum; i++) {
		Elf_Shdr *section = &info->sechdrs[i];

		if (is_one_of(hidden_tables, info, section))
			section->sh_entsize = module_get_offset_and_type(mod, MOD_TABLES, section, i);
#ifdef CONFIG_GENERIC_BUG
		if (!strcmp(info->secstrings + section->sh_name, "__bug_table"))
			bugs += section->sh_size / sizeof(struct bug_entry);
#endif
	}

	/* The data starts with the one field of the bug table that changes: see lib/bug.c. */
	mod->mem[MOD_DATA].size = BITS_TO_LONGS(bugs) * sizeof(long);
}

void krx_wipe_spent_tables(const struct load_info *info)
{
	for (unsigned int i = 1; i < info->hdr->e_shnum; i++) {
		const Elf_Shdr *section = &info->sechdrs[i];

		if (is_one_of(spent_tables, info, section))
			memset((void *)section->sh_addr, 0, section->sh_size);
	}
}

int krx_seal_tables(const struct module *mod)
{
	const struct module_memory *tables = &mod->mem[MOD_TABLES];

	return set_memory_ro((unsigned long)tables->base, PFN_DOWN(tables->size));
}
