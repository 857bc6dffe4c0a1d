/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The plan: what the decompressor needs to shuffle the kernel. The build writes
 * it at the end of the compressed payload, so its format never leaves one image:
 *
 *	struct krx_return_site sites[]; struct krx_unit units[]; u8 references[]; struct krx_plan;
 *
 * Offsets count from _text. A reference is a 32-bit field that changes, and is
 * two ULEB128 numbers: its distance from the previous one, and its target.
 */
#ifndef _ASM_X86_KRX_PLAN_H
#define _ASM_X86_KRX_PLAN_H

#define KRX_MOST_RANGES		8

/* A reference's target: two flags, and then the unit's index plus 1, or 0 if it stays. */
#define KRX_TARGET_RELATIVE	1
#define KRX_TARGET_STUB		2
#define KRX_TARGET_SHIFT	2

/* How a row says which address it is about. */
enum krx_key {
	KRX_KEY_RELATIVE,
	KRX_KEY_ABSOLUTE,
	KRX_KEY_KALLSYMS,
};

struct krx_column {
	u32 start;
	u16 row_size;
	u16 relative_fields;	/* the first 32-bit fields of a row count from themselves */
};

/* A table that is sorted by address. Its keys are not among the references. */
struct krx_sorted_table {
	u32 rows;
	u32 key_kind;
	struct krx_column keys;
	struct krx_column moving[2];	/* what the new order applies to */
};

enum { KRX_EXCEPTIONS, KRX_ORC, KRX_MCOUNT, KRX_KALLSYMS, KRX_SORTED_TABLES };

struct krx_plan {
	u32 site_count;
	u32 unit_count;
	u32 reference_bytes;
	u32 range_count;
	struct krx_range ranges[KRX_MOST_RANGES];
	struct krx_sorted_table tables[KRX_SORTED_TABLES];
	u32 kallsyms_base;
	u32 stubs;
	u32 report;
};

/* Filled in for the kernel's log. */
struct krx_boot_report {
	u64 decompress_cycles;
	u64 shuffle_cycles;
	u32 units;
	u32 stubs;
	u32 seed_is_strong;
};

/* The offset that a row is about. @text is the low half of the address of _text. */
static inline s32 krx_row_key(const u8 *image, u32 text, const struct krx_plan *plan,
			      const struct krx_sorted_table *table, u32 row)
{
	u32 place = table->keys.start + row * table->keys.row_size;
	s32 key = *(const s32 *)(image + place);

	if (table->key_kind == KRX_KEY_RELATIVE)
		return place + key;
	/* sorttable has zeroed the rows of overridden weak functions, which come first. */
	if (table->key_kind == KRX_KEY_ABSOLUTE)
		return *(const s32 *)(image + place + sizeof(s32)) ? key - text : 0;
	/* The others are per-CPU variables, and come first. */
	return key < 0 ? plan->kallsyms_base - 1 - key : 0;
}

#endif /* _ASM_X86_KRX_PLAN_H */
