/* SPDX-License-Identifier: GPL-2.0-only */

#include <linux/linkage.h>

#include <asm/asm.h>

	.section .noinstr.text, "ax"

/*
 * size_t __krx_read_code(void *dst, const void *src, size_t len)
 *
 * The one deliberately unchecked read. It has no ENDBR, so that with IBT a
 * forged function pointer cannot reach it.
 */
SYM_START(__krx_read_code, SYM_L_GLOBAL, SYM_F_ALIGN)
	movq	%rdx, %rcx
1:	rep movsb
2:	movq	%rcx, %rax
	RET
	_ASM_EXTABLE(1b, 2b)
SYM_FUNC_END(__krx_read_code)
