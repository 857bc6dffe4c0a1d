// SPDX-License-Identifier: GPL-2.0-only
/* Finds the checks that a table lists, and has the back end rewrite them. */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/cleanup.h>
#include <linux/irqflags.h>
#include <linux/krx.h>
#include <linux/minmax.h>
#include <linux/module.h>
#include <linux/printk.h>
#include <linux/sync_core.h>
#include <linux/unaligned.h>

#include <asm/krx_backend.h>

#include "backend.h"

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

static bool decode(const u8 *code, struct krx_check *check)
{
	int compare = decode_compare(code, check);
	int branch = decode_branch(code + compare);

	check->length = compare + branch;
	return compare && branch;
}

/*
 * The check may be one of this file's, so none may run while it is half
 * written, as those of an inlined memcpy() would. The shortest is one word long.
 */
static void store_check(u8 *start, const u8 *code, size_t length)
{
	size_t tail = length - sizeof(u64);

	asm volatile("movq %[first], (%[start]); movq %[last], (%[start], %[tail])"
		     : : [start] "r" (start), [tail] "r" (tail),
			 [first] "r" (get_unaligned_le64(code)),
			 [last] "r" (get_unaligned_le64(code + tail))
		     : "memory");
}

/* Returns false unless a check starts at @start, and ends within @room bytes. */
static bool rewrite(u8 *start, size_t room)
{
	struct krx_check check = {};
	u8 code[LONGEST_CHECK] = {};
	bool is_check;

	/* What a fault leaves uncopied is no part of a check. */
	krx_copy_code(code, start, min(room, sizeof(code)));
	is_check = decode(code, &check) && check.length <= room;
	if (is_check) {
		krx_backend->rewrite(&check, code);
		store_check(start, code, check.length);
	}
	memzero_explicit(code, sizeof(code));
	return is_check;
}

extern const s32 __start_krx_checks[], __stop_krx_checks[];

void __init krx_rewrite_kernel_checks(void)
{
	if (!krx_backend->rewrite)
		return;

	guard(irqsave)();
	for (const s32 *row = __start_krx_checks; row < __stop_krx_checks; row++)
		WARN_ON_ONCE(!rewrite(offset_to_ptr(row), LONGEST_CHECK));
	sync_core();
}

/* How much of @mod's text lies at and behind @start. */
static size_t text_from(const struct module *mod, const void *start)
{
	for_class_mod_mem_type(type, text)
		if (within_module_mem_type((unsigned long)start, mod, type))
			return mod->mem[type].base + mod->mem[type].size - start;
	return 0;
}

/* A policy may have admitted a module that the verifier did not pass. */
int krx_rewrite_module_checks(struct module *mod, const s32 *rows, size_t size)
{
	if (!krx_backend->rewrite)
		return 0;

	for (size_t i = 0; i < size / sizeof(*rows); i++) {
		u8 *start = offset_to_ptr(&rows[i]);

		if (!rewrite(start, text_from(mod, start))) {
			pr_err("%s: row %zu of .krx.checks names no check: rebuild the module\n",
			       mod->name, i);
			return -ENOEXEC;
		}
	}
	return 0;
}
