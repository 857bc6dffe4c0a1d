// SPDX-License-Identifier: GPL-2.0-only
/* Reads its own data, or with code=1 the kernel's code, through the manual's assembly. */

#include <linux/delay.h>
#include <linux/module.h>

unsigned long load_word(const void *address);

static bool code;
module_param(code, bool, 0);

static const unsigned long data = 42;

static int __init my_driver_init(void)
{
	pr_info("my-driver: read %lu\n", load_word(code ? (const void *)msleep : &data));
	return 0;
}
module_init(my_driver_init);

static void __exit my_driver_exit(void)
{
}
module_exit(my_driver_exit);

MODULE_DESCRIPTION("A driver for the tests of kR^X's manual");
MODULE_LICENSE("GPL");
