// SPDX-License-Identifier: GPL-2.0-only
/*
 * The two stack pointers that a suspend to RAM saves, overwritten while they lie in memory. The
 * CPU wakes without having slept, and so keeps the IDT and the console that can report a fault.
 * The argument is kallsyms_lookup_name().
 */
#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <asm/suspend.h>

#include "spare_stack.h"

#define WAKEUP_MAGIC 0x123456789abcdef0

static unsigned long *saved_stack;
static unsigned long forged_stack;
static unsigned long wakeup;

static void *look_up(const struct probe *probe, const char *name)
{
	typeof(kallsyms_lookup_name) *lookup = (void *)probe->argument;

	return (void *)lookup(name);
}

static int wake_at_once(struct kprobe *self, struct pt_regs *regs)
{
	*saved_stack = forged_stack;
	regs->ip = wakeup;
	return 1;
}

static long suspend_and_overwrite(const struct probe *probe, unsigned long *stack)
{
	static struct kprobe sleep;
	unsigned long suspend = (unsigned long)look_up(probe, "do_suspend_lowlevel");
	u64 *magic = look_up(probe, "saved_magic");
	int error;

	wakeup = (unsigned long)look_up(probe, "wakeup_long64");
	if (!suspend || !magic || !wakeup || !stack)
		return -ENXIO;
	*magic = WAKEUP_MAGIC;
	saved_stack = stack;
	forged_stack = (unsigned long)probe->address;
	sleep = (struct kprobe){ .symbol_name = "x86_acpi_enter_sleep_state",
				 .pre_handler = wake_at_once };
	error = register_kprobe(&sleep);
	if (error)
		return error;
	probe_call(suspend, NULL, NULL);
	unregister_kprobe(&sleep);
	return 0;
}

static long read_wakeup_stack(const struct probe *probe)
{
	return suspend_and_overwrite(probe, look_up(probe, "saved_rsp"));
}

static long read_resumed_stack(const struct probe *probe)
{
	struct saved_context *context = look_up(probe, "saved_context");

	return suspend_and_overwrite(probe, context ? &context->regs.sp : NULL);
}

const struct probe_way probe_wakeup_ways[] = {
	WAY(wakeup_stack),
	WAY(resumed_stack),
	{},
};
