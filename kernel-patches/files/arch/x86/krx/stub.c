// SPDX-License-Identifier: GPL-2.0-only
/* From a function pointer to the function's body, for those who patch, trace or name it. */

#include <linux/kprobes.h>
#include <linux/krx.h>
#include <linux/krx_stub.h>

#include <asm/krx_shuffle.h>
#include <asm/sections.h>
#include <asm/text-patching.h>

/* A stub is known by its bytes, which takes no lock and no list of modules. */
unsigned long __krx_body(unsigned long addr)
{
	unsigned long stub = round_down(addr, KRX_STUB_SIZE);
	unsigned int offset = addr - stub;
	u8 bytes[KRX_STUB_SIZE];
	unsigned int jump;

	if (addr < (unsigned long)_stext || (offset && offset != sizeof(u32)))
		return addr;

	if (!krx_read_code(bytes, (void *)stub, sizeof(bytes))) {
		jump = krx_is_endbr(bytes) ? sizeof(u32) : 0;
		if (offset <= jump && bytes[jump] == JMP32_INSN_OPCODE &&
		    get_unaligned_le32(bytes + jump + JMP32_INSN_SIZE) == KRX_STUB_MARK)
			addr += JMP32_INSN_SIZE + (s32)get_unaligned_le32(bytes + jump + 1);
	}

	/* The stack is readable. */
	memzero_explicit(bytes, sizeof(bytes));
	return addr;
}
NOKPROBE_SYMBOL(__krx_body);
