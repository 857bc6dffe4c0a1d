/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tables that say where code is lie in the code region, and are read through
 * here. They are written with plain stores, until they are sealed.
 */
#ifndef _LINUX_KRX_TABLE_H
#define _LINUX_KRX_TABLE_H

#include <linux/types.h>

#ifdef CONFIG_KRX

/* As memcpy(), but @src may also be in a table. It may not be an instruction. */
void krx_read_table(void *dst, const void *src, size_t len);

/* The value of @entry, an lvalue in a table or in data. */
#define krx_table(entry)						\
({									\
	/* The comma drops any const. */				\
	typeof(((void)0, (entry))) __copy;				\
									\
	krx_read_table(&__copy, &(entry), sizeof(__copy));		\
	__copy;								\
})

#else

#define krx_table(entry)	(entry)

#endif

#endif /* _LINUX_KRX_TABLE_H */
