/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KRX_PROBE_SPARE_STACK_H
#define KRX_PROBE_SPARE_STACK_H

#include "ways.h"

/*
 * Calls @routine with interrupts off and with @first in %rax too. It may come back on its own
 * stack or on the spare one, with any register changed. Returns what it has left in %rbp.
 */
u64 probe_call(unsigned long routine, const void *first, const void *second);

/* As a callee does whose saved frame pointer has been overwritten on the stack. */
static __always_inline void set_frame_pointer(const void *frame)
{
	asm volatile("mov %0, %%rbp" : : "r"(frame) : "memory");
}

#endif
