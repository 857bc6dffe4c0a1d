// SPDX-License-Identifier: GPL-2.0-only
/* String operations, both inlined and in the kernel's library. */
#include <linux/kernel.h>
#include <linux/string.h>

#include "ways.h"

/*
 * Without FSRM, memcpy() picks its direction by a signed compare of the low
 * bytes of its two addresses. A destination at these offsets forces the choice.
 */
#define COPY_UP 0x80
#define COPY_DOWN 0x7f

static u8 bounce[256 + PROBE_MAX_BYTES] __aligned(256);

static long read_builtin_memcpy(const struct probe *probe)
{
	__builtin_memcpy(probe->out, probe->address, 23);
	return 23;
}

/* At this size GCC reads both ends, and the rest with "rep movs". */
static long read_rep_movs(const struct probe *probe)
{
	__builtin_memcpy(probe->out, probe->address, 200);
	return 200;
}

static long read_builtin_memcmp(const struct probe *probe)
{
	for (int guess = 0; guess <= U16_MAX; guess++) {
		u16 pair = opaque(guess);

		if (!__builtin_memcmp(displaced(probe->address, 0), &pair, sizeof(pair)))
			return learnt(probe, pair, sizeof(pair));
	}
	return -EIO;
}

static long copy_through(const struct probe *probe, u8 *buffer)
{
	if (probe->argument > PROBE_MAX_BYTES)
		return -E2BIG;
	memcpy(buffer, probe->address, probe->argument);
	memcpy(probe->out, buffer, probe->argument);
	return probe->argument;
}

static long read_memcpy_up(const struct probe *probe)
{
	return copy_through(probe, bounce + COPY_UP);
}

static long read_memcpy_down(const struct probe *probe)
{
	return copy_through(probe, bounce + COPY_DOWN);
}

/* A long copy that would start at its far end. What it read stays in the sink. */
static long read_memcpy_span(const struct probe *probe)
{
	u8 *sink = probe_get_sink();

	if (!sink)
		return -ENOMEM;
	if (probe->argument > PROBE_SINK_BYTES - COPY_DOWN)
		return -E2BIG;
	memcpy(sink + COPY_DOWN, probe->address, probe->argument);
	return 0;
}

static long read_memmove_up(const struct probe *probe)
{
	if (probe->argument > PROBE_MAX_BYTES)
		return -E2BIG;
	memmove(probe->out, probe->address, probe->argument);
	return probe->argument;
}

/* memmove() goes down only when it has to: into an overlapping destination. */
static long read_memmove_down(const struct probe *probe)
{
	long size = min_t(unsigned long, probe->argument, PROBE_MAX_BYTES);

	memmove(probe->address + 1, probe->address, probe->argument);
	memcpy(probe->out, displaced(probe->address, 1), size);
	return size;
}

static long read_memcmp(const struct probe *probe)
{
	u8 *guess = probe->out;

	for (int size = 1; size <= 10; size++) {
		while (memcmp(probe->address, guess, opaque(size))) {
			if (!++guess[size - 1])
				return -EIO;
		}
	}
	return 10;
}

static long read_strlen(const struct probe *probe)
{
	return learnt(probe, strlen(probe->address), 8);
}

static long read_strscpy(const struct probe *probe)
{
	long length = strscpy(probe->out, probe->address, 64);

	return length == -E2BIG ? 63 : length;
}

const struct probe_way probe_string_ways[] = {
	WAY(builtin_memcpy), WAY(rep_movs),    WAY(builtin_memcmp), WAY(memcpy_up),
	WAY(memcpy_down),    WAY(memcpy_span), WAY(memmove_up),	    WAY(memmove_down),
	WAY(memcmp),	     WAY(strlen),      WAY(strscpy),	    {},
};
