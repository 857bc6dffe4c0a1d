// SPDX-License-Identifier: GPL-2.0-only
/* A stack in data, for a routine to switch to, and the way back from it. */
#include <linux/irqflags.h>
#include <linux/string.h>
#include <asm/ibt.h>
#include <asm/krx.h>
#include <asm/nospec-branch.h>
#include <asm/processor-flags.h>
#include <asm/segment.h>

#include "spare_stack.h"

/* From @word on it is a frame for both `pop %rbp; ret` and an exception with an error code. */
static struct {
	u8 room[THREAD_SIZE];
	u64 word, ip, cs, flags, sp, ss;
} spare __aligned(16);

static unsigned long own_stack;

u64 probe_call(unsigned long routine, const void *first, const void *second)
{
	u64 frame_pointer = (unsigned long)first;

	local_irq_disable();
	asm volatile("push %%rbp\n\t"
		     "mov %%rsp, %[own]\n\t"
		     "lea 1f(%%rip), %%rdx\n\t"
		     "mov %%rdx, %[ip]\n\t" CALL_NOSPEC "\n"
		     "1:\t" ASM_ENDBR "mov %%rsp, -8(%%rsp)\n\t"
		     "mov %%rbp, %%rax\n\t"
		     "mov %[own], %%rsp\n\t" KRX_CHECK("%%rsp") "pop %%rbp"
		     : "+a"(frame_pointer), "+D"(first), "+S"(second), [thunk_target] "+c"(routine),
		       [own] "+m"(own_stack), [ip] "=m"(spare.ip), ASM_CALL_CONSTRAINT
		     :
		     : "rbx", "rdx", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
		       "memory");
	local_irq_enable();
	return frame_pointer;
}

/* Empties the stack, puts the argument on top of it, and learns where that lies. */
static long read_spare_stack(const struct probe *probe)
{
	memset(&spare, 0, sizeof(spare));
	spare.word = probe->argument;
	spare.cs = __KERNEL_CS;
	spare.flags = X86_EFLAGS_FIXED;
	spare.sp = (unsigned long)&spare.word;
	spare.ss = __KERNEL_DS;
	return learnt(probe, spare.sp, 8);
}

const struct probe_way probe_spare_stack_ways[] = {
	WAY(spare_stack),
	{},
};
