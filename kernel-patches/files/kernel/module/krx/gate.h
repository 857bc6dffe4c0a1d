/* SPDX-License-Identifier: GPL-2.0-only */
/* What the module loader calls in the gate. */
#ifndef _MODULE_KRX_GATE_H
#define _MODULE_KRX_GATE_H

#include <linux/module.h>

struct load_info;

#ifdef CONFIG_KRX_MODULE_GATE

extern struct module_attribute krx_module_attr;

int krx_gate_admit(struct load_info *info, unsigned long signed_len);
int krx_gate_check_imports(struct module *mod, const struct load_info *info);
void krx_gate_release(struct load_info *info);

#else

static inline int krx_gate_admit(struct load_info *info, unsigned long signed_len)
{
	return 0;
}

static inline int krx_gate_check_imports(struct module *mod,
					 const struct load_info *info)
{
	return 0;
}

static inline void krx_gate_release(struct load_info *info) { }

#endif /* CONFIG_KRX_MODULE_GATE */

#endif /* _MODULE_KRX_GATE_H */
