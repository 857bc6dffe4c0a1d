/* SPDX-License-Identifier: GPL-2.0-only */
/* Between the runner, which has no protection, and the workloads, which have the variant's. */
#ifndef WORKLOADS_H
#define WORKLOADS_H

#include <stddef.h>

/* Each takes a few milliseconds, does the same work every time, and returns a checksum of it. */
unsigned long run_zstd_compress(void);
unsigned long run_zstd_decompress(void);
unsigned long run_rbtree(void);
unsigned long run_sort(void);
unsigned long run_sqlite(void);

extern unsigned char corpus[];
extern size_t corpus_size;

void fail(const char *what, const char *why) __attribute__((noreturn));

static inline unsigned long mix(unsigned long checksum, unsigned long value)
{
	return (checksum ^ value) * 0x100000001b3 + 1;
}

static inline unsigned int next_random(unsigned long *state)
{
	*state = *state * 6364136223846793005 + 1442695040888963407;
	return *state >> 33;
}

#endif
