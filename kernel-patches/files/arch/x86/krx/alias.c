// SPDX-License-Identifier: GPL-2.0-only
/*
 * Code is mapped in the code region and nowhere else. Its frames would also
 * show in the direct map and, if they once belonged to the image, in the
 * image's mapping. Both lie below the limit, where anything may be read.
 */

#include <linux/krx.h>
#include <linux/mm.h>
#include <linux/set_memory.h>
#include <linux/vmalloc.h>

#include <asm/krx_arch.h>
#include <asm/tlbflush.h>

#include "mmu.h"

void krx_hide_kernel_text(void)
{
	unsigned long pages = PFN_UP(__stop_krx_tables - _stext);

	if (set_memory_np_noalias((unsigned long)lm_alias(_stext), pages))
		panic("krx: cannot take the kernel's text out of the direct map");
}

/* The image gives back its init data and its padding, but keeps them mapped. */
static int unmap_from_image(struct page *page)
{
	unsigned long offset = PFN_PHYS(page_to_pfn(page)) - __pa_symbol(_text);

	if (offset >= roundup(_brk_end, PMD_SIZE) - (unsigned long)_text)
		return 0;

	return set_memory_np_noalias((unsigned long)_text + offset, 1);
}

static bool is_code(const void *addr)
{
	return addr >= (void *)_krx_edata;
}

static void unmark_code(struct vm_struct *area)
{
	for (unsigned int i = 0; i < area->nr_pages; i++)
		krx_unmark_code_frame(page_to_pfn(area->pages[i]));
}

/* vfree() puts the pages back into the direct map: see VM_FLUSH_RESET_PERMS. */
int krx_hide_code(void *addr)
{
	struct vm_struct *area;
	int err = 0;

	if (!is_code(addr))
		return 0;

	area = find_vm_area(addr);
	for (unsigned int i = 0; !err && i < area->nr_pages; i++)
		err = krx_mark_code_frame(page_to_pfn(area->pages[i]), addr + i * PAGE_SIZE) ?:
		      set_direct_map_invalid_noflush(area->pages[i]) ?:
		      unmap_from_image(area->pages[i]);

	flush_tlb_all();
	if (err)
		unmark_code(area);
	return err;
}

/* Data too: a module's init data holds the address of each of its symbols. */
void krx_wipe_execmem(void *addr)
{
	struct vm_struct *area = addr ? find_vm_area(addr) : NULL;
	int err;

	if (!area)
		return;

	/* Both only edit entries that exist, so neither can run out of memory. */
	err = set_memory_nx((unsigned long)addr, area->nr_pages);
	unmark_code(area);
	if (!WARN_ON_ONCE(err || set_memory_rw((unsigned long)addr, area->nr_pages)))
		memzero_explicit(addr, (size_t)area->nr_pages * PAGE_SIZE);
}
