/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The reviewed list: every function of the kernel that the verifier cannot
 * prove, with its exact number of findings. The build fails on any other
 * finding, and on an entry that is out of date. Try a check before an entry.
 *
 * No entry but the accessor may hand its caller bytes from an address that the
 * caller chose.
 */

/* modpost accepts no other name for a section that is not loaded. */
	.section .comment.krx_reviewed, "", @progbits
	.ascii "krx-reviewed 1"

.macro REVIEWED function:req, findings:req, reason:vararg
	.ascii "\n\function \findings", \reason
.endm

REVIEWED __krx_read_code, 1,							\
	" The accessor. Modules cannot import it, and it has no ENDBR."

/*
 * Entry code. A stack pointer from the TSS or the per-CPU data is pushed to
 * before it is read, which faults on sealed code.
 */
REVIEWED entry_SYSCALL_64, 6,							\
	" It pushes to each new stack before reading it, and returns to the",	\
	" user's own with SYSRET. VERW gives only a flag, for x86_verw_sel."
REVIEWED entry_SYSCALL32_ignore, 2,						\
	" SYSRET reads nothing. VERW gives only a flag, for x86_verw_sel."
REVIEWED common_interrupt_return, 3,						\
	" It pushes to the entry stack before reading it, and IRET pops its",	\
	" own frame. VERW gives only a flag, for x86_verw_sel."
REVIEWED asm_exc_nmi, 4,							\
	" It pushes to the task's stack before reading it, and each IRET pops",	\
	" its own frame."
REVIEWED x86_verw_sel, 1,							\
	" Two bytes of data that never run. They happen to decode as a read."
REVIEWED krx_iret_to_self, 1,							\
	" IRET pops the frame that the function has just pushed."

/* Starting and stopping CPUs. */
REVIEWED startup_64, 1,								\
	" A far return pops the frame that was just pushed, once, at boot."
REVIEWED secondary_startup_64, 6,						\
	" A starting CPU looks up its number and its stack before it could",	\
	" take a trap. The code has no caller, and returns nothing."
REVIEWED machine_real_restart, 1,						\
	" A far jump into real mode, which resets the machine."

#ifdef CONFIG_KEXEC_CORE
REVIEWED identity_mapped, 5,							\
	" The way back from another kernel, which only KEXEC_JUMP takes."
REVIEWED virtual_mapped, 5,							\
	" The way back from another kernel, which only KEXEC_JUMP takes."
#endif
