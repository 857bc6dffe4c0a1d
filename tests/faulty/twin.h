/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef KRX_FAULTY_TWIN_H
#define KRX_FAULTY_TWIN_H

void call_other_twin(void (*function)(void));

#endif
