// SPDX-License-Identifier: GPL-2.0-only
/*
 * Shuffles a module's functions by rewriting the loader's copy of its file:
 * code, symbols and relocations. The rest of the loader sees an ordinary module.
 */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/log2.h>
#include <linux/module.h>
#include <linux/moduleloader.h>
#include <linux/random.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/timex.h>

#include <asm/archrandom.h>
#include <asm/krx_shuffle.h>
#include <asm/setup.h>

#include "internal.h"

/* For a random offset, which is all the secrecy that a small module gets. */
#define SPARE_ROOM	1024
#define MOST_CODE	SZ_256M

/* New contents of a section, until the loader has copied them. */
struct krx_new_code {
	struct krx_new_code *next;
	size_t size;
	u8 bytes[] __aligned(8);
};

struct shuffle {
	struct load_info *info;
	Elf_Sym *symbols;
	unsigned int symbol_count;
	const Elf_Shdr *rows;
	const Elf_Shdr *row_relocations;
	struct krx_random random;

	/* The section at hand. */
	unsigned int section;
	struct krx_unit *units;
	u32 count;
};

#define for_each_relocation(relocation, section)				\
	for (Elf_Rela *relocation = (Elf_Rela *)(section)->sh_addr,		\
		      *__end = relocation + (section)->sh_size / sizeof(Elf_Rela);	\
	     relocation < __end; relocation++)

static bool has_relocations_for(const struct load_info *info, const Elf_Shdr *section)
{
	return section->sh_type == SHT_RELA && section->sh_info < info->hdr->e_shnum &&
	       info->sechdrs[section->sh_info].sh_flags & SHF_ALLOC;
}

/* The symbol of @relocation, if it is in the section at hand. */
static const Elf_Sym *own_symbol(const struct shuffle *shuffle, const Elf_Rela *relocation)
{
	unsigned int index = ELF64_R_SYM(relocation->r_info);

	if (!index || index >= shuffle->symbol_count ||
	    shuffle->symbols[index].st_shndx != shuffle->section)
		return NULL;
	return &shuffle->symbols[index];
}

static int compare_starts(const void *a, const void *b)
{
	u32 first = ((const struct krx_unit *)a)->start;
	u32 second = ((const struct krx_unit *)b)->start;

	return (first > second) - (first < second);
}

/* The section's rows, by address. Returns how many there are. */
static int read_rows(const struct shuffle *shuffle, struct krx_unit *listed)
{
	int count = 0;

	for_each_relocation(relocation, shuffle->row_relocations) {
		const Elf_Sym *symbol = own_symbol(shuffle, relocation);
		const struct krx_unit_row *row;

		if (!symbol)
			continue;
		if (relocation->r_offset % sizeof(*row) ||
		    relocation->r_offset / sizeof(*row) >= shuffle->rows->sh_size / sizeof(*row))
			return -ENOEXEC;

		row = (void *)shuffle->rows->sh_addr + relocation->r_offset;
		if (row->version != KRX_UNITS_VERSION)
			return -ENOEXEC;
		listed[count++] = (struct krx_unit){
			.start = min_t(u64, symbol->st_value + relocation->r_addend, U32_MAX),
			.size = row->size,
			.entry = row->entry,
			.alignment_log = row->alignment_log,
		};
	}
	sort(listed, count, sizeof(*listed), compare_starts, NULL);
	return count;
}

/* Cuts the whole section into units, or finds none. */
static int find_units(struct shuffle *shuffle, struct krx_unit *listed)
{
	const Elf_Shdr *section = &shuffle->info->sechdrs[shuffle->section];
	u32 alignment_log = ilog2(clamp_t(u64, section->sh_addralign, 1, PAGE_SIZE));
	int rows = read_rows(shuffle, listed);
	u32 next = 0;

	shuffle->count = 0;
	if (rows <= 0)
		return rows;
	if (section->sh_size > MOST_CODE)
		return -ENOEXEC;

	for (const struct krx_unit *unit = listed; unit < listed + rows; unit++) {
		if (!krx_unit_fits(unit, next, section->sh_size, alignment_log))
			return -ENOEXEC;
		if (unit->start > next)
			shuffle->units[shuffle->count++] = krx_gap(next, unit->start, alignment_log);
		shuffle->units[shuffle->count++] = *unit;
		next = unit->start + unit->size;
	}
	if (next < section->sh_size)
		shuffle->units[shuffle->count++] = krx_gap(next, section->sh_size, alignment_log);
	return 0;
}

static s32 shift_of_offset(const struct shuffle *shuffle, s64 offset)
{
	const struct krx_unit *unit = krx_find_unit(shuffle->units, shuffle->count, offset);

	return unit ? krx_shift(unit, false) : 0;
}

static s32 shift_of_symbol(const struct shuffle *shuffle, const Elf_Sym *symbol)
{
	if (ELF_ST_TYPE(symbol->st_info) == STT_SECTION)
		return 0;
	return shift_of_offset(shuffle, symbol->st_value);
}

/* Notes which stub @relocation needs, and returns what the shuffle adds to its addend. */
static s32 follow(const struct shuffle *shuffle, const Elf_Shdr *home, const Elf_Rela *relocation)
{
	const Elf_Sym *symbol = own_symbol(shuffle, relocation);
	unsigned int type = ELF64_R_TYPE(relocation->r_info);
	bool is_relative = type == R_X86_64_PC32 || type == R_X86_64_PLT32;
	enum krx_reference kind;
	struct krx_unit *unit;
	s64 target;

	if (!symbol || type == R_X86_64_NONE)
		return 0;

	target = symbol->st_value + relocation->r_addend;
	if (!(home->sh_flags & SHF_EXECINSTR) || home->sh_type != SHT_PROGBITS) {
		kind = krx_reference_in_data(shuffle->info->secstrings + home->sh_name);
	} else {
		const u8 *code = (const u8 *)home->sh_addr;
		u64 before = relocation->r_offset - 1;

		kind = krx_reference_in_code(is_relative, before < home->sh_size ? code[before] : 0);
		target += is_relative ? sizeof(s32) : 0;
	}

	unit = krx_find_unit(shuffle->units, shuffle->count,
			     ELF_ST_TYPE(symbol->st_info) == STT_SECTION ? target : symbol->st_value);
	if (!unit)
		return 0;
	return krx_shift(unit, krx_note_reference(unit, target, kind)) -
	       shift_of_symbol(shuffle, symbol);
}

/* The first pass finds the stubs, and the second, once all has a place, updates. */
static void follow_relocations(const struct shuffle *shuffle, bool update)
{
	const struct load_info *info = shuffle->info;

	for (unsigned int i = 1; i < info->hdr->e_shnum; i++) {
		const Elf_Shdr *section = &info->sechdrs[i];

		if (!has_relocations_for(info, section))
			continue;

		for_each_relocation(relocation, section) {
			s32 shift = follow(shuffle, &info->sechdrs[section->sh_info], relocation);

			if (!update)
				continue;
			relocation->r_addend += shift;
			if (section->sh_info == shuffle->section)
				relocation->r_offset += shift_of_offset(shuffle,
									relocation->r_offset);
		}
	}
}

/* The section becomes its stubs, and then its units. */
static int shuffle_section(struct shuffle *shuffle, u32 *order)
{
	Elf_Shdr *section = &shuffle->info->sechdrs[shuffle->section];
	struct krx_range range = { .unit_count = shuffle->count };
	u64 room = krx_room_needed(shuffle->units, shuffle->count);
	struct krx_new_code *code;

	if (room > MOST_CODE)
		return -ENOEXEC;

	follow_relocations(shuffle, false);
	range.start = KRX_STUB_SIZE *
		      krx_place_stubs(shuffle->units, order, shuffle->count, 0, &shuffle->random);
	range.end = range.start + ALIGN(room, 16) + SPARE_ROOM;
	krx_place_units(shuffle->units, order, &range, &shuffle->random);

	code = kvmalloc(struct_size(code, bytes, range.end), GFP_KERNEL);
	if (!code)
		return -ENOMEM;
	code->size = range.end;
	code->next = shuffle->info->krx_new_code;
	shuffle->info->krx_new_code = code;

	krx_move_units(code->bytes, (const u8 *)section->sh_addr, shuffle->units, &range);
	krx_write_stubs(code->bytes, shuffle->units, shuffle->count);

	follow_relocations(shuffle, true);
	for (unsigned int i = 1; i < shuffle->symbol_count; i++) {
		Elf_Sym *symbol = &shuffle->symbols[i];

		if (symbol->st_shndx == shuffle->section)
			symbol->st_value += shift_of_symbol(shuffle, symbol);
	}
	section->sh_addr = (unsigned long)code->bytes;
	section->sh_size = code->size;
	return 0;
}

/* Init code is soon gone, and kprobes walks the other two symbol by symbol. */
static bool is_shuffled(const struct load_info *info, const Elf_Shdr *section)
{
	const char *name = info->secstrings + section->sh_name;

	return section->sh_type == SHT_PROGBITS &&
	       (section->sh_flags & (SHF_ALLOC | SHF_EXECINSTR)) == (SHF_ALLOC | SHF_EXECINSTR) &&
	       !module_init_section(name) && strcmp(name, ".noinstr.text") &&
	       strcmp(name, ".kprobes.text");
}

/* The kernel's generator lies in readable memory, so its next output is no secret. */
void krx_seed_random(struct krx_random *random)
{
	unsigned long words[CHACHA_KEY_SIZE / sizeof(long)];

	get_random_bytes(words, sizeof(words));
	krx_random_absorb(random, words, sizeof(words));

	for (int i = 0; i < ARRAY_SIZE(words); i++)
		if (!arch_get_random_longs(&words[i], 1))
			words[i] = random_get_entropy();
	krx_random_absorb(random, words, sizeof(words));
	memzero_explicit(words, sizeof(words));
}

static int shuffle_sections(struct shuffle *shuffle)
{
	const struct load_info *info = shuffle->info;
	size_t rows = shuffle->row_relocations->sh_size / sizeof(Elf_Rela);
	/* A gap can come before each row, and after the last. */
	size_t most_units = 2 * rows + 1;
	size_t size = (most_units + rows) * sizeof(struct krx_unit) + most_units * sizeof(u32);
	struct krx_unit *listed;
	int err = 0;

	shuffle->units = kvmalloc(size, GFP_KERNEL | __GFP_NOWARN);
	if (!shuffle->units)
		return -ENOMEM;
	listed = shuffle->units + most_units;

	for (unsigned int i = 1; i < info->hdr->e_shnum && !err; i++) {
		if (!is_shuffled(info, &info->sechdrs[i]))
			continue;
		shuffle->section = i;
		err = find_units(shuffle, listed);
		if (!err && shuffle->count)
			err = shuffle_section(shuffle, (u32 *)(listed + rows));
		cond_resched();
	}

	kvfree_sensitive(shuffle->units, size);
	return err;
}

const Elf_Shdr *krx_relocations_of(const struct load_info *info, unsigned int section)
{
	for (unsigned int i = 1; i < info->hdr->e_shnum; i++)
		if (info->sechdrs[i].sh_type == SHT_RELA && info->sechdrs[i].sh_info == section)
			return &info->sechdrs[i];
	return NULL;
}

int krx_shuffle_module(struct load_info *info, unsigned int rows_section)
{
	const Elf_Shdr *symbols = &info->sechdrs[info->index.sym];
	struct shuffle shuffle = {
		.info = info,
		.symbols = (Elf_Sym *)symbols->sh_addr,
		.symbol_count = symbols->sh_size / sizeof(Elf_Sym),
		.rows = &info->sechdrs[rows_section],
		.row_relocations = krx_relocations_of(info, rows_section),
	};
	int err;

	if (!rows_section)
		return 0;

	/* Loaded, it would list every function's new place. */
	info->sechdrs[rows_section].sh_flags &= ~(unsigned long)SHF_ALLOC;
	if (!shuffle.row_relocations || !kaslr_enabled())
		return 0;

	krx_seed_random(&shuffle.random);
	err = shuffle.rows->sh_type == SHT_PROGBITS ? shuffle_sections(&shuffle) : -ENOEXEC;
	memzero_explicit(&shuffle.random, sizeof(shuffle.random));

	if (err == -ENOEXEC)
		pr_err("%s: its section %s is damaged or of another version: rebuild the module against this kernel's headers\n",
		       info->name, KRX_UNITS_SECTION);
	return err;
}

void krx_free_new_code(struct load_info *info)
{
	while (info->krx_new_code) {
		struct krx_new_code *code = info->krx_new_code;

		info->krx_new_code = code->next;
		kvfree_sensitive(code, struct_size(code, bytes, code->size));
	}
}
