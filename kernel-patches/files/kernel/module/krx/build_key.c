// SPDX-License-Identifier: GPL-2.0-only
/*
 * The key that was made for this build signs only modules that the build has
 * verified. The loader's own signature check says less: it also accepts the
 * distribution's keys and the machine owner's, with which DKMS signs.
 */

#define pr_fmt(fmt) "krx: " fmt

#include <keys/asymmetric-type.h>
#include <linux/cred.h>
#include <linux/key.h>
#include <linux/module_cert.h>
#include <linux/module_signature.h>
#include <linux/verification.h>

#include "parts.h"

static struct key *build_keyring __ro_after_init;

/* @signed_len includes the signature, which the loader has found well formed. */
bool krx_signed_by_build_key(const void *module, size_t len, size_t signed_len)
{
	size_t trailer = sizeof(struct module_signature) + strlen(MODULE_SIG_STRING);

	/* To verify_pkcs7_signature() no keyring means all the built-in keys. */
	if (!build_keyring || signed_len <= len + trailer)
		return false;

	return !verify_pkcs7_signature(module, len, module + len,
				       signed_len - len - trailer, build_keyring,
				       VERIFYING_MODULE_SIGNATURE, NULL, NULL);
}

static int __init load_build_key(void)
{
	struct key *keyring = keyring_alloc(".krx_build_key", GLOBAL_ROOT_UID,
					    GLOBAL_ROOT_GID, current_cred(),
					    KEY_POS_SEARCH | KEY_POS_WRITE | KEY_USR_VIEW |
					    KEY_USR_READ | KEY_USR_SEARCH,
					    KEY_ALLOC_NOT_IN_QUOTA, NULL, NULL);

	if (IS_ERR(keyring)) {
		pr_err("no keyring for the build key: every module needs the helper\n");
		return PTR_ERR(keyring);
	}

	x509_load_certificate_list(system_certificate_list, module_cert_size, keyring);

	/* Nobody gets to add a second key. */
	keyring->perm &= ~KEY_POS_WRITE;
	build_keyring = keyring;
	return 0;
}
late_initcall(load_build_key);
