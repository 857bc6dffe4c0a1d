# SPDX-License-Identifier: GPL-2.0-only
# A 32-bit program that writes by INT 0x80, and then by the vDSO's SYSCALL or SYSENTER.

	.set	EXIT, 1
	.set	WRITE, 4
	.set	AT_SYSINFO, 32

	.macro	prepare_write text, size
	mov	$WRITE, %eax
	mov	$1, %ebx
	mov	$\text, %ecx
	mov	$\size, %edx
	.endm

	.globl	_start
_start:
	prepare_write slow, 4
	int	$0x80

	# The auxiliary vector follows the arguments and the environment.
	pop	%eax
	lea	4(%esp,%eax,4), %esi
1:	lodsl
	test	%eax, %eax
	jnz	1b
2:	add	$8, %esi
	cmpl	$AT_SYSINFO, -8(%esi)
	jne	2b

	prepare_write fast, 5
	call	*-4(%esi)

	mov	$EXIT, %eax
	xor	%ebx, %ebx
	int	$0x80

	.section .rodata
slow:	.ascii	"int\n"
fast:	.ascii	"vdso\n"
