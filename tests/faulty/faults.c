// SPDX-License-Identifier: GPL-2.0-only
/*
 * FOR TEST GUESTS ONLY. Fails in the way that is written to its parameter
 * `fault`. The tests find the lines by the comments on them. A barrier() after
 * a call keeps the caller on the stack.
 */
#include <linux/irq_work.h>
#include <linux/module.h>
#include <linux/string.h>

#include "twin.h"

/* Not static, or the compiler would know that it is NULL. */
int *nowhere;

static __always_inline void store(int *place)
{
	WRITE_ONCE(*place, 1); /* the bad store */
}

static noinline void oops_here(void)
{
	store(nowhere); /* the inlined call */
}

static noinline void oops_in_kernel(void)
{
	if (sysfs_streq((char *)nowhere, "")) /* the call into the kernel */
		store(nowhere);
}

static noinline void warn(void)
{
	WARN_ON(!nowhere); /* the warning */
}

static noinline void hang(struct irq_work *work)
{
	asm volatile("1: jmp 1b"); /* the endless loop */
	unreachable();
}

static noinline void hang_in_interrupt(void)
{
	static struct irq_work work = IRQ_WORK_INIT_HARD(hang);

	irq_work_queue(&work);
	asm volatile("1: jmp 1b");
	unreachable();
}

static __attribute__((noipa)) void twin(void (*function)(void))
{
	call_other_twin(function); /* the small twin's call */
	barrier();
}

static int set_fault(const char *name, const struct kernel_param *parameter)
{
	/* A task that oopses would never release it. */
	kernel_param_unlock(THIS_MODULE);
	if (sysfs_streq(name, "module"))
		twin(oops_here);
	else if (sysfs_streq(name, "kernel"))
		twin(oops_in_kernel);
	else if (sysfs_streq(name, "warn"))
		twin(warn);
	else if (sysfs_streq(name, "hang"))
		twin(hang_in_interrupt);
	kernel_param_lock(THIS_MODULE);
	return 0;
}

static const struct kernel_param_ops fault_operations = { .set = set_fault };
module_param_cb(fault, &fault_operations, NULL, 0200);

static bool warn_in_init;
module_param(warn_in_init, bool, 0);

static int __init faulty_init(void)
{
	WARN_ON(warn_in_init); /* the warning in init code */
	return 0;
}
module_init(faulty_init);

static void __exit faulty_exit(void)
{
}
module_exit(faulty_exit);

MODULE_DESCRIPTION("Fails on request; for kR^X test guests only");
MODULE_LICENSE("GPL");
