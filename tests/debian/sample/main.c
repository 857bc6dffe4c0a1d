// SPDX-License-Identifier: GPL-2.0-only
/* A driver that does nothing. What Kbuild adds to it decides its verdict. */

#include <linux/module.h>

static int __init sample_init(void)
{
	return 0;
}
module_init(sample_init);

static void __exit sample_exit(void)
{
}
module_exit(sample_exit);

MODULE_VERSION(__stringify(SAMPLE_VERSION));
MODULE_DESCRIPTION("A DKMS driver for the tests of kR^X's packages");
MODULE_LICENSE("GPL");
