// SPDX-License-Identifier: GPL-2.0-only
/* What happens when a read of the code region or a return to a decoy is stopped. */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/atomic.h>
#include <linux/init.h>
#include <linux/kallsyms.h>
#include <linux/kdebug.h>
#include <linux/kprobes.h>
#include <linux/panic.h>
#include <linux/printk.h>
#include <linux/sched/debug.h>

#include <asm/krx_arch.h>
#include <asm/trap_pf.h>

#include "violation.h"

static bool panic_on_violation __ro_after_init;
static atomic_long_t violations;

static int __init parse_violation_action(char *action)
{
	if (action && !strcmp(action, "panic"))
		panic_on_violation = true;
	else if (action && !strcmp(action, "oops"))
		panic_on_violation = false;
	else
		pr_warn("ignoring krx.violation=%s: use oops or panic\n", action ?: "");

	return 0;
}
early_param("krx.violation", parse_violation_action);

long krx_violation_count(void)
{
	return atomic_long_read(&violations);
}

#define READ_OF_CODE	"read of the code region"

static void report_violation(struct pt_regs *regs, const char *what)
{
	unsigned long size, offset;

	atomic_long_inc(&violations);
	/* Syslog shows an emergency to every user, so it must not fall back to an address. */
	if (kallsyms_lookup_size_offset(regs->ip, &size, &offset))
		pr_emerg("violation: %s in %pS\n", what, (void *)regs->ip);
	else
		pr_emerg("violation: %s in unnamed code\n", what);

	if (panic_on_violation) {
		show_regs(regs);
		panic("kR^X violation");
	}
}
NOKPROBE_SYMBOL(report_violation);

void krx_stop_read(struct pt_regs *regs)
{
	report_violation(regs, READ_OF_CODE);
	die("kR^X violation", regs, 0);
}
NOKPROBE_SYMBOL(krx_stop_read);

/* Return false if this invalid opcode is not a failed range check. */
bool krx_handle_trap(struct pt_regs *regs)
{
	static const u8 trap[] = { 0x0f, 0xb9, 0xc0 };	/* ud1 %eax, %eax */

	if (user_mode(regs) || krx_compare_code((void *)regs->ip, trap, sizeof(trap)))
		return false;

	krx_stop_read(regs);
	return true;
}
NOKPROBE_SYMBOL(krx_handle_trap);

#ifdef CONFIG_KRX_RETURNS_DECOY
bool krx_is_tripwire(const struct pt_regs *regs)
{
	/* movabs $0xcccccccccccccccc, %r11 */
	static const u8 tripwires[] = { 0x49, 0xbb, [2 ... 9] = 0xcc };

	for (int passed = 3; passed <= sizeof(tripwires); passed++)
		if (!krx_compare_code((void *)regs->ip - passed, tripwires, sizeof(tripwires)))
			return true;
	return false;
}
NOKPROBE_SYMBOL(krx_is_tripwire);

void krx_stop_return(struct pt_regs *regs)
{
	report_violation(regs, "return to a decoy");
	die("kR^X violation", regs, 0);
}
NOKPROBE_SYMBOL(krx_stop_return);
#endif

/*
 * A read that starts in the data and runs on is stopped by the guard, and with
 * pks every read is stopped by the MMU. The key cannot tell a plain write from
 * one that reads first. The caller goes on to oops.
 */
void krx_note_page_fault(struct pt_regs *regs, unsigned long error_code,
			 unsigned long address)
{
	bool is_read = !(error_code & (X86_PF_WRITE | X86_PF_INSTR)) || error_code & X86_PF_PK;

	if (address >= krx_limit() && is_read)
		report_violation(regs, READ_OF_CODE);
}
NOKPROBE_SYMBOL(krx_note_page_fault);
