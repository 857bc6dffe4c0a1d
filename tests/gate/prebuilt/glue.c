// SPDX-License-Identifier: GPL-2.0-only

#include <linux/module.h>

#include "blob.h"

static int __init glue_init(void)
{
	return blob_first("hello") == 'h' ? 0 : -EINVAL;
}
module_init(glue_init);

MODULE_DESCRIPTION("A module that links an object which the plugin did not compile");
MODULE_LICENSE("GPL");
