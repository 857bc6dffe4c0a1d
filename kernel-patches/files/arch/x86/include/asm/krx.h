/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Range checks for inline assembly, which the compiler plugin cannot see into.
 * Nearly every header ends up including this one, so it includes nothing.
 */
#ifndef _ASM_X86_KRX_H
#define _ASM_X86_KRX_H

/*
 * KRX_PLUGIN is defined where the plugin runs. The vDSO, the decompressor and
 * the EFI stub use the same headers and have no _krx_edata to compare with.
 */
#ifdef KRX_PLUGIN

#define KRX_INSTRUMENTED	1

/* The plugin adds no check to this statement: it has its own, or no read. */
#define KRX_SELF_CHECKED	"# krx:self-checked\n\t"

/* The statement's exception entry is not for bad addresses: check as usual. */
#define KRX_TRAP_ON_CODE	"# krx:trap\n\t"

/* Trap unless the register @reg points below the code region. */
#define KRX_CHECK(reg)							\
	"cmpq $_krx_edata, " reg "\n\t"					\
	"jb 7790f\n\t"							\
	".byte 0x0f, 0xb9, 0xc0\n"					\
	"7790:\t"

/* Jump to @fixup unless the register @reg points below the code region. */
#define KRX_CHECK_OR_JUMP(reg, fixup)					\
	KRX_SELF_CHECKED						\
	"cmpq $_krx_edata, " reg "\n\t"					\
	"jae " fixup "\n\t"

/*
 * Run @fail, which must end in a jump, unless the memory operand @mem lies
 * below the code region. The statement must list KRX_SCRATCH as clobbered.
 */
#define KRX_CHECK_OR_FAIL(mem, fail)					\
	KRX_SELF_CHECKED						\
	"leaq " mem ", %%r11\n\t"					\
	"cmpq $_krx_edata, %%r11\n\t"					\
	"jb 7790f\n\t"							\
	fail "\n"							\
	"7790:\t"
#define KRX_SCRATCH		"r11"

/* A @fail that does what an EX_TYPE_EFAULT_REG entry does. */
#define KRX_EFAULT(reg, fixup)	"mov $-14, " reg "; jmp " fixup

/*
 * Apply the bit instruction @op to bit @nr of the bitmap at @addr, and return
 * the bit's old value. With its offset in a register such an instruction
 * reaches any address, so the plugin gets the word to check, and the offset is
 * masked where the compiler cannot spill it afterwards.
 */
#define krx_bit_op(op, nr, addr)					\
({									\
	long __bit = (nr);						\
	unsigned long *__word = (unsigned long *)(addr) + (__bit >> 6);	\
	bool __old;							\
									\
	if (__builtin_constant_p(__bit))				\
		asm volatile(op " %[bit], %[word]"			\
			     : "=@ccc" (__old), [word] "+m" (*__word)	\
			     : [bit] "J" (__bit & 63) : "memory");	\
	else								\
		asm volatile("andl $63, %k[bit]\n\t"			\
			     op " %[bit], %[word]"			\
			     : "=@ccc" (__old), [word] "+m" (*__word),	\
			       [bit] "+&r" (__bit) : : "memory");	\
	__old;								\
})

#else /* !KRX_PLUGIN */

#define KRX_INSTRUMENTED		0
#define KRX_SELF_CHECKED		""
#define KRX_TRAP_ON_CODE		""
#define KRX_CHECK(...)			""
#define KRX_CHECK_OR_JUMP(...)		""
#define KRX_CHECK_OR_FAIL(...)		""
#define KRX_SCRATCH			"cc"
#define krx_bit_op(...)			({ false; })

#endif

#endif /* _ASM_X86_KRX_H */
