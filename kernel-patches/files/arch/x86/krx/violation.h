/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _X86_KRX_VIOLATION_H
#define _X86_KRX_VIOLATION_H

long krx_violation_count(void);

#endif /* _X86_KRX_VIOLATION_H */
