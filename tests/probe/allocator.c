// SPDX-License-Identifier: GPL-2.0-only
/* Keeps the page allocator busy, also while tasks are frozen, as a network driver would. */
#include <linux/gfp.h>
#include <linux/mm.h>
#include <linux/moduleparam.h>
#include <linux/workqueue.h>

#define PAGES_AT_ONCE 300

static void allocate_and_free(struct work_struct *work)
{
	struct page *page, *next;
	LIST_HEAD(pages);

	for (int i = 0; i < PAGES_AT_ONCE && (page = alloc_page(GFP_NOWAIT)); i++)
		list_add(&page->lru, &pages);
	list_for_each_entry_safe(page, next, &pages, lru)
		__free_page(page);
	schedule_delayed_work(to_delayed_work(work), HZ / 20);
}

static DECLARE_DELAYED_WORK(allocation, allocate_and_free);

static int start(const char *value, const struct kernel_param *parameter)
{
	schedule_delayed_work(&allocation, 0);
	return 0;
}

static void stop(void *unused)
{
	cancel_delayed_work_sync(&allocation);
}

static const struct kernel_param_ops parameter = { .set = start, .free = stop };
module_param_cb(keeps_allocating, &parameter, NULL, 0200);
