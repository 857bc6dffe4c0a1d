// SPDX-License-Identifier: GPL-2.0-only
/* Leads krx-symbolize from a crash dump to the modules' symbols, with no debug types. */

#include <linux/init.h>
#include <linux/module.h>
#include <linux/vmcore_info.h>

#if defined(CONFIG_MODULES) && defined(CONFIG_KALLSYMS)
static int __init describe_modules(void)
{
	if (!vmcoreinfo_note)
		return 0;

	VMCOREINFO_OFFSET(module, list);
	VMCOREINFO_OFFSET(module, name);
	VMCOREINFO_OFFSET(module, mem);
	VMCOREINFO_OFFSET(module, kallsyms);
	VMCOREINFO_STRUCT_SIZE(module_memory);
	VMCOREINFO_OFFSET(module_memory, size);
	VMCOREINFO_NUMBER(MOD_RODATA);
	VMCOREINFO_NUMBER(MOD_INIT_TEXT);
	VMCOREINFO_OFFSET(mod_kallsyms, num_symtab);
	VMCOREINFO_OFFSET(mod_kallsyms, strtab);

	/* These go without saying, since the note has only one page. */
	BUILD_BUG_ON(MOD_TEXT || offsetof(struct module_memory, base) ||
		     offsetof(struct mod_kallsyms, symtab));

	/* kdump writes the note anew at the crash, but a hypervisor takes it as it is. */
	final_note(append_elf_note(vmcoreinfo_note, VMCOREINFO_NOTE_NAME, 0, vmcoreinfo_data,
				   vmcoreinfo_size));
	return 0;
}
subsys_initcall_sync(describe_modules);
#endif
