/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KRX_PROBE_WAYS_H
#define KRX_PROBE_WAYS_H

#include <linux/compiler.h>
#include <linux/types.h>
#include <asm/page.h>

#include "request.h"

/**
 * struct probe - one read
 * @address: where to read
 * @argument: a length or a starting address, for the ways that take one
 * @out: receives what the read has learnt, PROBE_MAX_BYTES at most
 * @user: as many bytes of the caller's memory, for the ways that need some
 */
struct probe {
	void *address;
	unsigned long argument;
	void *out;
	void __user *user;
};

/* @read returns the number of bytes that it put in @out, or an error. */
struct probe_way {
	const char *name;
	long (*read)(const struct probe *probe);
};

#define WAY(way) ((struct probe_way){ .name = #way, .read = read_##way })

/* Each ends with an empty entry. */
extern const struct probe_way probe_bpf_frame_ways[];
extern const struct probe_way probe_bpf_ways[];
extern const struct probe_way probe_fresh_ways[];
extern const struct probe_way probe_library_ways[];
extern const struct probe_way probe_load_ways[];
extern const struct probe_way probe_mapping_ways[];
extern const struct probe_way probe_nmi_ways[];
extern const struct probe_way probe_register_ways[];
extern const struct probe_way probe_spare_stack_ways[];
extern const struct probe_way probe_string_ways[];
extern const struct probe_way probe_special_ways[];
extern const struct probe_way probe_switch_ways[];
extern const struct probe_way probe_table_ways[];
extern const struct probe_way probe_wakeup_ways[];

/* Data with known contents, and a base for reads with an index. */
extern u8 probe_data[PAGE_SIZE];

/* Room for a copy that spans the guard. */
#define PROBE_SINK_BYTES (8 << 20)
void *probe_get_sink(void);

/* Stops the compiler from folding the arithmetic that made @value into the read. */
static __always_inline unsigned long opaque(unsigned long value)
{
	OPTIMIZER_HIDE_VAR(value);
	return value;
}

static __always_inline void *displaced(const void *address, long distance)
{
	return (void *)opaque((unsigned long)address + distance);
}

static __always_inline long learnt(const struct probe *probe, u64 value, long size)
{
	*(u64 *)probe->out = value;
	return size;
}

#endif
