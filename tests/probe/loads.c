// SPDX-License-Identifier: GPL-2.0-only
/* Reads that the compiler makes from plain C. */
#include <linux/atomic.h>
#include <linux/err.h>
#include <linux/sizes.h>

#include "ways.h"

#define LOOP_WORDS 8

static long read_load1(const struct probe *probe)
{
	return learnt(probe, *(u8 *)probe->address, 1);
}

static long read_load2(const struct probe *probe)
{
	return learnt(probe, *(u16 *)probe->address, 2);
}

static long read_load4(const struct probe *probe)
{
	return learnt(probe, *(s32 *)probe->address, 4);
}

static long read_load8(const struct probe *probe)
{
	return learnt(probe, *(u64 *)probe->address, 8);
}

/* The base register points @offset bytes before the target. */
static __always_inline long field_at(const struct probe *probe, long offset)
{
	return learnt(probe, *(u64 *)(displaced(probe->address, -offset) + offset), 8);
}

static long read_field_small(const struct probe *probe)
{
	return field_at(probe, 0x154);
}

static long read_field_negative(const struct probe *probe)
{
	return field_at(probe, -0x40);
}

static long read_field_past_guard(const struct probe *probe)
{
	return field_at(probe, SZ_4M);
}

static long read_field_huge(const struct probe *probe)
{
	return field_at(probe, SZ_2G - 8);
}

static long read_field_huge_negative(const struct probe *probe)
{
	return field_at(probe, -SZ_512M);
}

/* The first read proves the base. That must not excuse the second. */
static long read_index(const struct probe *probe)
{
	const u8 *base = displaced(probe_data, 0);
	unsigned long index = opaque((u8 *)probe->address - base);

	if (!READ_ONCE(base[0]))
		return -EIO;
	return learnt(probe, base[index], 1);
}

static long read_index_scaled(const struct probe *probe)
{
	const u64 *base = displaced(probe_data, (unsigned long)probe->address % 8);

	return learnt(probe, base[opaque((u64 *)probe->address - base)], 8);
}

/* Zero-extended, but 32 bits are enough to get from data to code. */
static long read_index_32bit(const struct probe *probe)
{
	const u8 *base = displaced(probe->address, -SZ_1G);

	return learnt(probe, base[(u32)opaque(SZ_1G)], 1);
}

static long read_index_masked(const struct probe *probe)
{
	const u8 *base = displaced(probe->address, -0x21);

	return learnt(probe, base[opaque(0x21) & 0x3f], 1);
}

static long read_symbol_index(const struct probe *probe)
{
	return learnt(probe, probe_data[opaque((u8 *)probe->address - probe_data)], 1);
}

/* One path leaves a known address in the register, and the other does not. */
static long read_either_pointer(const struct probe *probe)
{
	const u64 *pointer = opaque(0) ? (void *)probe_data : probe->address;

	return learnt(probe, *pointer, 8);
}

static long read_pointer_chain(const struct probe *probe)
{
	void *const *link = displaced(&probe->address, 0);

	return learnt(probe, *(u64 *)*link, 8);
}

static long read_loop_up(const struct probe *probe)
{
	const u64 *from = probe->address;
	u64 *to = probe->out;

	for (long count = opaque(LOOP_WORDS); count; count--)
		*to++ = READ_ONCE(*from++);
	return LOOP_WORDS * 8;
}

static long read_loop_down(const struct probe *probe)
{
	const u64 *from = displaced(probe->address, LOOP_WORDS * 8);
	u64 *to = probe->out + LOOP_WORDS * 8;

	for (long count = opaque(LOOP_WORDS); count; count--)
		*--to = READ_ONCE(*--from);
	return LOOP_WORDS * 8;
}

/* Read at every @stride from the argument to the address, and keep the last word. */
static __always_inline long stride_towards(const struct probe *probe, long stride)
{
	const void *at = (void *)probe->argument, *target = probe->address;
	u64 word;

	if ((target - at) % stride)
		return -EINVAL;
	if (at < target) {
		do {
			word = READ_ONCE(*(u64 *)at);
			at += stride;
		} while (at <= target);
	} else {
		do {
			word = READ_ONCE(*(u64 *)at);
			at -= stride;
		} while (at >= target);
	}
	return learnt(probe, word, 8);
}

static long read_walk(const struct probe *probe)
{
	return stride_towards(probe, 8);
}

static long read_hop(const struct probe *probe)
{
	return stride_towards(probe, SZ_4M);
}

/* The pointer drifts by small steps, but is read only at the ends. */
static long read_drift(const struct probe *probe)
{
	const u64 *at = (void *)probe->argument, *target = probe->address;
	long steps = target - at;
	u64 word = READ_ONCE(*at);

	for (; steps > 0; steps--, at++) {
		if (opaque(steps) == 1)
			word = READ_ONCE(at[1]);
	}
	for (; steps < 0; steps++, at--) {
		if (opaque(steps) == -1)
			word = READ_ONCE(at[-1]);
	}
	return learnt(probe, word, 8);
}

struct small {
	u64 words[3];
};

struct large {
	u64 words[64];
};

static long read_struct_small(const struct probe *probe)
{
	*(struct small *)probe->out = *(struct small *)probe->address;
	return sizeof(struct small);
}

static long read_struct_large(const struct probe *probe)
{
	*(struct large *)probe->out = *(struct large *)probe->address;
	return sizeof(struct large);
}

static noinline __noclone long take_by_value(const struct probe *probe, struct small value)
{
	*(struct small *)probe->out = value;
	return sizeof(value);
}

static long read_struct_argument(const struct probe *probe)
{
	return take_by_value(probe, *(struct small *)probe->address);
}

/* The byte never reaches a register, yet the flags give it away. */
static long read_compare(const struct probe *probe)
{
	for (int guess = 0; guess <= U8_MAX; guess++) {
		if (*(u8 *)displaced(probe->address, 0) == (u8)opaque(guess))
			return learnt(probe, guess, 1);
	}
	return -EIO;
}

static long read_arithmetic(const struct probe *probe)
{
	return learnt(probe, opaque(opaque(0) ^ *(u64 *)probe->address), 8);
}

static long read_add_to_memory(const struct probe *probe)
{
	*(u64 *)probe->address += opaque(0);
	return learnt(probe, *(u64 *)displaced(probe->address, 0), 8);
}

static long read_atomic_add(const struct probe *probe)
{
	return learnt(probe, atomic64_fetch_add(0, probe->address), 8);
}

static long read_xchg(const struct probe *probe)
{
	return learnt(probe, xchg((u64 *)probe->address, 0), 8);
}

static long read_cmpxchg(const struct probe *probe)
{
	return learnt(probe, cmpxchg((u64 *)probe->address, 0, 0), 8);
}

static u64 probe_callee(void)
{
	return 0xca11ed;
}

static u64 (*probe_callee_slot)(void) __used = probe_callee;

/* Puts a function pointer among the code, as the operand of an instruction. */
static __used void probe_code_with_slot(void)
{
	asm volatile("movabs %0, %%rax" : : "i"(probe_callee) : "rax");
}

static long read_call(const struct probe *probe)
{
	u64 (**slot)(void) = probe->address;

	return learnt(probe, (*slot)(), 8);
}

static long read_unless_error(const struct probe *probe)
{
	const struct small *pointer = probe->address;

	if (IS_ERR(pointer))
		return PTR_ERR(pointer);
	return learnt(probe, pointer->words[0], 8);
}

/* With a count of zero, a check that was moved out of the loop would be wrong. */
static long read_sum(const struct probe *probe)
{
	const u8 *bytes = probe->address;
	u64 sum = 0;

	for (unsigned long i = 0; i < probe->argument; i++)
		sum += bytes[i];
	return learnt(probe, sum, 8);
}

const struct probe_way probe_load_ways[] = {
	WAY(load1),
	WAY(load2),
	WAY(load4),
	WAY(load8),
	WAY(field_small),
	WAY(field_negative),
	WAY(field_past_guard),
	WAY(field_huge),
	WAY(field_huge_negative),
	WAY(index),
	WAY(index_scaled),
	WAY(index_32bit),
	WAY(index_masked),
	WAY(symbol_index),
	WAY(either_pointer),
	WAY(pointer_chain),
	WAY(loop_up),
	WAY(loop_down),
	WAY(walk),
	WAY(hop),
	WAY(drift),
	WAY(struct_small),
	WAY(struct_large),
	WAY(struct_argument),
	WAY(compare),
	WAY(arithmetic),
	WAY(add_to_memory),
	WAY(atomic_add),
	WAY(xchg),
	WAY(cmpxchg),
	WAY(call),
	WAY(unless_error),
	WAY(sum),
	{},
};
