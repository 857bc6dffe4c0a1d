// SPDX-License-Identifier: GPL-2.0-only
/*
 * FOR TEST GUESTS ONLY. This driver aims the kernel's crypto assembly at any
 * address. Write one to a way's file in debugfs, then read what the way has
 * learnt from the file "learnt". Use it from one process at a time.
 */
#include <crypto/aes.h>
#include <crypto/chacha.h>
#include <crypto/sha256_base.h>
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/raid/xor.h>
#include <linux/unaligned.h>
#include <asm/fpu/api.h>
#include <asm/xor.h>

#include "routines.h"

#define BYTES 1024
#define ROUNDS 20

/* Data with known contents. */
u8 crypto_probe_data[BYTES] __aligned(32);

static u8 out[BYTES] __aligned(32);
static struct debugfs_blob_wrapper learnt = { .data = out };

/* GCM keeps its hash keys behind the AES key. They can stay zero, since no way wants the tag. */
static union {
	struct crypto_aes_ctx aes;
	u8 gcm[1024];
} key __aligned(16);

static const u32 counter[4];
static u32 chacha_state[CHACHA_STATE_WORDS] = { 1, 2, 3, 4 };

/* Each way fills @out and returns the number of bytes. The ciphers undo their own work. */

static size_t read_aes(const u8 *in)
{
	aesni_ecb_enc(&key.aes, out, in, BYTES);
	aesni_ecb_dec(&key.aes, out, out, BYTES);
	return BYTES;
}

static size_t gcm(const u8 *in, size_t size)
{
	u8 hash[AES_BLOCK_SIZE] = {};

	aes_gcm_enc_update_aesni(&key, counter, hash, in, out, size);
	aes_gcm_enc_update_aesni(&key, counter, hash, out, out, size);
	return size;
}

static size_t read_gcm(const u8 *in)
{
	return gcm(in, BYTES);
}

static size_t read_gcm_tail(const u8 *in)
{
	return gcm(in, 13);
}

static size_t read_gcm_nothing(const u8 *in)
{
	return gcm(in, 0);
}

static size_t read_chacha(const u8 *in)
{
	chacha_4block_xor_ssse3(chacha_state, out, in, 256, ROUNDS);
	chacha_4block_xor_ssse3(chacha_state, out, out, 256, ROUNDS);
	return 256;
}

static size_t read_chacha_tail(const u8 *in)
{
	chacha_block_xor_ssse3(chacha_state, out, in, 13, ROUNDS);
	chacha_block_xor_ssse3(chacha_state, out, out, 13, ROUNDS);
	return 13;
}

static size_t read_crc32c(const u8 *in)
{
	put_unaligned_le32(~crc_pcl(in, BYTES, ~0U), out);
	return 4;
}

static size_t read_sha256(const u8 *in)
{
	u8 padding[SHA256_BLOCK_SIZE] = { 0x80 };
	struct sha256_state state;

	put_unaligned_be64(BYTES * 8, &padding[SHA256_BLOCK_SIZE - 8]);
	sha256_init(&state);
	sha256_transform_rorx(&state, in, BYTES / SHA256_BLOCK_SIZE);
	sha256_transform_rorx(&state, padding, 1);
	cpu_to_be32_array((__be32 *)out, state.state, ARRAY_SIZE(state.state));
	return SHA256_DIGEST_SIZE;
}

static size_t xor_copies(const struct xor_block_template *routines, const u8 *in)
{
	static const unsigned long zero[BYTES / sizeof(long)] __aligned(32);
	const unsigned long *source = (const unsigned long *)in;
	unsigned long *sum = memset(out, 0, BYTES);

	/* These routines take the FPU themselves. */
	kernel_fpu_end();
	/* An odd number of copies leaves one. */
	routines->do_2(BYTES, sum, source);
	routines->do_3(BYTES, sum, zero, source);
	routines->do_4(BYTES, sum, zero, source, zero);
	routines->do_5(BYTES, sum, source, zero, zero, source);
	kernel_fpu_begin();
	return BYTES;
}

static size_t read_xor(const u8 *in)
{
	return xor_copies(&xor_block_sse, in);
}

static size_t read_xor_prefetching(const u8 *in)
{
	return xor_copies(&xor_block_sse_pf64, in);
}

static size_t read_xor_avx(const u8 *in)
{
	return xor_copies(&xor_block_avx, in);
}

#define WAY(id) ((struct way){ .name = #id, .read = read_##id })

static struct way {
	const char *name;
	size_t (*read)(const u8 *in);
} ways[] = {
	WAY(aes),	  WAY(gcm),    WAY(gcm_tail), WAY(gcm_nothing), WAY(chacha),
	WAY(chacha_tail), WAY(crc32c), WAY(sha256),   WAY(xor),		WAY(xor_prefetching),
	WAY(xor_avx),
};

static int crypto_probe_aim(void *data, u64 address)
{
	static const u8 secret[AES_KEYSIZE_256] = "any key will do";
	const struct way *way = data;

	kernel_fpu_begin();
	aesni_set_key(&key.aes, secret, sizeof(secret));
	learnt.size = way->read((const u8 *)address);
	kernel_fpu_end();
	return 0;
}
DEFINE_DEBUGFS_ATTRIBUTE(way_operations, NULL, crypto_probe_aim, "%llu\n");

static int __init crypto_probe_init(void)
{
	struct dentry *directory = debugfs_create_dir("krx-crypto", NULL);

	for (int i = 0; i < BYTES; i++)
		crypto_probe_data[i] = 1 + i % 251;
	for (int i = 0; i < ARRAY_SIZE(ways); i++)
		debugfs_create_file_unsafe(ways[i].name, 0200, directory, &ways[i],
					   &way_operations);
	debugfs_create_blob("learnt", 0400, directory, &learnt);
	return PTR_ERR_OR_ZERO(directory);
}
module_init(crypto_probe_init);

MODULE_DESCRIPTION("Aims crypto routines at any kernel address; for kR^X test guests only");
MODULE_LICENSE("GPL");
