// SPDX-License-Identifier: GPL-2.0-only
/* One read through a pointer: sound with the plugin, broken without it. */

#include <linux/fs.h>
#include <linux/module.h>

static char *greeting = "hello";
module_param(greeting, charp, 0);

static int __init sample_init(void)
{
	return *greeting == 'h' ? 0 : -EINVAL;
}
module_init(sample_init);

static void __exit sample_exit(void)
{
}
module_exit(sample_exit);

/* Lets mount(2) have the kernel load it. */
MODULE_ALIAS_FS("krxsample");
MODULE_DESCRIPTION("A module for the tests of the kR^X gate");
MODULE_LICENSE("GPL");
