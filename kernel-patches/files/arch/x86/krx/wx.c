// SPDX-License-Identifier: GPL-2.0-only
/*
 * The W^X check walks the kernel's page tables, and so also finds what did not
 * go through the MMU guard. It reports, and changes nothing.
 */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/kobject.h>
#include <linux/krx.h>
#include <linux/memory_hotplug.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/workqueue.h>

#include <asm/krx_arch.h>
#include <asm/krx_backend.h>
#include <asm/mshyperv.h>
#include <asm/realmode.h>
#include <asm/set_memory.h>

/* Any user can ask for a check by loading a filter. Spend at most 1% of a CPU. */
#define PAUSE_PER_WORK	100

static unsigned long checks, bad_pages;
static unsigned long pause;

/* The executable pages that have to lie below the limit. */
static bool is_listed(unsigned long address, unsigned long size)
{
	/* Other CPUs start in the first megabyte. */
	if (real_mode_header && address >= (unsigned long)__va(real_mode_header->text_start) &&
	    address + size <= (unsigned long)__va(PAGE_ALIGN(real_mode_header->ro_end)))
		return true;

#if IS_ENABLED(CONFIG_HYPERV)
	/* The hypervisor fills it. */
	if (address == (unsigned long)hv_hypercall_pg && size == PAGE_SIZE)
		return true;
#endif
	return false;
}

/* What is wrong with the mapping at @address, if anything. Sets its @size. */
static const char *find_fault(unsigned long address, unsigned long *size)
{
	unsigned int level;
	bool nx, unused;
	pte_t *entry = lookup_address_in_pgd_attr(pgd_offset_k(address), address,
						  &level, &nx, &unused);
	pteval_t flags = entry ? pte_flags(ptep_get(entry)) : 0;

	*size = min(page_level_size(level), PGDIR_SIZE);
	if (flags & _PAGE_PRESENT && pgprot_val(krx_with_key(address, __pgprot(flags))) & ~flags)
		return "code without its protection key";
	if (nx || (flags & (_PAGE_PRESENT | _PAGE_NX)) != _PAGE_PRESENT)
		return NULL;
	/* The lookup's own result for the upper levels is never true in this kernel. */
	if (flags & _PAGE_RW)
		return "writable and executable";
	if (address < krx_limit() && !is_listed(address, *size))
		return "executable data";
	return NULL;
}

static void check_wx(struct work_struct *work)
{
	unsigned long address = ~__VIRTUAL_MASK;
	unsigned long start = jiffies, pages = 0, size;

	/* These keep page tables from being freed. */
	get_online_mems();
	mmap_write_lock(&init_mm);
	do {
		const char *fault = find_fault(address, &size);

		if (fault && !pages)
			pr_crit("W^X: %pS is %s\n", (void *)address, fault);
		if (fault)
			pages += PHYS_PFN(size);
		address = ALIGN_DOWN(address, size) + size;
		if (size > PAGE_SIZE || IS_ALIGNED(address, PMD_SIZE))
			cond_resched();
	} while (address);
	mmap_write_unlock(&init_mm);
	put_online_mems();

	WRITE_ONCE(pause, min((jiffies - start) * PAUSE_PER_WORK, 600UL * HZ));
	WRITE_ONCE(bad_pages, pages);
	/* Whoever sees the new count also sees its result. */
	smp_store_release(&checks, checks + 1);
}

static DECLARE_DELAYED_WORK(wx_work, check_wx);

void krx_check_wx_soon(void)
{
	/* Until the image is sealed all of it would be reported, as it would without NX. */
	if (kernel_set_to_readonly && (__supported_pte_mask & _PAGE_NX))
		queue_delayed_work(system_unbound_wq, &wx_work, max(READ_ONCE(pause), 1UL * HZ));
}

static int module_changed(struct notifier_block *block, unsigned long state, void *module)
{
	if (state == MODULE_STATE_LIVE)
		krx_check_wx_soon();
	return NOTIFY_DONE;
}

static struct notifier_block module_notifier = { .notifier_call = module_changed };

static ssize_t wx_checks_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	/* Pairs with the store in check_wx(). */
	return sysfs_emit(buf, "%lu\n", smp_load_acquire(&checks));
}

static ssize_t wx_pages_show(struct kobject *kobj, struct kobj_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lu\n", READ_ONCE(bad_pages));
}

static struct kobj_attribute wx_checks_attr = __ATTR_RO(wx_checks);
static struct kobj_attribute wx_pages_attr = __ATTR_RO(wx_pages);

static const struct attribute *wx_attrs[] = {
	&wx_checks_attr.attr,
	&wx_pages_attr.attr,
	NULL
};

static int __init wx_init(void)
{
	return register_module_notifier(&module_notifier) ?: sysfs_create_files(krx_kobj, wx_attrs);
}
late_initcall(wx_init);
