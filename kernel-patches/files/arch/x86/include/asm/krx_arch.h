/* SPDX-License-Identifier: GPL-2.0-only */
/* What the rest of arch/x86 calls in arch/x86/krx. */
#ifndef _ASM_X86_KRX_ARCH_H
#define _ASM_X86_KRX_ARCH_H

#include <linux/krx.h>

#include <asm/insn.h>
#include <asm/pgtable_types.h>
#include <asm/sections.h>

struct orc_entry;
struct pt_regs;

/* For the unwinder. @row is a function's, and lies in a table. */
bool krx_hides_return_address(const struct orc_entry *row);
unsigned long krx_decrypt(const struct orc_entry *row, unsigned long word);
unsigned long krx_real_address(const struct orc_entry *row, unsigned long lower,
			       unsigned long upper);

/* Whether the INT3 that has trapped is one that a decoy names. */
bool krx_is_tripwire(const struct pt_regs *regs);
void krx_stop_return(struct pt_regs *regs);

#ifdef CONFIG_KRX

extern char _krx_edata[], __start_krx_tables[], __stop_krx_tables[];
extern unsigned long _krx_percpu_limit;

static inline unsigned long krx_limit(void)
{
	return (unsigned long)_krx_edata;
}

int krx_decode_insn(struct insn *insn, const void *addr, int max_len);

void krx_reserve_text(void);
void krx_set_percpu_limit(void);
void krx_protect_image(void);
void krx_hide_kernel_text(void);
void krx_free_init_text(void);

/* Whether @count pages from @address on, which @entry maps at @level, may change their flags. */
bool krx_may_protect(unsigned long address, unsigned long count, pte_t entry,
		     int level, pgprot_t set, pgprot_t clear);
void krx_check_wx_soon(void);

bool krx_handle_trap(struct pt_regs *regs);
void krx_note_page_fault(struct pt_regs *regs, unsigned long error_code,
			 unsigned long address);

#else /* !CONFIG_KRX */

#define krx_decode_insn(insn, addr, max_len) \
	insn_decode(insn, addr, max_len, INSN_MODE_KERN)

static inline unsigned long krx_limit(void) { return ULONG_MAX; }
static inline bool krx_may_protect(unsigned long address, unsigned long count, pte_t entry,
				   int level, pgprot_t set, pgprot_t clear) { return true; }
static inline void krx_check_wx_soon(void) { }
static inline void krx_reserve_text(void) { }
static inline void krx_set_percpu_limit(void) { }
static inline void krx_free_init_text(void) { }
static inline bool krx_handle_trap(struct pt_regs *regs) { return false; }
static inline void krx_note_page_fault(struct pt_regs *regs,
				       unsigned long error_code,
				       unsigned long address) { }

#endif /* CONFIG_KRX */

#endif /* _ASM_X86_KRX_ARCH_H */
