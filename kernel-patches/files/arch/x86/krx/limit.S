/* SPDX-License-Identifier: GPL-2.0-only */

#include <linux/export.h>
#include <linux/linkage.h>

/*
 * The linker script puts this section at the start of the guard. The limit is
 * defined here rather than there because modpost cannot export a symbol that
 * only the final link defines.
 *
 * The byte makes the linker give bss and brk room in the file. Without it the
 * decompressor would move the text up, over the relocations that follow it.
 */
	.section .krx.guard, "a", @progbits
SYM_DATA(_krx_edata, .byte 0)
EXPORT_SYMBOL(_krx_edata)
