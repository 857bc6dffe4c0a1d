// SPDX-License-Identifier: GPL-2.0-only
/* Fills in the secrets with which a module hides return addresses, in the loader's copy. */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/module.h>

#include <asm/krx_secrets.h>

#include "internal.h"

/* The instruction that @relocation names, if @site's length of code follows. */
static u8 *find_instruction(const struct load_info *info, const Elf_Rela *relocation,
			    const struct krx_return_site *site)
{
	const Elf_Shdr *symbols = &info->sechdrs[info->index.sym];
	unsigned int index = ELF64_R_SYM(relocation->r_info);
	const Elf_Sym *symbol;
	const Elf_Shdr *code;
	u64 offset;

	if (!index || index >= symbols->sh_size / sizeof(*symbol))
		return NULL;
	symbol = (const Elf_Sym *)symbols->sh_addr + index;
	if (symbol->st_shndx >= info->hdr->e_shnum)
		return NULL;

	code = &info->sechdrs[symbol->st_shndx];
	offset = symbol->st_value + relocation->r_addend;
	if (code->sh_type != SHT_PROGBITS || !(code->sh_flags & SHF_EXECINSTR) ||
	    offset > code->sh_size || site->length > code->sh_size - offset)
		return NULL;
	return (u8 *)code->sh_addr + offset;
}

static bool fill_sites(const struct load_info *info, const Elf_Shdr *table,
		       const Elf_Shdr *relocations, struct krx_secrets *secrets)
{
	const Elf_Rela *relocation = (const Elf_Rela *)relocations->sh_addr;
	const struct krx_return_site *site = (const void *)table->sh_addr;
	size_t count = table->sh_size / sizeof(*site);

	/* A site that kept its number would have its function return astray. */
	if (table->sh_type != SHT_PROGBITS || relocations->sh_size != count * sizeof(*relocation))
		return false;

	for (size_t i = 0; i < count; i++) {
		u64 row = relocation[i].r_offset / sizeof(*site);
		u8 *instruction;

		if (relocation[i].r_offset % sizeof(*site) || row >= count ||
		    !krx_site_is_known(&site[row]) ||
		    krx_site_is_for_decoys(&site[row]) != IS_ENABLED(CONFIG_KRX_RETURNS_DECOY))
			return false;

		instruction = find_instruction(info, &relocation[i], &site[row]);
		if (!instruction)
			return false;
		krx_fill_site(instruction, &site[row], krx_secret(secrets, site[row].number));
	}
	return true;
}

int krx_fill_module_secrets(struct load_info *info, unsigned int sites, unsigned int unwind_rows)
{
	const Elf_Shdr *relocations = krx_relocations_of(info, sites);
	const Elf_Shdr *orc = &info->sechdrs[unwind_rows];
	struct krx_random random = {};
	struct krx_secrets secrets;
	bool is_filled;

	if (!sites)
		return 0;

	/* Loaded, it would list a place in every function. */
	info->sechdrs[sites].sh_flags &= ~(unsigned long)SHF_ALLOC;

	krx_seed_random(&random);
	krx_draw_secrets(&secrets, &random);
	is_filled = relocations && fill_sites(info, &info->sechdrs[sites], relocations, &secrets);
	if (orc->sh_type == SHT_PROGBITS)
		krx_fill_unwind_rows((struct orc_entry *)orc->sh_addr,
				     orc->sh_size / sizeof(struct orc_entry), &secrets);
	memzero_explicit(&secrets, sizeof(secrets));
	memzero_explicit(&random, sizeof(random));

	if (is_filled)
		return 0;
	pr_err("%s: its section %s is damaged, or of another version or scheme: rebuild the module against this kernel's headers\n",
	       info->name, KRX_RETURNS_SECTION);
	return -ENOEXEC;
}
