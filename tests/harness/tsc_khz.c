// SPDX-License-Identifier: GPL-2.0-only
/* Prints the rate of the host's time-stamp counter, which an emulated guest sees too. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

struct sample {
	double ticks, milliseconds;
};

/* Of several tries, the quickest is the one that nothing interrupted. */
static struct sample take_sample(void)
{
	unsigned long quickest = -1UL;
	struct sample best = { 0 };

	for (int i = 0; i < 100; i++) {
		unsigned long before = __rdtsc(), took;
		struct timespec now;

		clock_gettime(CLOCK_MONOTONIC, &now);
		took = __rdtsc() - before;
		if (took < quickest) {
			quickest = took;
			best.ticks = (double)before;
			best.milliseconds = (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
		}
	}
	return best;
}

int main(void)
{
	struct sample start = take_sample(), end;

	usleep(20000);
	end = take_sample();
	printf("%.0f\n", (end.ticks - start.ticks) / (end.milliseconds - start.milliseconds));
	return 0;
}
