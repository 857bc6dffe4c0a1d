/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Sites: the instructions that hold the secret with which a function hides its
 * return address. The function's unwind rows hold it too.
 *
 * The build's host tools include this too, so it includes nothing itself.
 */
#ifndef _ASM_X86_KRX_RETURNS_H
#define _ASM_X86_KRX_RETURNS_H

#define KRX_RETURNS_SECTION	".krx.returns"
#define KRX_RETURNS_VERSION	1

/* Every secret has this bit, so an encrypted kernel address lacks it. */
#define KRX_SECRET_MARK		0x80000000
#define KRX_DECOY_IS_UPPER	1

enum krx_site_kind {
	KRX_HIDE = 1,
	KRX_REVEAL,
	KRX_READ_HIDDEN,
	KRX_STORE_DECOY,
	KRX_DROP_DECOY,
	KRX_LOAD_REAL,
	KRX_READ_PAIRED,
};

/* A row of KRX_RETURNS_SECTION, from the plugin. */
struct krx_return_site {
	s32 start;		/* relative to this field; in a plan, to _text */
	u32 number;		/* the function's, from which its secret is derived */
	u8 kind;
	u8 length;
	u8 reserved;
	u8 version;
};

static inline bool krx_site_is_known(const struct krx_return_site *site)
{
	return site->version == KRX_RETURNS_VERSION && site->length >= sizeof(u32) &&
	       site->kind >= KRX_HIDE && site->kind <= KRX_READ_PAIRED;
}

static inline bool krx_site_is_for_decoys(const struct krx_return_site *site)
{
	return site->kind >= KRX_STORE_DECOY;
}

static inline void krx_fill_site(u8 *instruction, const struct krx_return_site *site, u32 secret)
{
	u8 *end = instruction + site->length;
	bool decoy_is_upper = secret & KRX_DECOY_IS_UPPER;

	switch (site->kind) {
	case KRX_STORE_DECOY:
	case KRX_DROP_DECOY:
		end[-1] = decoy_is_upper ? sizeof(u64) : 0;
		break;
	case KRX_LOAD_REAL:
		end[-1] = decoy_is_upper ? 0 : sizeof(u64);
		break;
	case KRX_READ_PAIRED:
		end[-1] = decoy_is_upper ? 0 : 0xff;
		break;
	default:
		__builtin_memcpy(end - sizeof(secret), &secret, sizeof(secret));
	}
}

#endif /* _ASM_X86_KRX_RETURNS_H */
