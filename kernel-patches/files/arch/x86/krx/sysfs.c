// SPDX-License-Identifier: GPL-2.0-only
/* /sys/kernel/krx */

#include <linux/init.h>
#include <linux/kobject.h>
#include <linux/krx.h>
#include <linux/sysfs.h>

#include "backend.h"
#include "violation.h"

struct kobject *krx_kobj __ro_after_init;

static ssize_t backend_show(struct kobject *kobj, struct kobj_attribute *attr,
			    char *buf)
{
	return sysfs_emit(buf, "%s\n", krx_backend->name);
}

static ssize_t violations_show(struct kobject *kobj, struct kobj_attribute *attr,
			       char *buf)
{
	return sysfs_emit(buf, "%ld\n", krx_violation_count());
}

static struct kobj_attribute backend_attr = __ATTR_RO(backend);
static struct kobj_attribute violations_attr = __ATTR_RO(violations);

static struct attribute *krx_attrs[] = {
	&backend_attr.attr,
	&violations_attr.attr,
	NULL
};

static const struct attribute_group krx_group = {
	.attrs = krx_attrs,
};

static int __init krx_sysfs_init(void)
{
	krx_kobj = kobject_create_and_add("krx", kernel_kobj);
	if (!krx_kobj)
		return -ENOMEM;

	return sysfs_create_group(krx_kobj, &krx_group);
}
subsys_initcall(krx_sysfs_init);
