// SPDX-License-Identifier: GPL-2.0-only
/* Assembly routines that fill registers from an address, and may store them there again. */
#include <linux/percpu.h>
#include <asm/msr.h>
#include <asm/nospec-branch.h>

#include "ways.h"

/* The argument is the routine. It expects zeros, and so answers with what it finds instead. */
static long read_cmpxchg16b_emu(const struct probe *probe)
{
	u64 low = 0, high = 0, *out = probe->out;

	asm volatile(CALL_NOSPEC
		     : "+a"(low), "+d"(high), ASM_CALL_CONSTRAINT
		     : THUNK_TARGET(probe->argument), "S"(probe->address - __my_cpu_offset),
		       "b"(0UL), "c"(0UL)
		     : "memory");
	out[0] = low;
	out[1] = high;
	return 16;
}

/* No MSR has the number that any target holds. */
static long read_wrmsr_safe_regs(const struct probe *probe)
{
	wrmsr_safe_regs(probe->address);
	return learnt(probe, ((u32 *)probe->address)[3], 4);
}

const struct probe_way probe_register_ways[] = {
	WAY(cmpxchg16b_emu),
	WAY(wrmsr_safe_regs),
	{},
};
