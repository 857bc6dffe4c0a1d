// SPDX-License-Identifier: GPL-2.0-only
/*
 * Reads the file `corpus`. Then, for each workload named on a line of its input, it prints
 * "UNIT COST CHECKSUM". Compiled without the plugin.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "workloads.h"

static const struct {
	const char *name;
	unsigned long (*run)(void);
} workloads[] = {
	{ "zstd-compress", run_zstd_compress },
	{ "zstd-decompress", run_zstd_decompress },
	{ "rbtree", run_rbtree },
	{ "sort", run_sort },
	{ "sqlite", run_sqlite },
};

unsigned char corpus[1 << 20];
size_t corpus_size;
unsigned long stack_canary __asm__("__stack_chk_guard") = 0x6b72782d62656e00;

static int cycle_counter;

/* The workloads keep the stack aligned to 8 bytes, and the C library needs 16. */
__attribute__((force_align_arg_pointer)) void fail(const char *what, const char *why)
{
	errx(2, "%s: %s", what, why);
}

/* Negative where the machine or its policy offers none. */
static int open_cycle_counter(void)
{
	struct perf_event_attr event = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(event),
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.pinned = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	return (int)syscall(SYS_perf_event_open, &event, 0, -1, -1, 0);
}

static unsigned long spent(void)
{
	unsigned long cycles;
	struct timespec now;

	if (cycle_counter < 0) {
		clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
		return now.tv_sec * 1000000000UL + now.tv_nsec;
	}
	if (read(cycle_counter, &cycles, sizeof(cycles)) != sizeof(cycles))
		fail("cannot count cycles", "another profiler holds the counters; stop it");
	return cycles;
}

static void measure(const char *name, unsigned long (*run)(void))
{
	/* Another program has just had the caches and the branch predictor. */
	unsigned long expected = run();
	unsigned long start = spent();
	unsigned long checksum = run();
	unsigned long cost = spent() - start;

	if (checksum != expected)
		fail(name, "two runs gave different results");
	printf("%s %lu %lx\n", cycle_counter < 0 ? "ns" : "cycles", cost, checksum);
	fflush(stdout);
}

static void read_corpus(void)
{
	FILE *file = fopen("corpus", "rb");

	if (!file)
		err(2, "corpus");
	corpus_size = fread(corpus, 1, sizeof(corpus), file);
	fclose(file);
}

int main(void)
{
	char name[32];

	read_corpus();
	cycle_counter = open_cycle_counter();
	while (scanf("%31s", name) == 1) {
		size_t i = 0;

		while (strcmp(workloads[i].name, name) != 0)
			if (++i == sizeof(workloads) / sizeof(workloads[0]))
				fail(name, "no such workload");
		measure(name, workloads[i].run);
	}
	return 0;
}
