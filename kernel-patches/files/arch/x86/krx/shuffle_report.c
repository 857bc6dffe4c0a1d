// SPDX-License-Identifier: GPL-2.0-only
/* Says in the log what the decompressor did. */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/init.h>
#include <linux/printk.h>

#include <asm/krx_shuffle.h>
#include <asm/krx_plan.h>

__visible struct krx_boot_report krx_boot_report __initdata;

static int __init report_shuffle(void)
{
	const struct krx_boot_report *report = &krx_boot_report;

	if (!report->units) {
		pr_notice("KASLR is off, so functions stay in the order of their files\n");
		return 0;
	}

	pr_info("shuffled %u units and %u stubs in %llu cycles, after %llu for decompression\n",
		report->units, report->stubs, report->shuffle_cycles, report->decompress_cycles);
	if (!report->seed_is_strong)
		pr_warn("the order of functions was drawn from the clock: provide RDRAND, or boot by UEFI with a random number generator\n");
	return 0;
}
early_initcall(report_shuffle);
