// SPDX-License-Identifier: GPL-2.0-only

#include <linux/module.h>

#include "load.h"

static unsigned long address;
module_param(address, ulong, 0);

static int __init ported_init(void)
{
	pr_info("loaded %016lx\n", load_word(address));
	return -EAGAIN;
}
module_init(ported_init);

MODULE_DESCRIPTION("A module whose assembly has a check. It reads a word, and does not stay");
MODULE_LICENSE("GPL");
