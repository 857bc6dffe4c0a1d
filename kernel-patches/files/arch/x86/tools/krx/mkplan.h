/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef MKPLAN_H
#define MKPLAN_H

#include <elf.h>
#include <err.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <linux/kernel.h>
#include <linux/types.h>

#include "krx_units.h"
#include "krx_plan.h"
#include "krx_returns.h"

/* vmlinux.c: the linked kernel, with its relocations. */
struct vmlinux {
	const u8 *file;
	const Elf64_Ehdr *header;
	const Elf64_Shdr *sections;
	const Elf64_Sym *symbols;
	size_t symbol_count;
	const char *symbol_names;
	/* As the decompressor lays it out. */
	u8 *image;
	u64 text;
};

extern struct vmlinux vmlinux;

void *allocate(size_t count, size_t size);
void read_vmlinux(const char *path);
const char *section_name(const Elf64_Shdr *section);
const Elf64_Shdr *find_section(const char *name);
/* Where @address of @section lies in the image, which differs for per-CPU data. */
u32 place_in_image(const Elf64_Shdr *section, u64 address);
const Elf64_Sym *find_symbol(const char *name);
u32 symbol_offset(const char *name);

/* units.c */
extern struct krx_plan plan;
extern struct krx_unit *units;

void find_units(void);
/* NULL for what does not move. */
struct krx_unit *unit_at(s64 offset);

/* returns.c */
struct krx_return_site *find_return_sites(void);

/* tables.c */
void describe_tables(void);
bool is_in_sorted_table(u32 site);

/* references.c */
void add_reference(u32 site, bool is_relative, const struct krx_unit *target, bool to_stub);
void find_references(void);
u8 *encode_references(void);

#endif /* MKPLAN_H */
