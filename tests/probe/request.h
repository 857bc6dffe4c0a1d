/* SPDX-License-Identifier: GPL-2.0-only */
/* What the probe program asks of /dev/krx-probe. */
#ifndef KRX_PROBE_REQUEST_H
#define KRX_PROBE_REQUEST_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define PROBE_MAX_BYTES 2048

struct probe_request {
	char way[32];
	__u64 address;
	__u64 argument;
	__u8 bytes[PROBE_MAX_BYTES];
};

/* Returns how many of @bytes the read has filled. */
#define PROBE_READ _IOWR('k', 1, struct probe_request)

#endif
