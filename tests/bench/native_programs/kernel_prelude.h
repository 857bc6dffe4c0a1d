/* SPDX-License-Identifier: GPL-2.0-only */
/* What the kernel's lib/ needs in user space, beyond the headers in its tools/include. */
#ifndef KERNEL_PRELUDE_H
#define KERNEL_PRELUDE_H

#include <limits.h>
#include <linux/compiler.h>
#include <linux/export.h>
#include <linux/kernel.h>
#include <linux/types.h>

#define MODULE_DESCRIPTION(text)
#define MODULE_LICENSE(text)
#define div_u64(dividend, divisor) ((u64)(dividend) / (u32)(divisor))
#define rcu_assign_pointer(pointer, value) WRITE_ONCE(pointer, value)
#define rcu_dereference_raw READ_ONCE
#define swab32 __builtin_bswap32
#define swab64 __builtin_bswap64

typedef int (*cmp_func_t)(const void *, const void *);
typedef int (*cmp_r_func_t)(const void *, const void *, const void *);
typedef void (*swap_func_t)(void *, void *, int);
typedef void (*swap_r_func_t)(void *, void *, int, const void *);

#endif
