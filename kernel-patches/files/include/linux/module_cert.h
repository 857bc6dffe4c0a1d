/* SPDX-License-Identifier: GPL-2.0-only */
/* The compiled-in certificates, which start with the module signing key's. */
#ifndef _LINUX_MODULE_CERT_H
#define _LINUX_MODULE_CERT_H

#include <linux/init.h>
#include <linux/types.h>

extern const u8 system_certificate_list[] __initconst;
extern const unsigned long module_cert_size __initconst;

#endif /* _LINUX_MODULE_CERT_H */
