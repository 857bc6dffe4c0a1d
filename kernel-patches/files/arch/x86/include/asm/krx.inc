/* SPDX-License-Identifier: GPL-2.0-only */
/* Range checks for assembly files. */

/* Jump to @fail unless @reg points below the code region. Clobbers flags. */
.macro KRX_CHECK reg:req, fail:req
#ifdef CONFIG_KRX
	cmpq	$_krx_edata, \reg
	jae	\fail
#endif
.endm

/*
 * The @fail target of a routine that copies %rdx bytes. Callers pass any
 * pointer at all with a length of zero.
 */
.macro KRX_COPY_FAILED label:req
#ifdef CONFIG_KRX
\label :
	testq	%rdx, %rdx
	jnz	.Lkrx_trap_\@
	movq	%rdi, %rax
	RET
.Lkrx_trap_\@ :
	ud1	%eax, %eax
#endif
.endm

/* The @fail target of a routine that may fault: return @result, as it would then. */
.macro KRX_RETURN_FAILED label:req, result:req
#ifdef CONFIG_KRX
\label :
	movq	\result, %rax
	RET
#endif
.endm

/* The @fail target of any other routine. */
.macro KRX_TRAP label:req
#ifdef CONFIG_KRX
\label :
	ud1	%eax, %eax
#endif
.endm
