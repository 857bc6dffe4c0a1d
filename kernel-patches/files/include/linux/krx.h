/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The way in for code that has to handle code: loading, patching, tracing and
 * trap decoding. None of it is exported to modules.
 */
#ifndef _LINUX_KRX_H
#define _LINUX_KRX_H

#include <linux/string.h>
#include <linux/types.h>
#include <linux/uaccess.h>

#ifdef CONFIG_KRX

/* /sys/kernel/krx */
extern struct kobject *krx_kobj;

/* Room that the linker script makes for a copy of one table and the flags of another. */
extern unsigned long krx_mcount_loc[], krx_bugs_done[];

/* Unmap every alias of new memory in the code region. Ignores data and NULL. */
int krx_hide_code(void *addr);
/* Clear memory from execmem_alloc() that is about to be freed. Ignores NULL. */
void krx_wipe_execmem(void *addr);
/* Clear all free memory, after hibernation has left copies of code there. */
void krx_wipe_free_pages(void);

/* Where the code region maps this frame, or NULL if it does not. */
const void *krx_code_in_frame(unsigned long pfn);

/* False, with a message, if one of @count frames from @pfn on holds code. */
bool krx_may_map(unsigned long pfn, unsigned long count);

/* The accessor. Returns how many bytes a fault left uncopied. */
size_t __krx_read_code(void *dst, const void *src, size_t len);

/* As copy_from_kernel_nofault(), but @src may be code. */
long krx_read_code(void *dst, const void *src, size_t len);

/* As memcmp(), but @code may be code. */
int krx_compare_code(const void *code, const void *data, size_t len);

/* As memcpy(), but @src may be code. Safe in noinstr code. */
static __always_inline void krx_copy_code(void *dst, const void *src, size_t len)
{
	__krx_read_code(dst, src, len);
}

/* As *(type *)ptr, but @ptr may point to code. Safe in noinstr code. */
#define krx_code_value(type, ptr)					\
({									\
	type __value = 0;						\
									\
	krx_copy_code(&__value, (const void *)(ptr), sizeof(__value));	\
	__value;							\
})

#else /* !CONFIG_KRX */

static inline int krx_hide_code(void *addr) { return 0; }
static inline void krx_wipe_execmem(void *addr) { }
static inline void krx_wipe_free_pages(void) { }
static inline const void *krx_code_in_frame(unsigned long pfn) { return NULL; }
static inline bool krx_may_map(unsigned long pfn, unsigned long count) { return true; }

#define krx_read_code			copy_from_kernel_nofault
#define krx_compare_code		memcmp
#define krx_copy_code			memcpy
#define krx_code_value(type, ptr)	(*(type *)(ptr))

#endif /* CONFIG_KRX */

#endif /* _LINUX_KRX_H */
