// SPDX-License-Identifier: GPL-2.0-only
/*
 * A hibernation image holds the code as it runs. Writing it and reading it back
 * leave pieces in buffers and staging pages, some of them another kernel's.
 */

#include <linux/gfp.h>
#include <linux/highmem.h>
#include <linux/krx.h>
#include <linux/memory_hotplug.h>
#include <linux/mm.h>
#include <linux/set_memory.h>

#include <asm/sections.h>

#include "internal.h"

static void wipe_if_free(struct zone *zone, struct page *page)
{
	guard(spinlock_irq)(&zone->lock);

	if (is_free_buddy_page(page) && kernel_page_present(page)) {
		clear_highpage(page);
		kernel_poison_pages(page, 1);
	}
}

void krx_wipe_free_pages(void)
{
	struct zone *zone;

	/*
	 * No image holds this page, so it keeps what the resuming kernel had
	 * there. Its one variable, in_suspend, has done its work.
	 */
	memset((void *)&__nosave_begin, 0, &__nosave_end - &__nosave_begin);

	for_each_populated_zone(zone) {
		/* A page that moved to a CPU's own list would be neither wiped nor zeroed. */
		zone_pcp_disable(zone);
		for (unsigned long pfn = zone->zone_start_pfn; pfn < zone_end_pfn(zone); pfn++) {
			struct page *page = pfn_to_online_page(pfn);

			if (page && page_zone(page) == zone)
				wipe_if_free(zone, page);
			cond_resched();
		}
		zone_pcp_enable(zone);
	}
}
