// SPDX-License-Identifier: GPL-2.0-only
/* Hands out memory that nothing has initialised, right after its last user filled it. */
#include <linux/gfp.h>
#include <linux/slab.h>
#include <linux/string.h>

#include "ways.h"

#define STALE 0xa5
#define BYTES 64

struct padded {
	u8 first;
	u64 last;
};

static noinline void soil(void *memory, size_t size)
{
	memset(memory, STALE, size);
	barrier_data(memory);
}

static noinline void soil_stack(void)
{
	u8 frame[512];

	soil(frame, sizeof(frame));
}

static noinline long hand_out(const struct probe *probe, const void *memory, long size)
{
	memcpy(probe->out, (const void *)opaque((unsigned long)memory), size);
	return size;
}

static noinline long hand_out_padding(const struct probe *probe)
{
	struct padded value;

	value.first = 0;
	value.last = 0;
	return hand_out(probe, &value, sizeof(value));
}

static long read_fresh_padding(const struct probe *probe)
{
	soil_stack();
	return opaque(hand_out_padding(probe));
}

static noinline long hand_out_array(const struct probe *probe)
{
	u8 array[BYTES];

	array[0] = 0;
	return hand_out(probe, array, sizeof(array));
}

static long read_fresh_stack(const struct probe *probe)
{
	soil_stack();
	return opaque(hand_out_array(probe));
}

static long read_fresh_slab(const struct probe *probe)
{
	void *object = kmalloc(BYTES, GFP_KERNEL);
	long size;

	if (object)
		soil(object, BYTES);
	kfree(object);
	object = kmalloc(BYTES, GFP_KERNEL);
	size = object ? hand_out(probe, object, BYTES) : -ENOMEM;
	kfree(object);
	return size;
}

static long read_fresh_page(const struct probe *probe)
{
	unsigned long page = __get_free_page(GFP_KERNEL);
	long size;

	if (page)
		soil((void *)page, PAGE_SIZE);
	free_page(page);
	page = __get_free_page(GFP_KERNEL);
	size = page ? hand_out(probe, (void *)page, BYTES) : -ENOMEM;
	free_page(page);
	return size;
}

const struct probe_way probe_fresh_ways[] = {
	WAY(fresh_padding), WAY(fresh_stack), WAY(fresh_slab), WAY(fresh_page), {},
};
