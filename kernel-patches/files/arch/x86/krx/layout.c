// SPDX-License-Identifier: GPL-2.0-only
/*
 * The split of the image, from low addresses to high:
 *
 *	_text		rodata, data, init data, bss, brk, slack
 *	_krx_edata	guard
 *	_stext		text, then the tables of code addresses
 *	_sinittext	init text, up to _end
 */

#include <linux/export.h>
#include <linux/init.h>
#include <linux/memblock.h>
#include <linux/percpu.h>
#include <linux/processor.h>
#include <linux/set_memory.h>

#include <asm/krx_arch.h>
#include <asm/tlbflush.h>

/*
 * Until the per-CPU areas exist, %gs points into the image and only the static
 * per-CPU variables may be reached through it.
 */
unsigned long _krx_percpu_limit __ro_after_init = (unsigned long)__per_cpu_end;
EXPORT_SYMBOL(_krx_percpu_limit);

void __init krx_set_percpu_limit(void)
{
	unsigned long highest_base = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		highest_base = max(highest_base, per_cpu_offset(cpu));

	_krx_percpu_limit = (unsigned long)_krx_edata - highest_base;
}

/* The frames behind the slack and the guard are left to the page allocator. */
void __init krx_reserve_text(void)
{
	memblock_reserve(__pa_symbol(_stext), _end - _stext);
}

static int pages_between(const void *start, const void *end)
{
	return PFN_UP(end - start);
}

void krx_protect_image(void)
{
	/* The mapping ends with the large page that holds the end of brk. */
	void *data_end = (void *)roundup(_brk_end, PMD_SIZE);

	set_memory_ro((unsigned long)_text,
		      pages_between(_text, __end_rodata_hpage_align));
	set_memory_ro((unsigned long)_stext, pages_between(_stext, __stop_krx_tables));
	set_memory_nx((unsigned long)__start_krx_tables,
		      pages_between(__start_krx_tables, __stop_krx_tables));
	set_memory_nx((unsigned long)_text, pages_between(_text, data_end));
}

void krx_free_init_text(void)
{
	unsigned long start = (unsigned long)_sinittext;
	unsigned long end = (unsigned long)_end;

	free_init_pages("unused kernel image (init text)", start, end);

	/* The pages will hold data, which has no place above the limit. */
	for (unsigned long addr = start; addr < end; addr += PMD_SIZE)
		pmd_clear(&level2_kernel_pgt[pmd_index(addr)]);
	flush_tlb_kernel_range(start, end);
}
