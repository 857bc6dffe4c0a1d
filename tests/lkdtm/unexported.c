// SPDX-License-Identifier: GPL-2.0-only
/* Only a kernel that is configured with LKDTM exports this. No test here calls it. */
#include <linux/bug.h>
#include <asm/special_insns.h>

void native_write_cr4(unsigned long value)
{
	WARN_ON(1);
}
