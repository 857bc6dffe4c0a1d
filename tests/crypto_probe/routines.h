/* SPDX-License-Identifier: GPL-2.0-only */
/* The assembly routines, which the kernel declares in no header. */
#ifndef KRX_CRYPTO_PROBE_ROUTINES_H
#define KRX_CRYPTO_PROBE_ROUTINES_H

#include <crypto/aes.h>
#include <crypto/sha2.h>

void aesni_set_key(struct crypto_aes_ctx *key, const u8 *secret, unsigned int length);
void aesni_ecb_enc(const struct crypto_aes_ctx *key, u8 *out, const u8 *in, unsigned long length);
void aesni_ecb_dec(const struct crypto_aes_ctx *key, u8 *out, const u8 *in, unsigned long length);
void aes_gcm_enc_update_aesni(const void *key, const u32 *counter, u8 *hash, const u8 *in, u8 *out,
			      int length);
void chacha_block_xor_ssse3(u32 *state, u8 *out, const u8 *in, unsigned long length, int rounds);
void chacha_4block_xor_ssse3(u32 *state, u8 *out, const u8 *in, unsigned long length, int rounds);
unsigned int crc_pcl(const u8 *in, unsigned long length, unsigned int crc);
void sha256_transform_rorx(struct sha256_state *state, const u8 *in, unsigned long blocks);

#endif
