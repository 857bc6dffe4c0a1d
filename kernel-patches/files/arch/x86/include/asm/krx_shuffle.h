/* SPDX-License-Identifier: GPL-2.0-only */
/* The shuffler, which the decompressor and the module loader share. */
#ifndef _ASM_X86_KRX_SHUFFLE_H
#define _ASM_X86_KRX_SHUFFLE_H

#include <crypto/chacha.h>
#include <linux/array_size.h>
#include <linux/string.h>
#include <linux/types.h>

#include <asm/krx_units.h>

/*
 * A stub is a JMP, then this mark, then INT3s. Where the function needs an
 * ENDBR, the stub starts with it and the JMP skips the function's own.
 */
#define KRX_STUB_MARK		0xd2b90fcc	/* int3; ud1 %edx, %edx */
/* Inverted, so that no instruction that compares with it contains an ENDBR. */
#define KRX_INVERTED_ENDBR	0x05e1f00c

static inline bool krx_is_endbr(const u8 *code)
{
	u32 inverted = ~get_unaligned_le32(code);

	OPTIMIZER_HIDE_VAR(inverted);
	return inverted == KRX_INVERTED_ENDBR;
}

/* ChaCha20. Start with zeros, and wipe it after use. */
struct krx_random {
	u32 state[CHACHA_STATE_WORDS];
	u32 block[CHACHA_STATE_WORDS];
	u32 unused;
};

/* Adds to the key. */
void krx_random_absorb(struct krx_random *random, const void *bytes, size_t size);
u64 krx_random_u64(struct krx_random *random);

/*
 * Gives the units of @range new places in it, in which they must have room.
 * Leaves their indices in @order, by new place.
 */
void krx_place_units(struct krx_unit *units, u32 *order, const struct krx_range *range,
		     struct krx_random *random);

/* Places the stubs that are needed from @start on, and counts them. Clobbers @order. */
u32 krx_place_stubs(struct krx_unit *units, u32 *order, u32 count, u32 start,
		    struct krx_random *random);

/* Fills @range in @code with its units and INT3s. @old_code holds the range as it was. */
void krx_move_units(u8 *code, const u8 *old_code, const struct krx_unit *units,
		    const struct krx_range *range);

/* Once the units are in their new places. */
void krx_write_stubs(u8 *code, const struct krx_unit *units, u32 count);

#endif /* _ASM_X86_KRX_SHUFFLE_H */
