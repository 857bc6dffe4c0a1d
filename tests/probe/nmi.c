// SPDX-License-Identifier: GPL-2.0-only
/* Reads from an NMI handler. The test sends the NMIs from outside. */
#include <linux/module.h>
#include <linux/ptrace.h>
#include <asm/nmi.h>

#include "ways.h"

#define ANYWHERE 0
#define IN_USER_MODE 1

static const u64 *target;
static unsigned long landing;
static u64 last_word;

static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	if (landing == ANYWHERE || landing == (user_mode(regs) ? IN_USER_MODE : regs->ip))
		WRITE_ONCE(last_word, *target);
	return NMI_HANDLED;
}

/* From now on an NMI reads, if it lands where the argument says. Once for each boot. */
static long read_in_nmi(const struct probe *probe)
{
	if (target)
		return -EBUSY;
	target = probe->address;
	landing = probe->argument;
	__module_get(THIS_MODULE);
	return register_nmi_handler(NMI_LOCAL, on_nmi, NMI_FLAG_FIRST, KBUILD_MODNAME);
}

/* What the last NMI has read, or zero. */
static long read_from_nmi(const struct probe *probe)
{
	return learnt(probe, READ_ONCE(last_word), 8);
}

const struct probe_way probe_nmi_ways[] = {
	WAY(in_nmi),
	WAY(from_nmi),
	{},
};
