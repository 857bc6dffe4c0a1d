/* SPDX-License-Identifier: GPL-2.0-only */

#include <linux/linkage.h>

#include <asm/asm.h>
#include <asm/krx_backend.h>

	.section .noinstr.text, "ax"

/*
 * size_t __krx_read_code(void *dst, const void *src, size_t len)
 *
 * The one deliberately unchecked read. It has no ENDBR, so that with IBT a
 * forged function pointer cannot reach it.
 */
SYM_START(__krx_read_code, SYM_L_GLOBAL, SYM_F_ALIGN)
#ifdef CONFIG_KRX_PKS
	ALTERNATIVE "", "jmp .Lwith_key", X86_FEATURE_PKS
#endif
	movq	%rdx, %rcx
1:	rep movsb
2:	movq	%rcx, %rax
	RET
	_ASM_EXTABLE(1b, 2b)

#ifdef CONFIG_KRX_PKS
	/* With interrupts off no other task or handler finds the key open. */
.Lwith_key:
	movq	%rdx, %r8
	pushfq
	cli
	KRX_SET_KEY_RIGHTS $KRX_KEY_OPEN
	movq	%r8, %rcx
3:	rep movsb
4:	movq	%rcx, %r8
	KRX_SET_KEY_RIGHTS $KRX_KEY_DENIED
	popfq
	movq	%r8, %rax
	RET
	_ASM_EXTABLE(3b, 4b)
#endif
SYM_FUNC_END(__krx_read_code)
