/* SPDX-License-Identifier: GPL-2.0-only */
/* The example of docs/drivers.md. */

#include <linux/linkage.h>
#ifdef CONFIG_KRX
#include <asm/krx.inc>
#else
.macro KRX_CHECK_OR_TRAP reg
.endm
#endif

SYM_FUNC_START(load_word)
	KRX_CHECK_OR_TRAP %rdi
	movq	(%rdi), %rax
	RET
SYM_FUNC_END(load_word)
