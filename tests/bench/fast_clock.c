// SPDX-License-Identifier: GPL-2.0-only
/*
 * Preloaded into LMBench, it makes gettimeofday() run CLOCK_SPEEDUP times as
 * fast. Some of its programs insist on intervals of two seconds whatever ENOUGH
 * says, and in a guest that is two billion instructions to emulate.
 */
#include <err.h>
#include <stdlib.h>
#include <sys/time.h>
#include <time.h>

static long speedup, origin_ns;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000L + now.tv_nsec;
}

__attribute__((constructor)) static void start(void)
{
	const char *text = getenv("CLOCK_SPEEDUP");

	speedup = text ? strtol(text, NULL, 10) : 0;
	if (speedup < 1)
		errx(1, "set CLOCK_SPEEDUP to a positive number");
	origin_ns = now_ns();
	/* Loading this library is no part of the programs that lat_proc starts. */
	unsetenv("LD_PRELOAD");
}

int gettimeofday(struct timeval *restrict time, void *restrict zone)
{
	long microseconds = (now_ns() - origin_ns) * speedup / 1000;

	(void)zone;
	time->tv_sec = microseconds / 1000000;
	time->tv_usec = microseconds % 1000000;
	return 0;
}
