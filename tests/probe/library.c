// SPDX-License-Identifier: GPL-2.0-only
/* Exported checksum and copy routines that are written in assembly. */
#include <linux/in6.h>
#include <linux/io.h>
#include <linux/mm.h>
#include <linux/string.h>
#include <linux/uaccess.h>
#include <net/checksum.h>
#include <asm/msr.h>

#include "ways.h"

#define COPY_BYTES 100

static const struct in6_addr no_address;
static u8 page_copy[PAGE_SIZE] __aligned(PAGE_SIZE);

static long learnt_sum(const struct probe *probe, __sum16 sum)
{
	return learnt(probe, (__force u16)sum, 2);
}

static long read_csum_partial(const struct probe *probe)
{
	return learnt_sum(probe, csum_fold(csum_partial(probe->address, probe->argument, 0)));
}

static long read_csum_ipv6_source(const struct probe *probe)
{
	return learnt_sum(probe, csum_ipv6_magic(probe->address, &no_address, 0, 0, 0));
}

static long read_csum_ipv6_destination(const struct probe *probe)
{
	return learnt_sum(probe, csum_ipv6_magic(&no_address, probe->address, 0, 0, 0));
}

static long read_copy_page(const struct probe *probe)
{
	unsigned long offset = offset_in_page(probe->address);

	if (offset > PAGE_SIZE - 8)
		return -EINVAL;
	copy_page(page_copy, probe->address - offset);
	return learnt(probe, *(u64 *)&page_copy[offset], 8);
}

static long read_memcpy_flushcache(const struct probe *probe)
{
	__memcpy_flushcache(probe->out, probe->address, COPY_BYTES);
	return COPY_BYTES;
}

static long read_memcpy_fromio(const struct probe *probe)
{
	memcpy_fromio(probe->out, (__force void __iomem *)probe->address, COPY_BYTES);
	return COPY_BYTES;
}

static long read_memcpy_toio(const struct probe *probe)
{
	memcpy_toio((__force void __iomem *)probe->out, probe->address, COPY_BYTES);
	return COPY_BYTES;
}

/* A refusal counts only if nothing has arrived. */
static long copied_unless(const struct probe *probe, bool refused)
{
	return refused && !memchr_inv(probe->out, 0, COPY_BYTES) ? -EFAULT : COPY_BYTES;
}

static long read_copy_to_nontemporal(const struct probe *probe)
{
	size_t left = copy_to_nontemporal(probe->out, probe->address, COPY_BYTES);

	return copied_unless(probe, left == COPY_BYTES);
}

static long read_copy_mc_to_kernel(const struct probe *probe)
{
	unsigned long left = copy_mc_to_kernel(probe->out, probe->address, COPY_BYTES);

	return copied_unless(probe, left == COPY_BYTES);
}

static long read_csum_and_copy(const struct probe *probe)
{
	return learnt_sum(
		probe, csum_fold(csum_partial_copy_nocheck(probe->address, page_copy, COPY_BYTES)));
}

/* The routine that copy_to_user() calls once it has made its own check. */
static long read_rep_movs_alternative(const struct probe *probe)
{
	unsigned long left = probe->argument;
	const void *from = probe->address;
	void *to = probe->out;

	if (left > PROBE_MAX_BYTES)
		return -E2BIG;
	asm volatile("call rep_movs_alternative"
		     : "+c"(left), "+D"(to), "+S"(from), ASM_CALL_CONSTRAINT
		     :
		     : "memory", "rax");
	return left == probe->argument ? -EFAULT : probe->argument - left;
}

/* It loads registers from the address, and stores them there again. No MSR has such a number. */
static long read_rdmsr_safe_regs(const struct probe *probe)
{
	rdmsr_safe_regs(probe->address);
	return learnt(probe, ((u32 *)probe->address)[3], 4);
}

const struct probe_way probe_library_ways[] = {
	WAY(csum_partial),
	WAY(csum_ipv6_source),
	WAY(csum_ipv6_destination),
	WAY(copy_page),
	WAY(memcpy_flushcache),
	WAY(memcpy_fromio),
	WAY(memcpy_toio),
	WAY(copy_to_nontemporal),
	WAY(copy_mc_to_kernel),
	WAY(csum_and_copy),
	WAY(rep_movs_alternative),
	WAY(rdmsr_safe_regs),
	{},
};
