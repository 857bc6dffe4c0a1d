// SPDX-License-Identifier: GPL-2.0-only
/* The choice of a back end. The compiled checks stay until hardware has been seen to trap. */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/cleanup.h>
#include <linux/init.h>
#include <linux/irqflags.h>
#include <linux/printk.h>
#include <linux/string.h>

#include <asm/krx_backend.h>

#include "backend.h"

static const struct krx_backend sfi = { .name = "sfi" };

/* The cheapest first. */
static const struct krx_backend * const hardware[] __initconst = {
#ifdef CONFIG_KRX_PKS
	&krx_pks,
#endif
#ifdef CONFIG_KRX_MPX
	&krx_mpx,
#endif
	NULL
};

const struct krx_backend *krx_backend __ro_after_init = &sfi;

/* NULL leaves the choice to the CPU's features. */
static const struct krx_backend *wanted;
static bool test_unarmed __initdata;

static int __init parse_backend(char *name)
{
	name = name ?: "";
	wanted = strcmp(name, sfi.name) ? NULL : &sfi;
	for (int i = 0; hardware[i]; i++)
		if (!strcmp(name, hardware[i]->name))
			wanted = hardware[i];

	if (!wanted && strcmp(name, "auto"))
		pr_warn("ignoring krx.backend=%s: use auto, %s%sor sfi\n", name,
			IS_ENABLED(CONFIG_KRX_PKS) ? "pks, " : "",
			IS_ENABLED(CONFIG_KRX_MPX) ? "mpx, " : "");
	return 0;
}
early_param("krx.backend", parse_backend);

/* Shows that the self-test can fail. */
static int __init parse_selftest(char *mode)
{
	test_unarmed = mode && !strcmp(mode, "unarmed");
	if (!test_unarmed)
		pr_warn("ignoring krx.selftest=%s: use unarmed\n", mode ?: "");
	return 0;
}
early_param("krx.selftest", parse_selftest);

static bool __init arm_and_test(const struct krx_backend *backend)
{
	guard(irqsave)();

	if (!test_unarmed)
		backend->arm();
	if (backend->passes_test())
		return true;

	backend->disarm();
	return false;
}

static const struct krx_backend * __init choose(void)
{
	for (int i = 0; hardware[i]; i++) {
		const struct krx_backend *backend = hardware[i];
		bool is_present = boot_cpu_has(backend->feature);
		const char *obstacle;

		if (wanted ? wanted != backend : !is_present)
			continue;

		obstacle = is_present ? backend->obstacle() : "this CPU does not have it";
		if (!obstacle && !arm_and_test(backend))
			obstacle = "its self-test failed";
		if (!obstacle)
			return backend;

		pr_warn("cannot use the %s back end, because %s: falling back to sfi\n",
			backend->name, obstacle);
		break;
	}
	return &sfi;
}

/* Before alternatives are applied, and while only this CPU runs. */
void __init krx_select_backend(void)
{
	krx_backend = choose();
	for (int i = 0; hardware[i]; i++)
		if (hardware[i] != krx_backend)
			setup_clear_cpu_cap(hardware[i]->feature);

	krx_rewrite_kernel_checks();
	pr_info("back end: %s\n", krx_backend->name);
}

void krx_arm_cpu(void)
{
	if (krx_backend->arm)
		krx_backend->arm();
}
