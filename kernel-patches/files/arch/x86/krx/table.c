// SPDX-License-Identifier: GPL-2.0-only
/*
 * Pointers to tables lie in writable data. Whoever redirects one must not get
 * instructions read for them, so tables have address ranges of their own.
 */

#include <linux/kprobes.h>
#include <linux/krx.h>
#include <linux/krx_table.h>

#include <asm/krx_arch.h>

static __always_inline bool lies_in(unsigned long start, unsigned long end,
				    unsigned long addr, size_t len)
{
	return addr >= start && addr < end && len <= end - addr;
}

void krx_read_table(void *dst, const void *src, size_t len)
{
	unsigned long addr = (unsigned long)src;

	if (lies_in((unsigned long)__start_krx_tables, (unsigned long)__stop_krx_tables,
		    addr, len) ||
	    lies_in(MODULES_TABLES_VADDR, MODULES_END, addr, len))
		__krx_read_code(dst, src, len);
	else
		memcpy(dst, src, len);
}
NOKPROBE_SYMBOL(krx_read_table);
