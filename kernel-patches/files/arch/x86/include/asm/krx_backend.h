/* SPDX-License-Identifier: GPL-2.0-only */
/* The back ends: what stops a read of code. One is chosen at each boot. */
#ifndef _ASM_X86_KRX_BACKEND_H
#define _ASM_X86_KRX_BACKEND_H

#include <linux/const.h>

#include <asm/alternative.h>
#include <asm/cpufeatures.h>
#include <asm/msr-index.h>

/* This bit and X86_FEATURE_MPX stay set only for the back end that is in use. */
#define X86_FEATURE_PKS		(16 * 32 + 31)
#define X86_CR4_PKS		_BITUL(24)
#define MSR_IA32_PKRS		0x6e1

/* Code carries key 1. These are the values of MSR_IA32_PKRS. */
#define KRX_KEY_OPEN		0
#define KRX_KEY_DENIED		0x4

#ifdef __ASSEMBLY__
#include <asm/krx_backend.inc>
#else

#include <linux/cpufeature.h>
#include <linux/init.h>

#include <asm/pgtable_types.h>

struct module;
struct pt_regs;

#ifdef CONFIG_KRX
void __init krx_select_backend(void);
/* For a CPU that has just started or woken up, once its FPU is set up. */
void krx_arm_cpu(void);
/* Rewrite the checks that the @size bytes of @mod's table at @rows list. */
int krx_rewrite_module_checks(struct module *mod, const s32 *rows, size_t size);
#else
static inline void krx_select_backend(void) { }
static inline void krx_arm_cpu(void) { }
static inline int krx_rewrite_module_checks(struct module *mod, const s32 *rows,
					    size_t size) { return 0; }
#endif

#ifdef CONFIG_KRX_PKS
/* @prot with the key that a page at @address must carry. */
pgprot_t krx_with_key(unsigned long address, pgprot_t prot);
#else
static inline pgprot_t krx_with_key(unsigned long address, pgprot_t prot) { return prot; }
#endif

void __krx_reset_user_bounds(void);
/* Returns false if this #BR is not the kernel's. */
bool krx_handle_bound_trap(struct pt_regs *regs);

static __always_inline void krx_reset_user_bounds(void)
{
	if (IS_ENABLED(CONFIG_KRX_MPX) && static_cpu_has(X86_FEATURE_MPX))
		__krx_reset_user_bounds();
}

#endif /* __ASSEMBLY__ */

#endif /* _ASM_X86_KRX_BACKEND_H */
