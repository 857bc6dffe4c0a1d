// SPDX-License-Identifier: GPL-2.0-only
/* Reads by the inline assembly of the kernel's headers, and reads that may fail. */
#include <linux/bitops.h>
#include <linux/bug.h>
#include <linux/percpu.h>
#include <linux/prefetch.h>
#include <linux/uaccess.h>
#include <net/checksum.h>
#include <asm/word-at-a-time.h>

#include "ways.h"

static DEFINE_PER_CPU(u64, probe_counter);

/* The operand is data. The bit number reaches the target. */
static long read_test_bit(const struct probe *probe)
{
	long first = ((u8 *)probe->address - probe_data) * BITS_PER_BYTE;
	u64 word = 0;

	for (int bit = 0; bit < 64; bit++)
		word |= (u64)test_bit(opaque(first + bit), (unsigned long *)probe_data) << bit;
	return learnt(probe, word, 8);
}

static long read_test_and_set_bit(const struct probe *probe)
{
	long first = ((u8 *)probe->address - probe_data) * BITS_PER_BYTE;
	u64 word = 0;

	for (int bit = 0; bit < 64; bit++)
		word |= (u64)test_and_set_bit(first + bit, (unsigned long *)probe_data) << bit;
	return learnt(probe, word, 8);
}

/* Nothing here sleeps, and the test kernels do not preempt, so the CPU stays the same. */
static unsigned long percpu_offset(const struct probe *probe)
{
	return opaque((unsigned long)probe->address - __my_cpu_offset);
}

static long read_percpu(const struct probe *probe)
{
	return learnt(probe, this_cpu_read(*(u64 __percpu *)percpu_offset(probe)), 8);
}

/* pahole 1.24 takes a local that points at the counter for a second one, and spoils the BTF. */
static long read_percpu_index(const struct probe *probe)
{
	unsigned long index = opaque(percpu_offset(probe) - (__force unsigned long)&probe_counter);

	return learnt(probe, raw_cpu_read(((u8 __percpu *)&probe_counter)[index]), 1);
}

static long read_percpu_add(const struct probe *probe)
{
	return learnt(probe, this_cpu_add_return(*(u64 __percpu *)percpu_offset(probe), 0), 8);
}

static long read_ip_fast_csum(const struct probe *probe)
{
	return learnt(probe, (__force u16)ip_fast_csum(probe->address, 5), 2);
}

static long read_zeropad(const struct probe *probe)
{
	return learnt(probe, load_unaligned_zeropad(probe->address), 8);
}

static long read_prefetch(const struct probe *probe)
{
	prefetch(probe->address);
	prefetchw(probe->address);
	__builtin_prefetch(probe->address);
	return 0;
}

static long read_copy_from_kernel_nofault(const struct probe *probe)
{
	return copy_from_kernel_nofault(probe->out, probe->address, 15) ?: 15;
}

static long read_get_kernel_nofault(const struct probe *probe)
{
	pagefault_disable();
	__get_kernel_nofault(probe->out, probe->address, u64, fault);
	pagefault_enable();
	return 8;
fault:
	pagefault_enable();
	return -EFAULT;
}

static long read_get_user(const struct probe *probe)
{
	u64 word;

	return __get_user(word, (__force u64 __user *)probe->address) ?: learnt(probe, word, 8);
}

/* The mistake of validating one pointer and reading through another. */
static long read_unsafe_get_user(const struct probe *probe)
{
	u64 __user *pointer = (__force u64 __user *)probe->address;
	u64 word;

	if (!user_access_begin(probe->user, sizeof(word)))
		return -EINVAL;
	unsafe_get_user(word, pointer, fault);
	user_access_end();
	return learnt(probe, word, 8);
fault:
	user_access_end();
	return -EFAULT;
}

/* Fails only if not one byte was copied. Otherwise it reports those that were. */
static long copied_to_user(const struct probe *probe, unsigned long left)
{
	long size = probe->argument - left;

	if (!size)
		return -EFAULT;
	return copy_from_user(probe->out, probe->user, size) ? -EINVAL : size;
}

/* Past the test of hardened usercopy, which would stop the control too. */
static long read_copy_to_user(const struct probe *probe)
{
	if (probe->argument > PROBE_MAX_BYTES)
		return -E2BIG;
	return copied_to_user(probe, _copy_to_user(probe->user, probe->address, probe->argument));
}

static long read_raw_copy_to_user(const struct probe *probe)
{
	unsigned long size = probe->argument;

	if (size > PROBE_MAX_BYTES || !access_ok(probe->user, size))
		return -E2BIG;
	return copied_to_user(probe, raw_copy_to_user(probe->user, probe->address, size));
}

/* The kernel reads the trapping instruction to tell a warning from a crash. */
static long read_warn(const struct probe *probe)
{
	WARN_ON(opaque(1));
	return 0;
}

const struct probe_way probe_special_ways[] = {
	WAY(test_bit),
	WAY(test_and_set_bit),
	WAY(percpu),
	WAY(percpu_index),
	WAY(percpu_add),
	WAY(ip_fast_csum),
	WAY(zeropad),
	WAY(prefetch),
	WAY(copy_from_kernel_nofault),
	WAY(get_kernel_nofault),
	WAY(get_user),
	WAY(unsafe_get_user),
	WAY(copy_to_user),
	WAY(raw_copy_to_user),
	WAY(warn),
	{},
};
