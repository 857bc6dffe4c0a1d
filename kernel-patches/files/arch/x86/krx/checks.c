// SPDX-License-Identifier: GPL-2.0-only
/* Finds the checks that a table lists, and has the back end rewrite them. */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/cleanup.h>
#include <linux/irqflags.h>
#include <linux/krx.h>
#include <linux/module.h>
#include <linux/printk.h>
#include <linux/sync_core.h>

#include <asm/krx_backend.h>

#include "backend.h"

#define SHORTEST_CHECK	8
#define LONGEST_CHECK	13

/* The length of the compare, or 0. */
static int decode_compare(const u8 *code, struct krx_check *check)
{
	/* cmp $_krx_edata, %rax */
	if (code[0] == 0x48 && code[1] == 0x3d)
		return 6;

	/* cmp $_krx_edata, REGISTER */
	if ((code[0] & 0xfe) == 0x48 && code[1] == 0x81 && (code[2] & 0xf8) == 0xf8) {
		check->reg = (code[0] & 1) << 3 | (code[2] & 7);
		return 7;
	}

	/* cmp _krx_percpu_limit(%rip), REGISTER */
	check->is_percpu = true;
	return (code[0] & 0xfb) == 0x48 && code[1] == 0x3b && (code[2] & 0xc7) == 0x05 ? 7 : 0;
}

/* The length of the jae, or 0. */
static int decode_branch(const u8 *code)
{
	if (code[0] == 0x73)
		return 2;
	return code[0] == 0x0f && code[1] == 0x83 ? 6 : 0;
}

static bool decode(const s32 *row, struct krx_check *check)
{
	u8 code[LONGEST_CHECK] = {};
	int compare, branch;

	*check = (struct krx_check){ .start = offset_to_ptr(row) };
	/* What a fault leaves uncopied is no part of a check. */
	krx_copy_code(code, check->start, sizeof(code));
	compare = decode_compare(code, check);
	branch = decode_branch(code + compare);
	check->length = compare + branch;

	memzero_explicit(code, sizeof(code));
	return compare && branch;
}

extern const s32 __start_krx_checks[], __stop_krx_checks[];

void __init krx_rewrite_kernel_checks(void)
{
	struct krx_check check;

	if (!krx_backend->rewrite)
		return;

	guard(irqsave)();
	for (const s32 *row = __start_krx_checks; row < __stop_krx_checks; row++)
		if (!WARN_ON_ONCE(!decode(row, &check)))
			krx_backend->rewrite(&check);
	sync_core();
}

static bool is_in_text(const struct module *mod, const u8 *start, size_t length)
{
	for_class_mod_mem_type(type, text)
		if (within_module_mem_type((unsigned long)start, mod, type) &&
		    within_module_mem_type((unsigned long)start + length - 1, mod, type))
			return true;
	return false;
}

/* A policy may have admitted a module that the verifier did not pass. */
int krx_rewrite_module_checks(struct module *mod, const s32 *rows, size_t size)
{
	struct krx_check check;

	if (!krx_backend->rewrite)
		return 0;

	for (size_t i = 0; i < size / sizeof(*rows); i++) {
		if (!is_in_text(mod, offset_to_ptr(&rows[i]), SHORTEST_CHECK) ||
		    !decode(&rows[i], &check) || !is_in_text(mod, check.start, check.length)) {
			pr_err("%s: row %zu of .krx.checks names no check: rebuild the module\n",
			       mod->name, i);
			return -ENOEXEC;
		}
		krx_backend->rewrite(&check);
	}
	return 0;
}
