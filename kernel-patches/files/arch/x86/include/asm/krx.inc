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

/* Trap unless @reg points below the code region. For code whose stack is in flux. */
.macro KRX_CHECK_OR_TRAP reg:req
#ifdef CONFIG_KRX
	cmpq	$_krx_edata, \reg
	jb	.Lkrx_checked_\@
	ud1	%eax, %eax
.Lkrx_checked_\@ :
#endif
.endm

/* As KRX_CHECK, for an offset from %gs. */
.macro KRX_CHECK_PERCPU reg:req, fail:req
#ifdef CONFIG_KRX
	cmpq	_krx_percpu_limit(%rip), \reg
	jae	\fail
#endif
.endm

/* Show the verifier that the index @reg has only the bits of @mask. Clobbers flags. */
.macro KRX_BOUND reg:req, mask:req
#ifdef CONFIG_KRX
	andl	$\mask, \reg
#endif
.endm
