// SPDX-License-Identifier: GPL-2.0-only
/* Runs each random function along many paths, with some of its pointers aimed at code. */
#include <stdio.h>

#include "cases.h"

typedef long flow(char *a, char *b, char *c, char *d, long path);

extern flow *const flows[];

static flow *current;
static long aimed_at_code, path, result;

static char *pointer(int number)
{
	return (aimed_at_code >> number & 1 ? CODE_REGION : DATA_REGION) + REGION_SIZE / 2;
}

static void run_current(void)
{
	result = current(pointer(0), pointer(1), pointer(2), pointer(3), path);
}

int main(void)
{
	fill_regions();
	for (int i = 0; flows[i]; i++) {
		current = flows[i];
		for (long run = 0; run < 64; run++) {
			aimed_at_code = 1 << run % 5;
			path = run * 157 % 256;
			switch (attempt(run_current)) {
			case RETURNED:
				printf("flow%d run%ld %ld\n", i, run, result);
				break;
			case TRAPPED:
				printf("flow%d run%ld trap\n", i, run);
				break;
			case FAULTED:
				printf("flow%d run%ld fault\n", i, run);
				break;
			}
		}
	}
	return 0;
}
