/* SPDX-License-Identifier: GPL-2.0-only */
/* How the built-in VM entry code calls kvm-intel, with no indirect branch. */
#ifndef ARCH_X86_KVM_KRX_ENTRY_H
#define ARCH_X86_KVM_KRX_ENTRY_H

#ifdef __ASSEMBLY__

#ifdef CONFIG_KRX
#define KRX_VMX_HOOK(function)	__SCT__##function
#else
#define KRX_VMX_HOOK(function)	function
#endif

#elif defined(CONFIG_KRX)

#include <linux/static_call.h>

#include "vmx/vmx.h"

DECLARE_STATIC_CALL(vmx_update_host_rsp, vmx_update_host_rsp);
DECLARE_STATIC_CALL(vmx_spec_ctrl_restore_host, vmx_spec_ctrl_restore_host);

static inline void krx_vmx_set_hooks(void)
{
	static_call_update(vmx_update_host_rsp, vmx_update_host_rsp);
	static_call_update(vmx_spec_ctrl_restore_host, vmx_spec_ctrl_restore_host);
}

static inline void krx_vmx_clear_hooks(void)
{
	static_call_update(vmx_update_host_rsp, NULL);
	static_call_update(vmx_spec_ctrl_restore_host, NULL);
}

#else

static inline void krx_vmx_set_hooks(void) { }
static inline void krx_vmx_clear_hooks(void) { }

#endif

#endif /* ARCH_X86_KVM_KRX_ENTRY_H */
