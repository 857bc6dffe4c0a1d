// SPDX-License-Identifier: GPL-2.0-only
/* Compresses the corpus and expands it again, in the pieces and at the level that Btrfs uses. */
#include <linux/zstd.h>
#include <string.h>

#include "workloads.h"

#define LEVEL 3
#define PIECE (128UL << 10)
#define PIECES 6

static unsigned long workspace[1 << 18];
static unsigned char expanded[PIECE];
static struct {
	size_t size;
	unsigned char bytes[PIECE];
} frames[PIECES];

static size_t checked(size_t result)
{
	if (zstd_is_error(result))
		fail("zstd", zstd_get_error_name(result));
	return result;
}

/* A word from each cache line, so that the sum is a small part of the time. */
static unsigned long mix_sample(unsigned long checksum, const unsigned char *bytes, size_t size)
{
	for (size_t at = 0; at + sizeof(long) <= size; at += 64) {
		unsigned long word;

		memcpy(&word, bytes + at, sizeof(word));
		checksum = mix(checksum, word);
	}
	return mix(checksum, size);
}

unsigned long run_zstd_compress(void)
{
	zstd_parameters parameters = zstd_get_params(LEVEL, PIECE);
	zstd_cctx *context = zstd_init_cctx(workspace, sizeof(workspace));
	unsigned long checksum = 0;

	if (corpus_size < PIECES * PIECE)
		fail("zstd", "the corpus is too short");
	for (int i = 0; i < PIECES; i++) {
		frames[i].size = checked(zstd_compress_cctx(
			context, frames[i].bytes, PIECE, corpus + i * PIECE, PIECE, &parameters));
		checksum = mix_sample(checksum, frames[i].bytes, frames[i].size);
	}
	return checksum;
}

unsigned long run_zstd_decompress(void)
{
	unsigned long checksum = 0;
	zstd_dctx *context;

	if (!frames[0].size)
		run_zstd_compress();
	context = zstd_init_dctx(workspace, sizeof(workspace));
	for (int i = 0; i < PIECES; i++) {
		size_t size = checked(zstd_decompress_dctx(context, expanded, PIECE,
							   frames[i].bytes, frames[i].size));

		if (size != PIECE || memcmp(expanded, corpus + i * PIECE, PIECE) != 0)
			fail("zstd", "a piece did not come back as it was");
		checksum = mix_sample(checksum, expanded, size);
	}
	return checksum;
}
