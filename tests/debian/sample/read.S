/* SPDX-License-Identifier: GPL-2.0-only */
/* A read that the plugin never sees. */

#include <linux/linkage.h>

	.text
SYM_FUNC_START(sample_read)
	movq	(%rdi), %rax
	RET
SYM_FUNC_END(sample_read)
