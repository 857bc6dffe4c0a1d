// SPDX-License-Identifier: GPL-2.0-only
/*
 * Memory Protection Extensions. While the kernel runs, %bnd0 holds the last
 * address of the data region, and a check is one BNDCU. The entry code loads
 * it. MPX is no part of any task's FPU state, so no XRSTOR of the kernel's does.
 */

#include <linux/init.h>
#include <linux/kprobes.h>
#include <linux/string.h>

#include <asm/extable.h>
#include <asm/fpu/types.h>
#include <asm/fpu/xcr.h>
#include <asm/fpu/xstate.h>
#include <asm/krx_arch.h>
#include <asm/krx_backend.h>
#include <asm/msr.h>
#include <asm/trapnr.h>

#include "backend.h"
#include "violation.h"

#define MPX_STATE		(XFEATURE_MASK_BNDREGS | XFEATURE_MASK_BNDCSR)
#define BNDCFG_ENABLE		BIT(0)
/* Without it, every branch resets the bounds to allow everything. */
#define BNDCFG_PRESERVE		BIT(1)
/* Where BNDCSR ends in an XSAVE area of the standard format. */
#define BNDCSR_END		1088

/* Newer assemblers take these instructions only on request. */
asm(".arch .mpx");

/*
 * To a CPU, REGISTER and 0(REGISTER) are the same operand of a BNDCU. But QEMU 10
 * ignores the first, and QEMU 7.2 skips the displacement of the second twice.
 */
static bool uses_memory_operand __ro_after_init;

static const char * __init obstacle(void)
{
	unsigned int supported, unused;

	cpuid_count(XSTATE_CPUID, 0, &supported, &unused, &unused, &unused);
	if (!boot_cpu_has(X86_FEATURE_OSXSAVE) || (supported & MPX_STATE) != MPX_STATE)
		return "XSAVE does not cover it";
	return NULL;
}

static void arm(void)
{
	xsetbv(XCR_XFEATURE_ENABLED_MASK, xgetbv(XCR_XFEATURE_ENABLED_MASK) | MPX_STATE);
	/* Untraced, since no check may run before the bound is loaded. */
	native_wrmsrl(MSR_IA32_BNDCFGS, BNDCFG_ENABLE | BNDCFG_PRESERVE);
	asm volatile("bndmk _krx_edata - 1, %bnd0");
}

static void disarm(void)
{
	wrmsrl(MSR_IA32_BNDCFGS, 0);
	xsetbv(XCR_XFEATURE_ENABLED_MASK, xgetbv(XCR_XFEATURE_ENABLED_MASK) & ~MPX_STATE);
}

#define TRY_BNDCU(operand)			\
	"1: bndcu " operand ", %%bnd0\n\t"	\
	"movb $1, %0\n"				\
	"2:\n\t"				\
	_ASM_EXTABLE(1b, 2b)

/* The call is a branch, which the bound has to survive. */
static noinline bool __init is_within_bound(unsigned long address)
{
	bool is_within = false;

	if (uses_memory_operand)
		asm volatile(TRY_BNDCU("(%%rdi)") : "+q" (is_within) : "D" (address));
	else
		asm volatile(TRY_BNDCU("%%rdi") : "+q" (is_within) : "D" (address));
	return is_within;
}

static bool __init bound_holds(void)
{
	return is_within_bound(krx_limit() - 1) && !is_within_bound(krx_limit()) &&
	       !is_within_bound((unsigned long)_stext);
}

static bool __init passes_test(void)
{
	if (bound_holds())
		return true;

	uses_memory_operand = true;
	return bound_holds();
}

/* bndcu REGISTER, %bnd0. Prefixes fill the room, so that it is one instruction. */
static void rewrite(const struct krx_check *check, u8 *code)
{
	const u8 rex = 0x40 | check->reg >> 3, low = check->reg & 7;
	const u8 with_register[] = { 0xf2, rex, 0x0f, 0x1a, 0xc0 | low };
	/* With a SIB byte and a displacement, every register can be the base. */
	const u8 with_memory[] = { 0xf2, rex, 0x0f, 0x1a, 0x44, 0x20 | low, 0 };
	size_t size = uses_memory_operand ? sizeof(with_memory) : sizeof(with_register);
	size_t prefixes = check->length - size;

	/* Its limit is another. */
	if (check->is_percpu)
		return;

	memset(code, 0x2e, prefixes);
	memcpy(code + prefixes, uses_memory_operand ? with_memory : with_register, size);
}

const struct krx_backend krx_mpx __refconst = {
	.name = "mpx",
	.feature = X86_FEATURE_MPX,
	.obstacle = obstacle,
	.passes_test = passes_test,
	.arm = arm,
	.disarm = disarm,
	.rewrite = rewrite,
};

bool krx_handle_bound_trap(struct pt_regs *regs)
{
	if (user_mode(regs))
		return false;

	/* Ends the single step, if a kprobe is on this check. */
	kprobe_page_fault(regs, X86_TRAP_BR);

	/* Only the self-test has an entry. */
	if (!fixup_exception(regs, X86_TRAP_BR, 0, 0))
		krx_stop_read(regs);
	return true;
}
NOKPROBE_SYMBOL(krx_handle_bound_trap);

/* What a program has loaded with XRSTOR must not reach the next one. */
void notrace __krx_reset_user_bounds(void)
{
	static const u8 initial_state[BNDCSR_END] __aligned(64);

	asm volatile("bndmk 0, %bnd1; bndmk 0, %bnd2; bndmk 0, %bnd3");
	asm volatile(KRX_CHECK("%[state]") "xrstor64 (%[state])"
		     : : [state] "r" (initial_state), "a" (XFEATURE_MASK_BNDCSR), "d" (0)
		     : "memory");
}
