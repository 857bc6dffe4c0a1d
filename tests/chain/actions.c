// SPDX-License-Identifier: GPL-2.0-only
/*
 * FOR TEST GUESTS ONLY. At the end of a chain of calls, does what is written to
 * the parameter `act`, and logs each backtrace that it takes.
 */
#include <linux/delay.h>
#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/smp.h>
#include <linux/stacktrace.h>

#include <asm/apic.h>
#include <asm/nmi.h>

#include "chain.h"

#define MOST_TRACES 1024
#define MOST_FRAMES 32

static unsigned long traces[MOST_TRACES][MOST_FRAMES];
static unsigned int trace_count;
static bool is_waiting;

/* Not static, or the compiler would know that it is NULL. */
int *nowhere;

static noinline void save_trace(void)
{
	if (trace_count < MOST_TRACES)
		stack_trace_save(traces[trace_count], MOST_FRAMES, 0);
	WRITE_ONCE(trace_count, trace_count + 1);
}

static void log_traces(void)
{
	for (unsigned int i = 0; i < min(trace_count, MOST_TRACES); i++) {
		char line[900];
		int length = 0;

		for (int frame = 0; frame < MOST_FRAMES && traces[i][frame]; frame++)
			length += scnprintf(line + length, sizeof(line) - length, " %ps",
					    (void *)traces[i][frame]);
		pr_info("trace:%.*s\n", length, line);
	}
	memset(traces, 0, sizeof(traces));
	trace_count = 0;
}

static void await_trace(void)
{
	WRITE_ONCE(is_waiting, true);
	while (!READ_ONCE(trace_count))
		cpu_relax();
	WRITE_ONCE(is_waiting, false);
}

static void on_interrupt(void *unused)
{
	save_trace();
}

static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	save_trace();
	return NMI_HANDLED;
}

/* Runs on the second CPU. */
static void disturb(void *by_nmi)
{
	static call_single_data_t call = CSD_INIT(on_interrupt, NULL);

	while (!READ_ONCE(is_waiting))
		cpu_relax();
	if (by_nmi)
		__apic_send_IPI_mask(cpumask_of(0), NMI_VECTOR);
	else
		smp_call_function_single_async(0, &call);
}

/* With all else held off, so that it is the chain that is interrupted. */
static noinline bool be_disturbed(bool by_nmi)
{
	bool is_right;

	smp_call_function_single(1, disturb, (void *)by_nmi, false);
	local_bh_disable();
	if (by_nmi)
		local_irq_disable();
	is_right = chain(await_trace);
	local_irq_enable();
	local_bh_enable();
	return is_right;
}

static int on_debug_trap(struct notifier_block *block, unsigned long event, void *arguments)
{
	if (event != DIE_DEBUG)
		return NOTIFY_DONE;
	save_trace();
	return NOTIFY_STOP;
}

static void nothing(void)
{
}

/* An exception after each instruction of the chain, prologues and epilogues too. */
static noinline bool step_through(void)
{
	struct notifier_block block = { .notifier_call = on_debug_trap, .priority = INT_MAX };
	bool is_right;

	register_die_notifier(&block);
	local_irq_disable();
	asm volatile("pushf; orq %0, (%%rsp); popf" : : "i"(X86_EFLAGS_TF) : "memory");
	is_right = chain(nothing);
	asm volatile("pushf; andq %0, (%%rsp); popf" : : "i"(~X86_EFLAGS_TF) : "memory");
	local_irq_enable();
	unregister_die_notifier(&block);
	return is_right;
}

static void sleep(void)
{
	msleep_interruptible(3600 * MSEC_PER_SEC);
	barrier();
}

static void oops(void)
{
	WRITE_ONCE(*nowhere, 1);
}

/* An attacker's guess of the wrong word. Where there is no decoy, it swaps a word with itself. */
static void swap_pair(void)
{
	unsigned long *pair = (unsigned long *)__builtin_frame_address(0) + 1;
	unsigned long lower = READ_ONCE(pair[0]);
	int other = IS_ENABLED(CONFIG_KRX_RETURNS_DECOY);

	WRITE_ONCE(pair[0], READ_ONCE(pair[other]));
	WRITE_ONCE(pair[other], lower);
}

static bool act(const char *name)
{
	bool by_nmi = sysfs_streq(name, "nmi");
	unsigned long address;

	if (by_nmi || sysfs_streq(name, "interrupt"))
		return be_disturbed(by_nmi);
	if (sysfs_streq(name, "steps"))
		return step_through();
	if (!kstrtoul(name, 0, &address))
		return chain((void (*)(void))address);

	return chain(sysfs_streq(name, "sleep") ? sleep :
		     sysfs_streq(name, "oops")	? oops :
		     sysfs_streq(name, "swap")	? swap_pair :
						  save_trace);
}

static int set_act(const char *name, const struct kernel_param *parameter)
{
	bool is_right;

	/* A task that oopses would never release it. */
	kernel_param_unlock(THIS_MODULE);
	is_right = act(name);
	log_traces();
	kernel_param_lock(THIS_MODULE);
	return is_right ? 0 : -EBADMSG;
}

static const struct kernel_param_ops act_operations = { .set = set_act };
module_param_cb(act, &act_operations, NULL, 0200);

static int __init chain_init(void)
{
	return register_nmi_handler(NMI_LOCAL, on_nmi, NMI_FLAG_FIRST, KBUILD_MODNAME);
}
module_init(chain_init);

static void __exit chain_exit(void)
{
	unregister_nmi_handler(NMI_LOCAL, KBUILD_MODNAME);
}
module_exit(chain_exit);

MODULE_DESCRIPTION("Takes backtraces on request; for kR^X test guests only");
MODULE_LICENSE("GPL");
