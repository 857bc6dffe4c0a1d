// SPDX-License-Identifier: GPL-2.0-only
/* Cuts the ranges that arch/x86/krx/vmlinux.lds.h marks into units. */

#include "mkplan.h"

#define PAGE_SHIFT	12

struct krx_plan plan;
struct krx_unit *units;

/* In the order of the linker script. */
static const char * const range_names[] = { "main", "sched", "lock", "static_call" };

static u32 range_bound(const char *bound, const char *range)
{
	char name[64];

	snprintf(name, sizeof(name), "__krx_range_%s_%s", bound, range);
	return symbol_offset(name);
}

static int compare_starts(const void *a, const void *b)
{
	s64 distance = (s64)((const struct krx_unit *)a)->start -
		       ((const struct krx_unit *)b)->start;

	return distance < 0 ? -1 : distance > 0;
}

static struct krx_unit *read_rows(const Elf64_Shdr *section, size_t count)
{
	const struct krx_unit_row *rows = (const void *)(vmlinux.file + section->sh_offset);
	struct krx_unit *listed = allocate(count, sizeof(*listed));

	for (size_t i = 0; i < count; i++) {
		if (rows[i].version != KRX_UNITS_VERSION)
			errx(1, "a unit has version %u: rebuild with this kernel's plugin",
			     rows[i].version);
		listed[i].start = section->sh_addr + i * sizeof(*rows) + rows[i].start -
				  vmlinux.text;
		listed[i].size = rows[i].size;
		listed[i].entry = rows[i].entry;
		listed[i].alignment_log = rows[i].alignment_log;
	}
	qsort(listed, count, sizeof(*listed), compare_starts);
	return listed;
}

static void add_range(const char *name, const struct krx_unit *listed, size_t count)
{
	struct krx_range *range = &plan.ranges[plan.range_count++];
	/* A label or a table's row may stand at the very end, and needs a unit too. */
	u32 used = range_bound("used", name) + 1;
	u32 next;

	range->first_unit = plan.unit_count;
	range->start = range_bound("start", name);
	range->end = range_bound("end", name);
	if (range > plan.ranges && range->start < range[-1].end)
		errx(1, "the range %s is out of order", name);

	next = range->start;
	for (const struct krx_unit *unit = listed; unit < listed + count; unit++) {
		if (unit->start < range->start || unit->start >= range->end)
			continue;
		if (!krx_unit_fits(unit, next, used, PAGE_SHIFT))
			errx(1, "the unit at _text+%#x is malformed", unit->start);
		if (unit->start > next)
			units[plan.unit_count++] = krx_gap(next, unit->start, PAGE_SHIFT);
		units[plan.unit_count++] = *unit;
		next = unit->start + unit->size;
	}
	units[plan.unit_count++] = krx_gap(next, used, PAGE_SHIFT);

	range->unit_count = plan.unit_count - range->first_unit;
	if (krx_room_needed(units + range->first_unit, range->unit_count) >
	    range->end - range->start)
		errx(1, "the range %s has no room for alignment: see arch/x86/krx/vmlinux.lds.h",
		     name);
}

void find_units(void)
{
	const Elf64_Shdr *section = find_section(KRX_UNITS_SECTION);
	size_t count = section->sh_size / sizeof(struct krx_unit_row);
	const struct krx_unit *listed = read_rows(section, count);

	units = allocate(2 * count + ARRAY_SIZE(range_names), sizeof(*units));
	for (int i = 0; i < ARRAY_SIZE(range_names); i++)
		add_range(range_names[i], listed, count);
}

struct krx_unit *unit_at(s64 offset)
{
	for (u32 i = 0; i < plan.range_count; i++) {
		const struct krx_range *range = &plan.ranges[i];
		struct krx_unit *unit;

		if (offset < range->start || offset >= range->end)
			continue;
		unit = krx_find_unit(units + range->first_unit, range->unit_count, offset);
		if (!unit || offset >= unit->start + unit->size)
			errx(1, "something refers to _text+%#llx, where there is no code",
			     (long long)offset);
		return unit;
	}
	return NULL;
}
