/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _ARCH_X86_KRX_MMU_H
#define _ARCH_X86_KRX_MMU_H

int krx_mark_code_frame(unsigned long pfn, const void *page);
void krx_unmark_code_frame(unsigned long pfn);

#endif
