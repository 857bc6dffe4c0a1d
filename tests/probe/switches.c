// SPDX-License-Identifier: GPL-2.0-only
/*
 * The kernel's stack switches, each with the address in place of a pointer that it trusts.
 * The argument is the routine, where the way does not expand a macro.
 */
#include <linux/kdebug.h>
#include <linux/sched.h>
#include <linux/signal.h>
#include <linux/string.h>
#include <asm/irq_stack.h>
#include <asm/switch_to.h>
#include <asm/trapnr.h>

#include "spare_stack.h"

static void *target;
static unsigned long own_stack;
static u64 error_code;

/* A switch from a copy, so that the stack pointer of the task itself is not saved over. */
static u64 switch_to_task(const struct probe *probe, struct task_struct *next)
{
	static struct task_struct previous;

	memcpy(&previous, current, offsetof(struct task_struct, thread.fpu.__fpstate));
	return probe_call(probe->argument, &previous, next);
}

/* The word at the address becomes the stack pointer. */
static long read_next_task(const struct probe *probe)
{
	void *task = probe->address - offsetof(struct task_struct, thread.sp);

	return learnt(probe, switch_to_task(probe, task), 8);
}

static long read_next_stack(const struct probe *probe)
{
	local_irq_disable();
	current->thread.sp =
		(unsigned long)probe->address - offsetof(struct inactive_task_frame, bp);
	return learnt(probe, switch_to_task(probe, current), 8);
}

static int note_error_code(struct notifier_block *self, unsigned long event, void *details)
{
	const struct die_args *exception = details;

	if (event != DIE_TRAP || exception->trapnr != X86_TRAP_NP)
		return NOTIFY_DONE;
	error_code = exception->err;
	return NOTIFY_STOP;
}

/*
 * The argument is the instruction of the #NP entry stub that takes its stack from error_entry().
 * That function writes to the stack that it returns, so no overwritten pointer gets this far.
 */
static long read_exception_stack(const struct probe *probe)
{
	static struct notifier_block listener = { .notifier_call = note_error_code };

	error_code = 0;
	register_die_notifier(&listener);
	probe_call(probe->argument, probe->address - offsetof(struct pt_regs, orig_ax), NULL);
	unregister_die_notifier(&listener);
	return learnt(probe, error_code, 8);
}

/* The task dies even if all goes well. The next switch of tasks mends the pointer. */
static long read_rewound_stack(const struct probe *probe)
{
	unsigned long top = (unsigned long)probe->address + sizeof(struct pt_regs);

	local_irq_disable();
	this_cpu_write(pcpu_hot.top_of_stack, top);
	return learnt(probe, probe_call(probe->argument, (void *)SIGKILL, NULL), 8);
}

static void return_with_frame(void)
{
	set_frame_pointer(target);
}

static long read_efi_frame(const struct probe *probe)
{
	target = probe->address;
	return learnt(probe, probe_call(probe->argument, return_with_frame, NULL), 8);
}

static void leave_alone(void)
{
}

static long read_irq_stack(const struct probe *probe)
{
	local_irq_disable();
	call_on_stack(probe->address, leave_alone, ASM_CALL_ARG0);
	local_irq_enable();
	return 0;
}

static unsigned long irq_stack[64];

static void overwrite_saved_stack(void)
{
	own_stack = irq_stack[ARRAY_SIZE(irq_stack) - 1];
	irq_stack[ARRAY_SIZE(irq_stack) - 1] = (unsigned long)target;
}

/* What follows the switch back reads its stack without a check, as any function does. */
static long read_interrupted_stack(const struct probe *probe)
{
	u64 word;

	target = probe->address;
	local_irq_disable();
	call_on_stack(&irq_stack[ARRAY_SIZE(irq_stack) - 1], overwrite_saved_stack, ASM_CALL_ARG0);
	asm volatile("mov (%%rsp), %0\n\t"
		     "mov %1, %%rsp\n\t" KRX_CHECK("%%rsp")
		     : "=&a"(word)
		     : "m"(own_stack)
		     : "memory");
	local_irq_enable();
	return learnt(probe, word, 8);
}

const struct probe_way probe_switch_ways[] = {
	WAY(next_task), WAY(next_stack), WAY(exception_stack),	 WAY(rewound_stack),
	WAY(efi_frame), WAY(irq_stack),	 WAY(interrupted_stack), {},
};
