// SPDX-License-Identifier: GPL-2.0-only
/*
 * The assembly that enters a guest calls other code and refills the return
 * stack buffer, which no module may do with a plain return address. So it is
 * built in even where KVM is not, and with it the variables that it reads.
 */

#include <linux/export.h>
#include <linux/kvm_host.h>

#include "krx_entry.h"
#include "svm/svm.h"

__visible bool kvm_rebooting;
EXPORT_SYMBOL_GPL(kvm_rebooting);

#if IS_ENABLED(CONFIG_KVM_INTEL)
EXPORT_SYMBOL_GPL(__vmx_vcpu_run);

asmlinkage void vmx_vmexit(void);
EXPORT_SYMBOL_GPL(vmx_vmexit);

asmlinkage void vmx_do_interrupt_irqoff(unsigned long entry);
EXPORT_SYMBOL_GPL(vmx_do_interrupt_irqoff);

asmlinkage void vmx_do_nmi_irqoff(void);
EXPORT_SYMBOL_GPL(vmx_do_nmi_irqoff);

DEFINE_STATIC_CALL_NULL(vmx_update_host_rsp, vmx_update_host_rsp);
EXPORT_STATIC_CALL_GPL(vmx_update_host_rsp);

DEFINE_STATIC_CALL_NULL(vmx_spec_ctrl_restore_host, vmx_spec_ctrl_restore_host);
EXPORT_STATIC_CALL_GPL(vmx_spec_ctrl_restore_host);
#endif

#if IS_ENABLED(CONFIG_KVM_AMD)
EXPORT_SYMBOL_GPL(__svm_vcpu_run);
#ifdef CONFIG_KVM_AMD_SEV
EXPORT_SYMBOL_GPL(__svm_sev_es_vcpu_run);
#endif

DEFINE_PER_CPU(struct svm_cpu_data, svm_data);
EXPORT_PER_CPU_SYMBOL_GPL(svm_data);
#endif
