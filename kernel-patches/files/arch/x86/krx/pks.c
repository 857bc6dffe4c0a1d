// SPDX-License-Identifier: GPL-2.0-only
/*
 * Protection keys for supervisor pages. A page of the code region carries a
 * denied key from the moment that it stops being writable. Keys do not apply
 * to instruction fetches, so the checks can go.
 */

#include <linux/init.h>
#include <linux/krx.h>
#include <linux/pgtable.h>

#include <asm/krx_arch.h>
#include <asm/krx_backend.h>
#include <asm/msr.h>
#include <asm/nops.h>
#include <asm/tlbflush.h>

#include "backend.h"

#define PAGE_CODE_KEY	BIT_ULL(_PAGE_BIT_PKEY_BIT0)

pgprot_t krx_with_key(unsigned long address, pgprot_t prot)
{
	pgprotval_t flags = pgprot_val(prot);

	if (krx_backend != &krx_pks || address < krx_limit())
		return prot;
	return __pgprot(flags & _PAGE_RW ? flags & ~PAGE_CODE_KEY : flags | PAGE_CODE_KEY);
}

static const char * __init obstacle(void)
{
	/* Its NMIs do not pass KRX_PARANOID_ENTER. */
	if (cpu_feature_enabled(X86_FEATURE_FRED))
		return "it needs fred=off";
	return NULL;
}

static void arm(void)
{
	wrmsrl(MSR_IA32_PKRS, KRX_KEY_DENIED);
	cr4_set_bits(X86_CR4_PKS);
}

static void disarm(void)
{
	cr4_clear_bits(X86_CR4_PKS);
}

/* Until alternatives are applied the accessor does not open the key. */
static bool __init is_readable(const void *address)
{
	u8 byte;

	return !__krx_read_code(&byte, address, sizeof(byte));
}

static bool __init passes_test(void)
{
	unsigned int level;
	pte_t *entry = lookup_address((unsigned long)_stext, &level);
	pte_t original = ptep_get(entry);
	bool passes;

	set_pte(entry, pte_set_flags(original, PAGE_CODE_KEY));
	__flush_tlb_all();
	passes = !is_readable(_stext) && is_readable(_text);
	set_pte(entry, original);
	__flush_tlb_all();

	return passes && is_readable(_stext);
}

/* One NOP, however long the check. */
static void rewrite(const struct krx_check *check, u8 *code)
{
	static const u8 nop[] = { BYTES_NOP8 };
	size_t prefixes = check->length - sizeof(nop);

	memset(code, 0x66, prefixes);
	memcpy(code + prefixes, nop, sizeof(nop));
}

const struct krx_backend krx_pks __refconst = {
	.name = "pks",
	.feature = X86_FEATURE_PKS,
	.obstacle = obstacle,
	.passes_test = passes_test,
	.arm = arm,
	.disarm = disarm,
	.rewrite = rewrite,
};
