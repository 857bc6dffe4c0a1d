/* SPDX-License-Identifier: GPL-2.0-only */
/* A process laid out like the kernel: data, the limit, a guard, and then "code". */
#ifndef LAYOUT_H
#define LAYOUT_H

#include <stdbool.h>

#define MIB (1L << 20)
#define REGION_SIZE MIB

extern char _krx_edata[];

/* Both regions are readable and writable, so only a check can stop a read. */
#define DATA_REGION (_krx_edata - REGION_SIZE)
#define CODE_REGION (_krx_edata + 2 * MIB)
#define GS_BASE (16 * MIB)

enum outcome {
	RETURNED,
	TRAPPED,
	FAULTED,
};

/* Gives both regions the same contents. */
void fill_regions(void);
enum outcome attempt(void (*action)(void));

/* Calls that the compiler cannot see through. */
long identity(long value);
void *launder(void *pointer);

#endif
