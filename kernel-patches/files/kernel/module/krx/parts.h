/* SPDX-License-Identifier: GPL-2.0-only */
/* What the gate's files offer each other. */
#ifndef _MODULE_KRX_PARTS_H
#define _MODULE_KRX_PARTS_H

#include <crypto/sha2.h>
#include <linux/types.h>

#define KRX_HELPER	"/usr/sbin/krx-modtool"

/* The first words of both the request and the answer. */
#define KRX_PROTOCOL	"krx-gate 1"

enum krx_mode { KRX_ENFORCE, KRX_AUDIT, KRX_OFF };

/**
 * struct krx_answer - the helper's verdict, as pointers into its text
 * @text: what the helper wrote
 * @rule: the rule that the module breaks, or NULL if it passed
 * @detail: where it does so
 * @data_imports: the imports that the proof takes for data, sorted
 * @nr_data_imports: their number
 */
struct krx_answer {
	char *text;
	const char *rule;
	const char *detail;
	const char **data_imports;
	size_t nr_data_imports;
};

/* answer.c */
int krx_parse_answer(struct krx_answer *answer, size_t len);
bool krx_is_data_import(const struct krx_answer *answer, const char *name);
void krx_free_answer(struct krx_answer *answer);

/* build_key.c */
bool krx_signed_by_build_key(const void *module, size_t len, size_t signed_len);

/* helper.c */
ssize_t krx_ask_helper(const void *module, size_t len, char **text);

/* policy.c */
enum krx_mode krx_mode(void);
/* The words that a request adds for the policy, each behind a space. */
#define KRX_REQUIREMENT_SIZE	sizeof(" bits=1024 percent=100 movable=1")
void krx_copy_requirement(char requirement[KRX_REQUIREMENT_SIZE]);
bool krx_is_excepted(const u8 hash[SHA256_DIGEST_SIZE]);

#endif /* _MODULE_KRX_PARTS_H */
