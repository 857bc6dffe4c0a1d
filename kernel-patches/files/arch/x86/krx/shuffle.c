// SPDX-License-Identifier: GPL-2.0-only
/* The shuffler. The decompressor includes this file, so it calls nothing but ChaCha. */

#include <linux/minmax.h>

#include <asm/krx_shuffle.h>

#define INT3S		0xccccccccccccccccUL
#define JMP		0xe9
#define JMP_SIZE	5
#define ENDBR_SIZE	4

void krx_random_absorb(struct krx_random *random, const void *bytes, size_t size)
{
	u8 *key = (u8 *)&random->state[4];
	const u8 *next = bytes;

	chacha_init_consts(random->state);
	while (size) {
		for (int i = 0; i < CHACHA_KEY_SIZE && size; i++, size--)
			key[i] ^= *next++;
		/* The new key depends on all of the old, so that no input cancels another. */
		chacha20_block(random->state, (u8 *)random->block);
		memcpy(key, random->block, CHACHA_KEY_SIZE);
	}
	random->unused = 0;
}

u64 krx_random_u64(struct krx_random *random)
{
	if (!random->unused) {
		chacha20_block(random->state, (u8 *)random->block);
		random->unused = ARRAY_SIZE(random->block);
	}
	random->unused -= 2;
	return get_unaligned_le64(&random->block[random->unused]);
}

/* From 64 bits, so that the bias is below one in 2^32. */
static u32 random_below(struct krx_random *random, u32 bound)
{
	return ((u128)krx_random_u64(random) * bound) >> 64;
}

static void permute(u32 *order, u32 count, struct krx_random *random)
{
	for (; count > 1; count--) {
		u32 chosen = random_below(random, count);

		swap(order[count - 1], order[chosen]);
	}
}

void krx_place_units(struct krx_unit *units, u32 *order, const struct krx_range *range,
		     struct krx_random *random)
{
	u32 count = range->unit_count;
	u32 spare = range->end - range->start - krx_room_needed(units + range->first_unit, count);
	/* Even a lone function gets a choice of places. */
	u32 next = range->start + 16 * random_below(random, spare / 16 + 1);

	for (u32 i = 0; i < count; i++)
		order[i] = range->first_unit + i;
	permute(order, count, random);

	for (u32 i = 0; i < count; i++) {
		struct krx_unit *unit = &units[order[i]];

		next += (unit->start - next) & ((1U << unit->alignment_log) - 1);
		unit->new_start = next;
		next += krx_footprint(unit);
	}
}

/* Stubs lie among themselves: between bodies, their distances would tell the sizes. */
u32 krx_place_stubs(struct krx_unit *units, u32 *order, u32 count, u32 start,
		    struct krx_random *random)
{
	u32 stubs = 0;

	for (u32 i = 0; i < count; i++)
		if (units[i].needs_stub)
			order[stubs++] = i;
	permute(order, stubs, random);

	for (u32 i = 0; i < stubs; i++)
		units[order[i]].stub = start + i * KRX_STUB_SIZE;
	return stubs;
}

void krx_move_units(u8 *code, const u8 *old_code, const struct krx_unit *units,
		    const struct krx_range *range)
{
	units += range->first_unit;
	memset64((u64 *)(code + range->start), INT3S, (range->end - range->start) / sizeof(u64));
	for (u32 i = 0; i < range->unit_count; i++)
		memcpy(code + units[i].new_start, old_code + (units[i].start - units->start),
		       units[i].size);
}

static void write_stub(u8 *stub, const u8 *function, bool is_sealed)
{
	put_unaligned(INT3S, (u64 *)stub + 1);
	if (!is_sealed && krx_is_endbr(function)) {
		put_unaligned_le32(get_unaligned_le32(function), stub);
		stub += ENDBR_SIZE;
		function += ENDBR_SIZE;
	}
	stub[0] = JMP;
	put_unaligned_le32(function - (stub + JMP_SIZE), stub + 1);
	put_unaligned_le32(KRX_STUB_MARK, stub + JMP_SIZE);
}

void krx_write_stubs(u8 *code, const struct krx_unit *units, u32 count)
{
	for (const struct krx_unit *unit = units; unit < units + count; unit++)
		if (unit->needs_stub)
			write_stub(code + unit->stub, code + unit->new_start + unit->entry,
				   unit->is_sealed);
}
