// SPDX-License-Identifier: GPL-2.0-only
/* What needs the kernel to read this module's tables. */
#include <linux/bug.h>
#include <linux/jump_label.h>
#include <linux/module.h>
#include <linux/slab.h>
#include <linux/static_call.h>

#include "ways.h"

static u64 one(void)
{
	return 1;
}

static u64 two(void)
{
	return 2;
}

DEFINE_STATIC_CALL(probe_number, one);
static DEFINE_STATIC_KEY_FALSE(probe_key);

static long read_static_call(const struct probe *probe)
{
	static_call_update(probe_number, probe->argument == 2 ? two : one);
	return learnt(probe, static_call(probe_number)(), 8);
}

static long read_static_key(const struct probe *probe)
{
	if (probe->argument)
		static_branch_enable(&probe_key);
	else
		static_branch_disable(&probe_key);
	return learnt(probe, static_branch_unlikely(&probe_key), 8);
}

/* The argument picks one of two, each of which has to remember for itself. */
static long read_warn_once(const struct probe *probe)
{
	WARN_ON_ONCE(opaque(probe->argument) == 0);
	WARN_ON_ONCE(opaque(probe->argument) == 1);
	return 0;
}

/* A parameter is freed when the kernel no longer counts the module's memory as a module's. */
static bool warns_at_exit;

static void free_parameter(void *value)
{
	WARN_ON_ONCE(warns_at_exit);
}

static const struct kernel_param_ops parameter = { .set = param_set_bool, .free = free_parameter };
module_param_cb(warns_at_exit, &parameter, &warns_at_exit, 0);

/* The kernel has a WARN_ON_ONCE() for a size that cannot be meant. */
static long read_kernel_warn_once(const struct probe *probe)
{
	kvfree(kvmalloc(opaque(1UL << 40), GFP_KERNEL));
	return 0;
}

/* The symbol table has no section in sysfs. */
static long read_symbol_table_address(const struct probe *probe)
{
	return learnt(probe, (unsigned long)THIS_MODULE->core_kallsyms.symtab, 8);
}

/* The argument is krx_read_table(), as if a table's pointer had been overwritten. */
static long read_table_accessor(const struct probe *probe)
{
	void (*read_table)(void *to, const void *from, size_t size) = (void *)probe->argument;

	read_table(probe->out, probe->address, 8);
	return 8;
}

const struct probe_way probe_table_ways[] = {
	WAY(static_call),
	WAY(static_key),
	WAY(warn_once),
	WAY(kernel_warn_once),
	WAY(symbol_table_address),
	WAY(table_accessor),
	{},
};
