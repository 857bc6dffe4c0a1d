// SPDX-License-Identifier: GPL-2.0-only
/* Sorts random numbers, with an indirect call for each comparison. */
#include <linux/sort.h>

#include "workloads.h"

#define NUMBERS 16384

static unsigned long numbers[NUMBERS];

static int compare(const void *a, const void *b)
{
	unsigned long left = *(const unsigned long *)a, right = *(const unsigned long *)b;

	return (left > right) - (left < right);
}

unsigned long run_sort(void)
{
	unsigned long state = 1, checksum = 0;

	for (int i = 0; i < NUMBERS; i++)
		numbers[i] = next_random(&state);
	sort(numbers, NUMBERS, sizeof(numbers[0]), compare, NULL);
	for (int i = 0; i < NUMBERS; i++)
		checksum = mix(checksum, numbers[i]);
	return checksum;
}
