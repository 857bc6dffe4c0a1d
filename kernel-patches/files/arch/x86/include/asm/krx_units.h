/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Units: pieces of code that can move, since every reference into one or out of
 * one has a relocation. A unit is usually a function, but nothing here says so.
 *
 * The build's host tool includes this too, so it includes nothing itself.
 */
#ifndef _ASM_X86_KRX_UNITS_H
#define _ASM_X86_KRX_UNITS_H

#define KRX_UNITS_SECTION	".krx.units"
#define KRX_UNITS_VERSION	1
#define KRX_NO_ENTRY		0xffff
#define KRX_STUB_SIZE		16

/* A row of KRX_UNITS_SECTION, from the plugin or from KRX_UNIT(). */
struct krx_unit_row {
	s32 start;		/* relative to this field */
	u32 size;
	u16 entry;		/* where a function starts in the unit */
	u8 alignment_log;
	u8 version;
};

/* Offsets count from the start of the image, or of a module's section. */
struct krx_unit {
	u32 start;
	u32 size;
	u32 new_start;
	u32 stub;
	u16 entry;
	u8 alignment_log;
	u8 needs_stub : 1;
	u8 is_sealed : 1;	/* objtool found no indirect branch to its entry */
};

/* Adjacent units that are shuffled among themselves, and the room that they have. */
struct krx_range {
	u32 first_unit;
	u32 unit_count;
	u32 start;
	u32 end;
};

/* Whether @unit can follow @previous_end in code that ends at @end. */
static inline bool krx_unit_fits(const struct krx_unit *unit, u32 previous_end, u32 end,
				 u32 most_alignment_log)
{
	return unit->start >= previous_end && unit->start < end &&
	       unit->size && unit->size <= end - unit->start &&
	       unit->alignment_log <= most_alignment_log &&
	       (unit->entry == KRX_NO_ENTRY || unit->entry + sizeof(u32) <= unit->size);
}

/*
 * What lies between the listed units is assembly, and moves in one piece. The
 * link has dropped its alignment, so it keeps every one that it could have had.
 */
static inline struct krx_unit krx_gap(u32 start, u32 end, u32 most_alignment_log)
{
	u32 log = most_alignment_log;

	/* Most gaps are only the INT3 that the plugin puts in front of a file's units. */
	while (log > 4 && (end - start <= 16 || (end - 1) >> log << log < start))
		log--;

	return (struct krx_unit){
		.start = start, .size = end - start, .entry = KRX_NO_ENTRY, .alignment_log = log,
	};
}

/* The unit that holds @offset, among @count adjacent ones. The last holds its own end. */
static inline struct krx_unit *krx_find_unit(struct krx_unit *units, u32 count, s64 offset)
{
	if (offset < units->start || offset > units[count - 1].start + units[count - 1].size)
		return NULL;

	while (count > 1) {
		u32 half = count / 2;

		if (units[half].start <= offset)
			units += half;
		count -= half;
	}
	return units;
}

/* With the padding that a section's last unit lacks. */
static inline u32 krx_footprint(const struct krx_unit *unit)
{
	u32 mask = (unit->alignment_log < 4 ? 1U << unit->alignment_log : 16) - 1;

	return (unit->size + mask) & ~mask;
}

/* The most that these units can take in any order, with the padding between them. */
static inline u64 krx_room_needed(const struct krx_unit *units, u32 count)
{
	u32 granule = 16;
	u64 room = 0;

	for (u32 i = 0; i < count; i++)
		granule |= units[i].start | krx_footprint(&units[i]);
	granule &= -granule;

	for (u32 i = 0; i < count; i++) {
		u32 alignment = 1U << units[i].alignment_log;

		room += krx_footprint(&units[i]) + (alignment > granule ? alignment - granule : 0);
	}
	return room;
}

/* What a relocation means by an address. */
enum krx_reference {
	KRX_PLACE,	/* the instruction there, to branch to or to patch */
	KRX_POINTER,	/* a function's identity, if one starts there */
	KRX_SEAL,	/* an ENDBR that nothing needs */
};

static inline enum krx_reference krx_reference_in_data(const char *section)
{
	static const char * const tables_of_places[] = {
		".altinstructions", ".call_sites", ".krx.checks", ".krx.tables",
		".orc_unwind_ip", ".retpoline_sites", ".return_sites", ".smp_locks",
		".static_call_sites", "__bug_table", "__ex_table", "__jump_table", "__mcount_loc",
		"__patchable_function_entries",
	};

	for (u32 i = 0; i < ARRAY_SIZE(tables_of_places); i++)
		if (!strcmp(section, tables_of_places[i]))
			return KRX_PLACE;
	return strcmp(section, ".ibt_endbr_seal") ? KRX_POINTER : KRX_SEAL;
}

/* No opcode of a branch looks like the ModRM byte of a %rip-relative operand. */
static inline enum krx_reference krx_reference_in_code(bool is_relative, u8 byte_before)
{
	return is_relative && (byte_before & 0xc7) != 0x05 ? KRX_PLACE : KRX_POINTER;
}

/* Notes a reference to @offset in @unit, and returns whether it goes to the stub. */
static inline bool krx_note_reference(struct krx_unit *unit, s64 offset, enum krx_reference kind)
{
	if (unit->entry == KRX_NO_ENTRY || offset != unit->start + unit->entry)
		return false;

	unit->is_sealed |= kind == KRX_SEAL;
	unit->needs_stub |= kind == KRX_POINTER;
	return kind == KRX_POINTER;
}

/* What the shuffle adds to a reference to @unit. */
static inline s32 krx_shift(const struct krx_unit *unit, bool to_stub)
{
	return to_stub ? unit->stub - (unit->start + unit->entry) : unit->new_start - unit->start;
}

#endif /* _ASM_X86_KRX_UNITS_H */
