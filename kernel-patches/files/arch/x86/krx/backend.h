/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef _X86_KRX_BACKEND_H
#define _X86_KRX_BACKEND_H

#include <linux/types.h>

/* A compare of a register with a limit, and the branch to its trap. */
struct krx_check {
	u8 length;
	u8 reg;
	bool is_percpu;
};

struct krx_backend {
	const char *name;
	unsigned int feature;
	/* Why it cannot be used on this machine, or NULL. Only during boot. */
	const char *(*obstacle)(void);
	/* Only during boot. Whether a read of code traps, and one of data does not. */
	bool (*passes_test)(void);
	/* For the calling CPU. */
	void (*arm)(void);
	void (*disarm)(void);
	/* Change @code, which is a copy of the check. */
	void (*rewrite)(const struct krx_check *check, u8 *code);
};

extern const struct krx_backend krx_pks, krx_mpx;
extern const struct krx_backend *krx_backend;

void krx_rewrite_kernel_checks(void);

#endif /* _X86_KRX_BACKEND_H */
