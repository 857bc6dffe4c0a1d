/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Range checks for the crypto routines, which have no way to fail but a trap.
 * Each macro clobbers the flags, and is empty without CONFIG_KRX.
 *
 * Check a buffer only once its length is known not to be zero: an empty
 * skcipher walk passes on whatever its stack held, which may be a code address.
 */
#ifndef _ASM_X86_KRX_CRYPTO_INC
#define _ASM_X86_KRX_CRYPTO_INC

/* Trap unless each of the registers points below the code region. */
.macro KRX_CHECK_DATA first:req, others:vararg
#ifdef CONFIG_KRX
	.ifnb \others
	.irp other, \others
	cmpq	$_krx_edata, \other
	jae	.Lkrx_code_\@
	.endr
	.endif
	cmpq	$_krx_edata, \first
	jb	.Lkrx_data_\@
.Lkrx_code_\@ :
	ud1	%eax, %eax
.Lkrx_data_\@ :
#endif
.endm

/* The same for the memory operand @address. Clobbers @scratch. */
.macro KRX_CHECK_ADDRESS scratch:req, address:vararg
#ifdef CONFIG_KRX
	leaq	\address, \scratch
	KRX_CHECK_DATA \scratch
#endif
.endm

/*
 * Make sure that an index cannot carry a checked base past a guard. @max is one
 * less than a power of two, and no valid index exceeds it.
 */
.macro KRX_BOUND_INDEX index:req, max:req
#ifdef CONFIG_KRX
	and	$\max, \index
#endif
.endm

#endif /* _ASM_X86_KRX_CRYPTO_INC */
