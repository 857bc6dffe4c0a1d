// SPDX-License-Identifier: GPL-2.0-only
/*
 * The MMU guard: which frames hold code, and what the kernel's own mapping
 * interfaces may therefore not do.
 */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/krx.h>
#include <linux/mm.h>
#include <linux/printk.h>
#include <linux/xarray.h>

#include <asm/krx_arch.h>
#include <asm/set_memory.h>

#include "mmu.h"

/* The page number of each frame, but for the kernel's own text and tables. */
static DEFINE_XARRAY(code_frames);

int krx_mark_code_frame(unsigned long pfn, const void *page)
{
	void *number = xa_mk_value(PFN_DOWN((unsigned long)page));

	return xa_err(xa_store(&code_frames, pfn, number, GFP_KERNEL));
}

void krx_unmark_code_frame(unsigned long pfn)
{
	xa_erase(&code_frames, pfn);
}

const void *krx_code_in_frame(unsigned long pfn)
{
	unsigned long offset = PFN_PHYS(pfn) - __pa_symbol(_stext);
	void *number = xa_load(&code_frames, pfn);

	if (offset < __stop_krx_tables - _stext)
		return _stext + offset;
	return number ? (void *)(xa_to_value(number) << PAGE_SHIFT) : NULL;
}

static bool holds_code(unsigned long pfn, unsigned long count)
{
	if (!count)
		return false;
	if (pfn < PFN_DOWN(__pa_symbol(__stop_krx_tables)) &&
	    pfn + count > PFN_DOWN(__pa_symbol(_stext)))
		return true;

	return xa_find(&code_frames, &pfn, pfn + count - 1, XA_PRESENT);
}

static bool refuse(const char *what)
{
	pr_warn_ratelimited("refused to %s\n", what);
	return false;
}

bool krx_may_map(unsigned long pfn, unsigned long count)
{
	return !holds_code(pfn, count) || refuse("map code a second time");
}

/* Whether any of @count pages from @address on is code, as far as @entry maps them. */
static bool maps_code(unsigned long address, unsigned long count, pte_t entry, int level)
{
	unsigned long pages = PHYS_PFN(page_level_size(level));
	unsigned long offset = PHYS_PFN(address) % pages;
	/* In a large page's entry the lowest bit of the frame number is a flag. */
	unsigned long first = ALIGN_DOWN(pte_pfn(entry), pages);

	return holds_code(first + offset, min(count, pages - offset));
}

static bool is_executable(pteval_t flags)
{
	return (flags & (_PAGE_PRESENT | _PAGE_NX)) == _PAGE_PRESENT;
}

bool krx_may_protect(unsigned long address, unsigned long count, pte_t entry,
		     int level, pgprot_t set, pgprot_t clear)
{
	bool is_data_region = address < krx_limit();
	pteval_t old = pte_flags(entry);
	pteval_t new = (old & ~pgprot_val(clear)) | pgprot_val(set);
	pteval_t gained = new & ~old;

	if (gained & (is_data_region ? _PAGE_PRESENT : _PAGE_RW) &&
	    maps_code(address, count, entry, level))
		return refuse(is_data_region ? "map code a second time" : "make code writable");

	/* The boot has its exceptions, and the W^X check sees what it leaves. */
	if (!kernel_set_to_readonly || !(__supported_pte_mask & _PAGE_NX) || !is_executable(new))
		return true;
	if (is_executable(old) && !(gained & _PAGE_RW))
		return true;

	if (new & _PAGE_RW)
		return refuse("make a page writable and executable");
	return !is_data_region || refuse("make data executable");
}
