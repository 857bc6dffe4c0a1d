// SPDX-License-Identifier: GPL-2.0-only
/* Reads an imported function as if it were a variable. For tests only. */

#include <linux/module.h>

#include "mistyped.h"

static int __init mistyped_init(void)
{
	pr_info("kfree starts with %08x\n", kfree_as_data);
	return 0;
}
module_init(mistyped_init);

static void __exit mistyped_exit(void)
{
}
module_exit(mistyped_exit);

MODULE_DESCRIPTION("A module for the tests of the kR^X gate");
MODULE_LICENSE("GPL");
