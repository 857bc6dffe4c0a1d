/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _X86_KRX_VIOLATION_H
#define _X86_KRX_VIOLATION_H

struct pt_regs;

long krx_violation_count(void);
/* Report the read that a failed check at @regs has stopped, and oops. */
void krx_stop_read(struct pt_regs *regs);

#endif /* _X86_KRX_VIOLATION_H */
