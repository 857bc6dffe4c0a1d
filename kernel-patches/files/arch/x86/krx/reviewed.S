/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The reviewed list: every function of the kernel that the verifier cannot
 * prove, with its exact findings and the reason. The build fails on any other
 * finding, and on an entry that is out of date. Try a check before an entry.
 *
 * No entry but the accessor may hand its caller bytes from an address that the
 * caller chose. The verifier takes a listed stack for proven from then on, and
 * a listed instruction for the end of its path.
 */

/* modpost accepts no other name for a section that is not loaded. */
	.section .comment.krx_reviewed, "", @progbits
	.ascii "krx-reviewed 1"

.macro COUNT rule:req, count:req
	.if \count
	.ascii " \rule=\count"
	.endif
.endm

.macro REVIEWED function:req, reads=0, fixed_reads=0, stacks=0, instructions=0
	.ascii "\n\function"
	COUNT unchecked-read, \reads
	COUNT fixed-read-of-code, \fixed_reads
	COUNT unproven-stack-pointer, \stacks
	COUNT unknown-instruction, \instructions
	.ascii ":"
.endm

#ifdef CONFIG_KRX_PKS
REVIEWED __krx_read_code, reads=2
#else
REVIEWED __krx_read_code, reads=1
#endif
	.ascii " The accessor. Modules cannot import it, and it has no ENDBR."

/*
 * Entry code. A stack pointer from the TSS or the per-CPU data is pushed to
 * before it is read, which faults on sealed code.
 */
REVIEWED entry_SYSCALL_64, stacks=4, instructions=1
	.ascii " It pushes to each new stack before reading it, and returns to the"
	.ascii " user's own with SYSRET."
#ifdef CONFIG_IA32_EMULATION
REVIEWED entry_SYSENTER_compat, stacks=1
	.ascii " It pushes to the task's stack before reading it."
REVIEWED entry_SYSCALL_compat, stacks=2, instructions=1
	.ascii " It pushes to the task's stack before reading it, and returns to"
	.ascii " the user's own with SYSRET."
#endif
REVIEWED entry_SYSCALL32_ignore, instructions=1
	.ascii " SYSRET reads nothing."
REVIEWED common_interrupt_return, stacks=1, instructions=1
	.ascii " It pushes to the entry stack before reading it, and IRET pops its"
	.ascii " own frame."
REVIEWED asm_exc_nmi, instructions=2
	.ascii " Each IRET pops its own frame."
REVIEWED krx_iret_to_self, instructions=1
	.ascii " IRET pops the frame that the function has just pushed."

/* Starting and stopping CPUs. */
REVIEWED startup_64, instructions=1
	.ascii " A far return pops the frame that was just pushed, once, at boot."
REVIEWED secondary_startup_64, reads=5, stacks=1
	.ascii " A starting CPU looks up its number and its stack before it could"
	.ascii " take a trap. The code has no caller, and returns nothing."
REVIEWED machine_real_restart, instructions=1
	.ascii " A far jump into real mode, which resets the machine."

#ifdef CONFIG_KRX_MPX
REVIEWED is_within_bound, instructions=2
	.ascii " The self-test of MPX. BNDCU reads nothing, and the code is freed"
	.ascii " after boot."
#endif

#ifdef CONFIG_KEXEC_CORE
REVIEWED identity_mapped, reads=3, stacks=2
	.ascii " The way back from another kernel, which only KEXEC_JUMP takes."
REVIEWED virtual_mapped, reads=4, stacks=1
	.ascii " The way back from another kernel, which only KEXEC_JUMP takes."
#endif
