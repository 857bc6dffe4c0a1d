/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BOOT_COMPRESSED_KRX_H
#define BOOT_COMPRESSED_KRX_H

#ifdef CONFIG_KRX_SHUFFLE
/* Before decompression, whose time is reported beside the shuffle's. */
void krx_start_clock(void);
/* How many bytes at the end of the decompressed payload are the plan. */
unsigned long krx_plan_size(const u8 *payload_end);
/* Shuffles the relocated @image, with the kernel_scratch_size bytes after the payload. */
void krx_shuffle_kernel(u8 *image, u8 *payload_end, unsigned long virt_addr);
#else
static inline void krx_start_clock(void) { }
static inline unsigned long krx_plan_size(const u8 *payload_end) { return 0; }
static inline void krx_shuffle_kernel(u8 *image, u8 *payload_end, unsigned long virt_addr) { }
#endif

#endif /* BOOT_COMPRESSED_KRX_H */
