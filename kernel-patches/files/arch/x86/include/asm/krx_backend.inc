/* SPDX-License-Identifier: GPL-2.0-only */
/* What the back ends need of the entry code. The paranoid macros clobber %rax, %rcx and %rdx. */

#ifdef CONFIG_KRX_MPX
/* Newer assemblers take these instructions only on request. */
.arch .mpx
#endif

/* User space can load %bnd0 with XRSTOR, so nothing that it holds is trusted. */
.macro KRX_LOAD_BOUND
#ifdef CONFIG_KRX_MPX
	ALTERNATIVE "", "bndmk _krx_edata - 1, %bnd0", X86_FEATURE_MPX
#endif
.endm

/* It can also read it. With this bound every check fails. */
.macro KRX_CLEAR_BOUND
#ifdef CONFIG_KRX_MPX
	ALTERNATIVE "", "bndmk 0, %bnd0", X86_FEATURE_MPX
#endif
.endm

/*
 * For a bound of another kernel, until krx_arm_cpu(). BNDMK cannot replace it
 * while CR4.OSXSAVE is clear. Clobbers %rax, %rcx and %rdx.
 */
.macro KRX_DISABLE_BOUND
#ifdef CONFIG_KRX_MPX
	ALTERNATIVE "jmp .Lkrx_no_bound_\@", "", X86_FEATURE_MPX
	movl	$MSR_IA32_BNDCFGS, %ecx
	xorl	%eax, %eax
	xorl	%edx, %edx
	wrmsr
.Lkrx_no_bound_\@ :
#endif
.endm

.macro KRX_SET_KEY_RIGHTS rights:req
	movl	$MSR_IA32_PKRS, %ecx
	movl	\rights, %eax
	xorl	%edx, %edx
	wrmsr
.endm

/*
 * An NMI, #MC or #DB can land in the accessor, or between an entry and its
 * KRX_LOAD_BOUND. What it finds there is kept in %r13.
 */
.macro KRX_PARANOID_ENTER
#ifdef CONFIG_KRX_PKS
	ALTERNATIVE "jmp .Lkrx_no_key_\@", "", X86_FEATURE_PKS
	movl	$MSR_IA32_PKRS, %ecx
	rdmsr
	movl	%eax, %r13d
	KRX_SET_KEY_RIGHTS $KRX_KEY_DENIED
.Lkrx_no_key_\@ :
#endif
#ifdef CONFIG_KRX_MPX
	ALTERNATIVE "jmp .Lkrx_no_bound_\@", "", X86_FEATURE_MPX
	subq	$16, %rsp
	/* QEMU 7.2 would skip the SIB byte of (%rsp) twice. */
	movq	%rsp, %rax
	bndmov	%bnd0, (%rax)
	popq	%rax
	popq	%r13
	/* The upper bound is stored as its complement. */
	notq	%r13
	bndmk	_krx_edata - 1, %bnd0
.Lkrx_no_bound_\@ :
#endif
.endm

.macro KRX_PARANOID_EXIT
#ifdef CONFIG_KRX_PKS
	ALTERNATIVE "jmp .Lkrx_no_key_\@", "", X86_FEATURE_PKS
	KRX_SET_KEY_RIGHTS %r13d
.Lkrx_no_key_\@ :
#endif
#ifdef CONFIG_KRX_MPX
	ALTERNATIVE "", "bndmk (, %r13), %bnd0", X86_FEATURE_MPX
#endif
.endm
