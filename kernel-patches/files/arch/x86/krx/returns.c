// SPDX-License-Identifier: GPL-2.0-only
/* Finds hidden return addresses for the unwinder, and leaves no secret on the stack. */

#include <linux/kprobes.h>
#include <linux/krx_table.h>
#include <linux/string.h>

#include <asm/krx_arch.h>
#include <asm/krx_returns.h>
#include <asm/orc_types.h>

static __always_inline u32 secret_of(const struct orc_entry *row)
{
	u32 copy, secret;

	krx_read_table(&copy, (const void *)row + offsetof(struct orc_entry, krx_secret),
		       sizeof(copy));
	secret = copy;
	memzero_explicit(&copy, sizeof(copy));
	return secret;
}

bool krx_hides_return_address(const struct orc_entry *row)
{
	return secret_of(row);
}
NOKPROBE_SYMBOL(krx_hides_return_address);

/* Before the function has encrypted it and after it has decrypted it, @word is negative. */
unsigned long krx_decrypt(const struct orc_entry *row, unsigned long word)
{
	return (long)word < 0 ? word : word ^ (s32)secret_of(row);
}
NOKPROBE_SYMBOL(krx_decrypt);

unsigned long krx_real_address(const struct orc_entry *row, unsigned long lower,
			       unsigned long upper)
{
	return secret_of(row) & KRX_DECOY_IS_UPPER ? lower : upper;
}
NOKPROBE_SYMBOL(krx_real_address);
