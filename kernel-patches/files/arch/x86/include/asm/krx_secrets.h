/* SPDX-License-Identifier: GPL-2.0-only */
/* The functions' secrets, as the decompressor and the module loader draw them. */
#ifndef _ASM_X86_KRX_SECRETS_H
#define _ASM_X86_KRX_SECRETS_H

#include <linux/bitops.h>
#include <linux/siphash.h>
#include <linux/types.h>

#include <asm/krx_returns.h>
#include <asm/krx_shuffle.h>
#include <asm/orc_types.h>

/* Wipe it after use. */
struct krx_secrets {
	siphash_key_t key;
	/* A function's sites and rows mostly come together. */
	u32 last_number;
	u32 last_secret;
};

static inline void krx_draw_secrets(struct krx_secrets *secrets, struct krx_random *random)
{
	secrets->key.key[0] = krx_random_u64(random);
	secrets->key.key[1] = krx_random_u64(random);
	secrets->last_number = 0;
}

/* siphash_1u32(), whose file the decompressor cannot build. */
static inline u64 krx_siphash(u32 number, const siphash_key_t *key)
{
	u64 v0 = SIPHASH_CONST_0 ^ key->key[0], v1 = SIPHASH_CONST_1 ^ key->key[1];
	u64 v2 = SIPHASH_CONST_2 ^ key->key[0], v3 = SIPHASH_CONST_3 ^ key->key[1];
	u64 block = (u64)sizeof(number) << 56 | number;

	v3 ^= block;
	for (int round = 0; round < 2; round++)
		SIPHASH_PERMUTATION(v0, v1, v2, v3);
	v0 ^= block;
	v2 ^= 0xff;
	for (int round = 0; round < 4; round++)
		SIPHASH_PERMUTATION(v0, v1, v2, v3);
	return v0 ^ v1 ^ v2 ^ v3;
}

static inline u32 krx_secret(struct krx_secrets *secrets, u32 number)
{
	if (number != secrets->last_number) {
		secrets->last_number = number;
		secrets->last_secret = krx_siphash(number, &secrets->key) | KRX_SECRET_MARK;
	}
	return secrets->last_secret;
}

/* objtool has left each function's number there. */
static inline void krx_fill_unwind_rows(struct orc_entry *rows, size_t count,
					struct krx_secrets *secrets)
{
	for (struct orc_entry *row = rows; row < rows + count; row++)
		if (row->krx_secret)
			row->krx_secret = krx_secret(secrets, row->krx_secret);
}

#endif /* _ASM_X86_KRX_SECRETS_H */
