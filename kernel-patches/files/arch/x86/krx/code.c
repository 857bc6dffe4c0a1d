// SPDX-License-Identifier: GPL-2.0-only
/* Conveniences around the accessor, for the kernel's own readers of code. */

#include <linux/kprobes.h>
#include <linux/krx.h>
#include <linux/minmax.h>

#include <asm/krx_arch.h>

long krx_read_code(void *dst, const void *src, size_t len)
{
	if (!copy_from_kernel_nofault_allowed(src, len))
		return -ERANGE;

	return __krx_read_code(dst, src, len) ? -EFAULT : 0;
}
NOKPROBE_SYMBOL(krx_read_code);

int krx_compare_code(const void *code, const void *data, size_t len)
{
	u8 chunk[64];
	int diff = 0;

	while (len && !diff) {
		size_t size = min(len, sizeof(chunk));

		if (__krx_read_code(chunk, code, size)) {
			diff = -1;
			break;
		}
		diff = memcmp(chunk, data, size);
		code += size;
		data += size;
		len -= size;
	}

	/* The stack is readable. */
	memzero_explicit(chunk, sizeof(chunk));
	return diff;
}
NOKPROBE_SYMBOL(krx_compare_code);

/**
 * krx_decode_insn - decode the kernel instruction at @addr, which may be code
 * @insn: the result, complete: the insn_get_*() helpers read nothing more
 * @addr: where the instruction starts
 * @max_len: how many bytes it may span
 *
 * Return: as insn_decode().
 */
int krx_decode_insn(struct insn *insn, const void *addr, int max_len)
{
	u8 bytes[MAX_INSN_SIZE];
	int len = clamp(max_len, 0, MAX_INSN_SIZE);
	int ret;

	/* The last instruction of a mapping is followed by a fault. */
	len -= __krx_read_code(bytes, addr, len);
	ret = insn_decode(insn, bytes, len, INSN_MODE_KERN);

	insn->next_byte = addr + (insn->next_byte - bytes);
	insn->end_kaddr = addr + len;
	insn->kaddr = addr;

	memzero_explicit(bytes, sizeof(bytes));
	return ret;
}
NOKPROBE_SYMBOL(krx_decode_insn);
