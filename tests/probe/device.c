// SPDX-License-Identifier: GPL-2.0-only
/*
 * FOR TEST GUESTS ONLY. This driver is the bug that kR^X defends against: it
 * reads any address that it is given, in the way that the caller chooses.
 *
 * It takes no lock, because a stopped read kills the caller, who would never
 * release it. Use it from one process at a time.
 */
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/string.h>
#include <linux/uaccess.h>
#include <linux/vmalloc.h>

#include "ways.h"

/* Alone in its page, whose protection some ways change. */
u8 probe_data[PAGE_SIZE] __aligned(PAGE_SIZE);
/* The two exports only give the module an export table of each kind. */
EXPORT_SYMBOL(probe_data);

static u8 probe_out[PROBE_MAX_BYTES] __aligned(256);
static void *probe_sink;

void *probe_get_sink(void)
{
	if (!probe_sink)
		probe_sink = vmalloc(PROBE_SINK_BYTES);
	if (probe_sink)
		memset(probe_sink, 0, PROBE_SINK_BYTES);
	return probe_sink;
}
EXPORT_SYMBOL_GPL(probe_get_sink);

static const struct probe_way *find_way(const char *name)
{
	static const struct probe_way *const tables[] = {
		probe_bpf_ways,	     probe_library_ways,     probe_load_ways,
		probe_mapping_ways,  probe_string_ways,	     probe_special_ways,
		probe_fresh_ways,    probe_table_ways,	     probe_bpf_frame_ways,
		probe_register_ways, probe_spare_stack_ways, probe_switch_ways,
		probe_wakeup_ways,   probe_nmi_ways,
	};

	for (int i = 0; i < ARRAY_SIZE(tables); i++) {
		for (const struct probe_way *way = tables[i]; way->name; way++) {
			if (!strcmp(way->name, name))
				return way;
		}
	}
	return NULL;
}

/* The period is odd, so a read that is off by a power of two shows. */
static void reset_data(void)
{
	for (int i = 0; i < PROBE_MAX_BYTES - 1; i++)
		probe_data[i] = 1 + i % 251;
}

static long probe_ioctl(struct file *file, unsigned int command, unsigned long pointer)
{
	struct probe_request __user *request = (void __user *)pointer;
	struct probe probe = { .out = probe_out, .user = request->bytes };
	char name[sizeof(request->way)] = "";
	const struct probe_way *way;
	unsigned long address;
	long size;

	if (command != PROBE_READ)
		return -ENOTTY;
	if (copy_from_user(name, request->way, sizeof(name) - 1) ||
	    get_user(address, &request->address) || get_user(probe.argument, &request->argument))
		return -EINVAL;
	way = find_way(name);
	if (!way)
		return -ENOENT;

	memset(probe_out, 0, sizeof(probe_out));
	probe.address = (void *)address;
	size = way->read(&probe);
	reset_data();
	if (size > 0 && copy_to_user(request->bytes, probe_out, size))
		return -EINVAL;
	return size;
}

static const struct file_operations probe_operations = {
	.owner = THIS_MODULE,
	.unlocked_ioctl = probe_ioctl,
};

static struct miscdevice probe_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "krx-probe",
	.fops = &probe_operations,
	.mode = 0600,
};

static int __init probe_init(void)
{
	reset_data();
	return misc_register(&probe_device);
}
module_init(probe_init);

static void __exit probe_exit(void)
{
	misc_deregister(&probe_device);
	vfree(probe_sink);
}
module_exit(probe_exit);

MODULE_DESCRIPTION("Reads any kernel address; for kR^X test guests only");
MODULE_LICENSE("GPL");
