/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KRX_MISTYPED_H
#define KRX_MISTYPED_H

/* The function, under a type that the compiler believes. */
extern const unsigned int kfree_as_data asm("kfree");

#endif
