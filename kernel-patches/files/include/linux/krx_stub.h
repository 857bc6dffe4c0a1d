/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * In a shuffled kernel a pointer to a C function names its entry stub, while
 * direct calls, kallsyms and the tables of code addresses name its body.
 */
#ifndef _LINUX_KRX_STUB_H
#define _LINUX_KRX_STUB_H

#include <linux/types.h>

/* A function's ftrace site starts within this many bytes: at its entry, or behind an ENDBR. */
#define KRX_FENTRY_REACH	5

#ifdef CONFIG_KRX_SHUFFLE
unsigned long __krx_body(unsigned long addr);
#else
static inline unsigned long __krx_body(unsigned long addr) { return addr; }
#endif

/*
 * The place in a body that the instruction at @addr stands for, if that is in
 * a stub, and otherwise @addr. Keep the result out of readable memory.
 */
#define krx_body(addr)	((typeof(addr))__krx_body((unsigned long)(addr)))

/* For a list that keeps a function as a pointer, @start, and that plus its size, @end. */
static inline bool krx_within(unsigned long addr, unsigned long start, unsigned long end)
{
	return addr - krx_body(start) < end - start;
}

#endif /* _LINUX_KRX_STUB_H */
