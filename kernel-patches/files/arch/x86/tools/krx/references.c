// SPDX-License-Identifier: GPL-2.0-only
/* Finds the fields that change when units move. */

#include "mkplan.h"

#define MOST_ULEB128_BYTES	5

struct reference {
	u32 site;
	u32 target;
};

static struct reference *references;
static size_t count, capacity;

void add_reference(u32 site, bool is_relative, const struct krx_unit *target, bool to_stub)
{
	const struct krx_unit *home = is_relative ? unit_at(site) : NULL;

	if (target == home && !to_stub)
		return;

	if (count == capacity) {
		capacity = 2 * capacity + 1024;
		references = reallocarray(references, capacity, sizeof(*references));
		if (!references)
			err(1, "cannot hold %zu references", capacity);
	}
	references[count].site = site;
	references[count].target = (target ? target - units + 1 : 0) << KRX_TARGET_SHIFT |
				   (to_stub ? KRX_TARGET_STUB : 0) |
				   (is_relative ? KRX_TARGET_RELATIVE : 0);
	count++;
}

static void follow(const Elf64_Shdr *section, const Elf64_Rela *relocation)
{
	const Elf64_Sym *symbol = &vmlinux.symbols[ELF64_R_SYM(relocation->r_info)];
	unsigned int type = ELF64_R_TYPE(relocation->r_info);
	bool is_relative = type == R_X86_64_PC32 || type == R_X86_64_PLT32;
	s64 target = symbol->st_value + relocation->r_addend - vmlinux.text;
	u32 site = place_in_image(section, relocation->r_offset);
	enum krx_reference kind;
	struct krx_unit *unit;

	/* Sorting has left the relocations of those tables behind. */
	if (type == R_X86_64_NONE || is_in_sorted_table(site))
		return;

	if (section->sh_flags & SHF_EXECINSTR) {
		kind = krx_reference_in_code(is_relative, vmlinux.image[site - 1]);
		target += is_relative ? sizeof(s32) : 0;
	} else {
		kind = krx_reference_in_data(section_name(section));
	}
	unit = unit_at(ELF64_ST_TYPE(symbol->st_info) == STT_SECTION ?
		       target : symbol->st_value - vmlinux.text);

	/* The upper half of an address is the same all over the image. */
	if (!is_relative && type != R_X86_64_64 && type != R_X86_64_32 && type != R_X86_64_32S &&
	    (unit || unit_at(site)))
		errx(1, "the relocation of type %u at _text+%#x cannot move", type, site);

	add_reference(site, is_relative, unit, unit && krx_note_reference(unit, target, kind));
}

void find_references(void)
{
	if (!find_section(".rela.text")->sh_size)
		errx(1, "vmlinux was linked without --emit-relocs");

	for (int i = 0; i < vmlinux.header->e_shnum; i++) {
		const Elf64_Shdr *section = &vmlinux.sections[i];
		const Elf64_Rela *relocations = (const void *)(vmlinux.file + section->sh_offset);

		if (section->sh_type != SHT_RELA ||
		    !(vmlinux.sections[section->sh_info].sh_flags & SHF_ALLOC))
			continue;
		for (size_t j = 0; j < section->sh_size / sizeof(*relocations); j++)
			follow(&vmlinux.sections[section->sh_info], &relocations[j]);
	}
}

static int compare_sites(const void *a, const void *b)
{
	u32 first = ((const struct reference *)a)->site;
	u32 second = ((const struct reference *)b)->site;

	return first < second ? -1 : first > second;
}

static void write_number(u8 *bytes, u32 number)
{
	for (; number >= 0x80; number >>= 7)
		bytes[plan.reference_bytes++] = number | 0x80;
	bytes[plan.reference_bytes++] = number;
}

u8 *encode_references(void)
{
	u8 *bytes = allocate(count, 2 * MOST_ULEB128_BYTES);
	u32 site = 0;

	qsort(references, count, sizeof(*references), compare_sites);
	for (size_t i = 0; i < count; i++) {
		if (i && references[i].site - site < sizeof(u32))
			errx(1, "two relocations overlap at _text+%#x", site);
		write_number(bytes, references[i].site - site);
		write_number(bytes, references[i].target);
		site = references[i].site;
	}
	return bytes;
}
