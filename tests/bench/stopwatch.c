// SPDX-License-Identifier: GPL-2.0-only
/*
 * Runs a command and prints how long it took and, where /proc tells, how much
 * of that the first CPU was idle. QEMU's -icount advances the clock over idle
 * time, so only the rest is instructions. Without a command it times loops of
 * known length, to show that a nanosecond is one instruction.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LOOP_INSTRUCTIONS 200000L
/* Enough that one run of periodic work does not pass for a busy kernel. */
#define LOOPS 1000

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* /proc/stat has this too, but in steps of ten million. Negative if unknown. */
static long idle_ns(void)
{
	FILE *timers = fopen("/proc/timer_list", "r");
	char line[256];
	long idle = -1;

	if (!timers)
		return -1;
	while (idle < 0 && fgets(line, sizeof(line), timers)) {
		const char *colon = strchr(line, ':');

		if (colon && strstr(line, ".idle_sleeptime"))
			idle = strtol(colon + 1, NULL, 10);
	}
	fclose(timers);
	return idle;
}

/* The loops are short, so that most of them meet no timer interrupt. */
static int calibrate(void)
{
	long elapsed[LOOPS];

	for (int i = 0; i < LOOPS; i++) {
		long turns = LOOP_INSTRUCTIONS / 2, start = now_ns();

		asm volatile("1: dec %0; jnz 1b" : "+r"(turns));
		elapsed[i] = now_ns() - start;
	}
	for (int i = 0; i < LOOPS; i++)
		printf("%f\n", (double)elapsed[i] / LOOP_INSTRUCTIONS);
	return 0;
}

int main(int argc, char **argv)
{
	long idle_before, start, elapsed;
	int status;
	pid_t child;

	if (argc < 2)
		return calibrate();

	idle_before = idle_ns();
	start = now_ns();
	child = fork();
	if (child == 0) {
		execvp(argv[1], argv + 1);
		err(127, "%s", argv[1]);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(1, "%s", argv[1]);
	elapsed = now_ns() - start;

	printf("\nstopwatch: elapsed %ld\n", elapsed);
	if (idle_before >= 0)
		printf("stopwatch: idle %ld\n", idle_ns() - idle_before);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
