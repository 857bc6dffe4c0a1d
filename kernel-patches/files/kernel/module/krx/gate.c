// SPDX-License-Identifier: GPL-2.0-only
/*
 * Decide whether a module may load. It is done here because nothing in user
 * space sees every load.
 */

#define pr_fmt(fmt) "krx: " fmt

#include <linux/atomic.h>
#include <linux/ctype.h>
#include <linux/kobject.h>
#include <linux/krx.h>
#include <linux/slab.h>
#include <linux/sysfs.h>

#include <asm/krx_arch.h>

#include "../internal.h"
#include "gate.h"
#include "parts.h"

enum state { UNCHECKED, SIGNED, VERIFIED, EXCEPTED, AUDITED };

static const char * const state_names[] = {
	[UNCHECKED] = "unchecked",
	[SIGNED] = "signed",
	[VERIFIED] = "verified",
	[EXCEPTED] = "excepted",
	[AUDITED] = "audited",
};

/* What the gate knows of a module while it is being loaded. */
struct krx_admission {
	enum krx_mode mode;
	enum state state;
	u8 hash[SHA256_DIGEST_SIZE];
	struct krx_answer answer;
};

static atomic_long_t refusals;

/* The name is the file's to choose, and the log suggests a command with it. */
static void make_safe_name(char safe[MODULE_NAME_LEN], const char *name)
{
	strscpy(safe, name, MODULE_NAME_LEN);
	for (char *c = safe; *c; c++) {
		if (!isascii(*c) || !(isalnum(*c) || strchr("_-.", *c)))
			*c = '?';
	}
}

/* A module has failed. Return 0 if the policy lets it load all the same. */
static int apply_policy(struct krx_admission *admission, const char *module_name,
			const char *rule, const char *detail)
{
	bool enforce = admission->mode == KRX_ENFORCE;
	char name[MODULE_NAME_LEN];

	make_safe_name(name, module_name);

	if (krx_is_excepted(admission->hash)) {
		admission->state = EXCEPTED;
		pr_notice("module %s loads under an exception: %s: %s\n", name, rule, detail);
		return 0;
	}

	pr_warn("module %s %s: %s: %s; run 'krx-modtool explain %s'\n", name,
		enforce ? "refused" : "would be refused", rule, detail, name);
	if (enforce) {
		atomic_long_inc(&refusals);
		return -EPERM;
	}

	admission->state = AUDITED;
	return 0;
}

static const char *describe_helper_failure(int err)
{
	switch (err) {
	case -ENOENT:
		return KRX_HELPER " is missing";
	case -ETIMEDOUT:
		return KRX_HELPER " did not answer in time";
	case -EPIPE:
		return KRX_HELPER " ended without an answer";
	case -EPROTO:
		return KRX_HELPER " answered nonsense";
	default:
		return KRX_HELPER " could not be run";
	}
}

static int verify(struct krx_admission *admission, const struct load_info *info)
{
	struct krx_answer *answer = &admission->answer;
	ssize_t len = krx_ask_helper(info->hdr, info->len, &answer->text);
	int err = len < 0 ? len : krx_parse_answer(answer, len);

	if (err == -ERESTARTSYS)
		return err;
	if (err)
		return apply_policy(admission, info->name, "helper-failed",
				    describe_helper_failure(err));
	if (answer->rule)
		return apply_policy(admission, info->name, answer->rule, answer->detail);

	admission->state = VERIFIED;
	return 0;
}

/**
 * krx_gate_admit - decide on a module, before the loader edits its copy
 * @info: the module, with its signature cut off
 * @signed_len: its length before that
 *
 * Return: 0 if loading may go on.
 */
int krx_gate_admit(struct load_info *info, unsigned long signed_len)
{
	struct krx_admission *admission = kzalloc(sizeof(*admission), GFP_KERNEL);

	if (!admission)
		return -ENOMEM;

	info->krx = admission;
	admission->mode = krx_mode();
	sha256((const u8 *)info->hdr, info->len, admission->hash);

	if (info->sig_ok && krx_signed_by_build_key(info->hdr, info->len, signed_len)) {
		admission->state = SIGNED;
		return 0;
	}

	return admission->mode == KRX_OFF ? 0 : verify(admission, info);
}

static const char *find_code_taken_for_data(const struct load_info *info)
{
	const Elf_Shdr *symtab = &info->sechdrs[info->index.sym];
	const Elf_Sym *symbols = (void *)symtab->sh_addr;

	for (size_t i = 1; i < symtab->sh_size / sizeof(*symbols); i++) {
		const char *name = info->strtab + symbols[i].st_name;

		if (symbols[i].st_shndx == SHN_UNDEF &&
		    symbols[i].st_value >= (unsigned long)_krx_edata &&
		    krx_is_data_import(&info->krx->answer, name))
			return name;
	}
	return NULL;
}

/**
 * krx_gate_check_imports - finish the proof, now that the imports are resolved
 * @mod: the module, which gets the outcome for sysfs
 * @info: as passed to krx_gate_admit()
 *
 * Return: 0 if loading may go on.
 */
int krx_gate_check_imports(struct module *mod, const struct load_info *info)
{
	struct krx_admission *admission = info->krx;
	const char *import;
	int err = 0;

	if (admission->state == VERIFIED) {
		import = find_code_taken_for_data(info);
		if (import)
			err = apply_policy(admission, mod->name, "import-is-code", import);
	}

	static_assert(sizeof(mod->arch.krx_hash) == sizeof(admission->hash));
	memcpy(mod->arch.krx_hash, admission->hash, sizeof(admission->hash));
	mod->arch.krx_state = admission->state;
	return err;
}

void krx_gate_release(struct load_info *info)
{
	if (info->krx)
		krx_free_answer(&info->krx->answer);
	kfree(info->krx);
	info->krx = NULL;
}

static ssize_t show_module_state(struct module_attribute *attr,
				 struct module_kobject *kobj, char *buf)
{
	const struct mod_arch_specific *arch = &kobj->mod->arch;

	return sysfs_emit(buf, "%s %*phN\n", state_names[arch->krx_state],
			  SHA256_DIGEST_SIZE, arch->krx_hash);
}

struct module_attribute krx_module_attr = __ATTR(krx, 0444, show_module_state, NULL);

static ssize_t refusals_show(struct kobject *kobj, struct kobj_attribute *attr,
			     char *buf)
{
	return sysfs_emit(buf, "%ld\n", atomic_long_read(&refusals));
}

static struct kobj_attribute refusals_attr = __ATTR_RO(refusals);

static int __init gate_sysfs_init(void)
{
	return sysfs_create_file(krx_kobj, &refusals_attr.attr);
}
late_initcall(gate_sysfs_init);
