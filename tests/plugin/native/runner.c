// SPDX-License-Identifier: GPL-2.0-only
/* Runs each case on data and on code, and prints what became of it. */
#include <stdio.h>

#include "cases.h"

extern const struct test_case first_case[] __asm__("__start_cases");
extern const struct test_case end_of_cases[] __asm__("__stop_cases");

static const struct test_case *current;
static char *region;
static long result;

static void run_current(void)
{
	result = current->run(region + REGION_SIZE / 2 - current->bias, 3);
}

static void report(char *start)
{
	region = start;
	fill_regions();
	switch (attempt(run_current)) {
	case RETURNED:
		printf(" %ld", result);
		break;
	case TRAPPED:
		printf(" trap");
		break;
	case FAULTED:
		printf(" fault");
		break;
	}
}

int main(void)
{
	for (current = first_case; current < end_of_cases; current++) {
		printf("%s", current->name);
		report(DATA_REGION);
		report(CODE_REGION);
		printf("\n");
	}
	return 0;
}
