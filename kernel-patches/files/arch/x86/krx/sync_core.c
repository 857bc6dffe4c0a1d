// SPDX-License-Identifier: GPL-2.0-only
/* One copy of an IRET, which cannot be proven, so that it takes one reviewed entry. */

#include <linux/export.h>
#include <linux/sync_core.h>

noinstr void krx_iret_to_self(void)
{
	iret_to_self();
}
EXPORT_SYMBOL(krx_iret_to_self);
