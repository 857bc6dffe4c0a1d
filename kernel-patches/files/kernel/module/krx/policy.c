// SPDX-License-Identifier: GPL-2.0-only
/*
 * The policy in force, and /sys/kernel/krx/policy, which reads and takes it as:
 *
 *	krx-policy 1
 *	mode enforce|audit|off
 *	require bits=N percent=N movable=0|1	(optional: diversity, for the helper to judge)
 *	allow SHA256 EXPIRY	(any number; Unix time, or 0 for never)
 *	lock			(optional: no change until the next boot)
 *	end
 */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/cleanup.h>
#include <linux/fs.h>
#include <linux/hex.h>
#include <linux/kobject.h>
#include <linux/krx.h>
#include <linux/mutex.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/sysfs.h>
#include <linux/timekeeping.h>

#include "parts.h"

#define MAX_EXCEPTIONS	1024
#define MAX_ENTROPY	1024
#define MAX_TEXT_LEN	SZ_128K
#define LAST_LINE	"\nend\n"

struct exception {
	u8 hash[SHA256_DIGEST_SIZE];
	u64 expiry;
};

struct policy {
	const char *text;
	enum krx_mode mode;
	bool locked;
	char requirement[KRX_REQUIREMENT_SIZE];
	unsigned int nr_exceptions;
	struct exception exceptions[];
};

static const char * const mode_names[] = {
	[KRX_ENFORCE] = "enforce",
	[KRX_AUDIT] = "audit",
	[KRX_OFF] = "off",
};

static const struct policy default_policy = {
	.text = "krx-policy 1\nmode enforce" LAST_LINE,
	.mode = KRX_ENFORCE,
};

static int boot_mode __ro_after_init = -1;

static DEFINE_MUTEX(policy_mutex);
static const struct policy *in_force = &default_policy;

/* sysfs hands over a page at a time, so a policy is collected here first. */
static struct {
	const struct file *writer;
	char *text;
	size_t len;
} draft;

static int __init parse_boot_mode(char *name)
{
	boot_mode = match_string(mode_names, ARRAY_SIZE(mode_names), name);
	if (boot_mode < 0)
		pr_err("ignoring krx.modules=%s: use enforce, audit or off\n", name);

	return 1;
}
__setup("krx.modules=", parse_boot_mode);

enum krx_mode krx_mode(void)
{
	guard(mutex)(&policy_mutex);
	return boot_mode < 0 ? in_force->mode : boot_mode;
}

void krx_copy_requirement(char requirement[KRX_REQUIREMENT_SIZE])
{
	guard(mutex)(&policy_mutex);
	memcpy(requirement, in_force->requirement, KRX_REQUIREMENT_SIZE);
}

bool krx_is_excepted(const u8 hash[SHA256_DIGEST_SIZE])
{
	time64_t now = ktime_get_real_seconds();

	guard(mutex)(&policy_mutex);
	for (unsigned int i = 0; i < in_force->nr_exceptions; i++) {
		const struct exception *exception = &in_force->exceptions[i];

		if (!memcmp(exception->hash, hash, SHA256_DIGEST_SIZE) &&
		    (!exception->expiry || now < exception->expiry))
			return true;
	}
	return false;
}

/* Take the next line if it starts with @prefix, and return the rest of it. */
static char *take_line(char **text, const char *prefix)
{
	if (!*text || !strstarts(*text, prefix))
		return NULL;

	return strsep(text, "\n") + strlen(prefix);
}

static bool parse_exception(struct exception *exception, char *line)
{
	const char *hash = strsep(&line, " ");

	return line && strlen(hash) == 2 * SHA256_DIGEST_SIZE &&
	       !hex2bin(exception->hash, hash, SHA256_DIGEST_SIZE) &&
	       !kstrtou64(line, 10, &exception->expiry);
}

/* Words that the helper would not understand would have it refuse every module. */
static bool parse_requirement(char requirement[KRX_REQUIREMENT_SIZE], const char *line)
{
	unsigned int bits, percent, movable;

	if (sscanf(line, "bits=%u percent=%u movable=%u", &bits, &percent, &movable) != 3 ||
	    bits > MAX_ENTROPY || !percent || percent > 100 || movable > 1)
		return false;

	scnprintf(requirement, KRX_REQUIREMENT_SIZE, " bits=%u percent=%u movable=%u",
		  bits, percent, movable);
	return !strcmp(requirement + 1, line);
}

/* Cuts up @text. */
static bool parse_policy(struct policy *policy, char *text)
{
	char *line;
	int mode;

	if (!take_line(&text, "krx-policy 1\n"))
		return false;

	line = take_line(&text, "mode ");
	mode = line ? match_string(mode_names, ARRAY_SIZE(mode_names), line) : -EINVAL;
	if (mode < 0)
		return false;
	policy->mode = mode;

	line = take_line(&text, "require ");
	if (line && !parse_requirement(policy->requirement, line))
		return false;

	while ((line = take_line(&text, "allow "))) {
		if (policy->nr_exceptions == MAX_EXCEPTIONS ||
		    !parse_exception(&policy->exceptions[policy->nr_exceptions++], line))
			return false;
	}

	policy->locked = take_line(&text, "lock\n");
	return text && !strcmp(text, "end\n");
}

static void free_policy(const struct policy *policy)
{
	if (policy != &default_policy) {
		kvfree(policy->text);
		kvfree(policy);
	}
}

static int enact_draft(void)
{
	struct policy *policy;

	policy = kvzalloc(struct_size(policy, exceptions, MAX_EXCEPTIONS), GFP_KERNEL);
	if (!policy)
		return -ENOMEM;

	policy->text = kvmemdup(draft.text, draft.len + 1, GFP_KERNEL);
	if (!policy->text || !parse_policy(policy, draft.text)) {
		int err = policy->text ? -EINVAL : -ENOMEM;

		free_policy(policy);
		return err;
	}

	free_policy(in_force);
	in_force = policy;
	pr_notice("policy: mode %s, %u exceptions%s\n", mode_names[policy->mode],
		  policy->nr_exceptions, policy->locked ? ", locked" : "");
	return 0;
}

static void drop_draft(void)
{
	kvfree(draft.text);
	memset(&draft, 0, sizeof(draft));
}

static bool draft_is_complete(void)
{
	return draft.len >= strlen(LAST_LINE) &&
	       !strcmp(draft.text + draft.len - strlen(LAST_LINE), LAST_LINE);
}

static ssize_t policy_write(struct file *file, struct kobject *kobj,
			    struct bin_attribute *attr, char *buf, loff_t pos,
			    size_t count)
{
	int err = 0;

	guard(mutex)(&policy_mutex);
	if (in_force->locked)
		return -EPERM;

	if (!pos) {
		drop_draft();
		draft.text = kvzalloc(MAX_TEXT_LEN + 1, GFP_KERNEL);
		if (!draft.text)
			return -ENOMEM;
		draft.writer = file;
	}

	/* Another writer has started since. */
	if (draft.writer != file || draft.len != pos)
		return -EBUSY;

	if (count > MAX_TEXT_LEN - draft.len || memchr(buf, '\0', count)) {
		drop_draft();
		return -EINVAL;
	}

	memcpy(draft.text + draft.len, buf, count);
	draft.len += count;
	if (draft_is_complete()) {
		err = enact_draft();
		drop_draft();
	}
	return err ?: count;
}

static ssize_t policy_read(struct file *file, struct kobject *kobj,
			   struct bin_attribute *attr, char *buf, loff_t pos,
			   size_t count)
{
	guard(mutex)(&policy_mutex);
	return memory_read_from_buffer(buf, count, &pos, in_force->text,
				       strlen(in_force->text));
}

static ssize_t modules_show(struct kobject *kobj, struct kobj_attribute *attr,
			    char *buf)
{
	return sysfs_emit(buf, "%s\n", mode_names[krx_mode()]);
}

static BIN_ATTR_RW(policy, 0);
static struct kobj_attribute modules_attr = __ATTR_RO(modules);

static int __init policy_sysfs_init(void)
{
	return sysfs_create_file(krx_kobj, &modules_attr.attr) ?:
	       sysfs_create_bin_file(krx_kobj, &bin_attr_policy);
}
late_initcall(policy_sysfs_init);
