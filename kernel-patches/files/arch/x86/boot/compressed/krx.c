// SPDX-License-Identifier: GPL-2.0-only
/*
 * Shuffles the kernel's functions, by BIOS and by UEFI alike. The build has
 * worked out what every reference means, so each step is one pass in order.
 */

#include "misc.h"
#include "krx.h"

#include <linux/bug.h>

#include <asm/archrandom.h>
#include <asm/kaslr.h>
#include <asm/msr.h>
#include <asm/setup_data.h>

/* There is no table of bugs here. */
#undef WARN_ON_ONCE
#define WARN_ON_ONCE(...)
#include "../../../../lib/crypto/chacha.c"
#include "../../krx/shuffle.c"

#include <asm/krx_plan.h>
#include <asm/krx_returns.h>
#ifdef CONFIG_KRX_RETURNS
#include <asm/krx_secrets.h>
#endif

u8 krx_firmware_seed[KRX_FIRMWARE_SEED_SIZE];

static u64 clock_at_start;

struct shuffle {
	u8 *image;
	u32 text;
	const struct krx_plan *plan;
	struct krx_unit *units;
	u32 *order;
	u32 *first_rows;
	u8 *copy;
};

/* Whether anything better than the clock went in. */
static bool seed_from_firmware(struct krx_random *random)
{
	u64 next = boot_params_ptr->hdr.setup_data;
	bool is_strong = false;

	for (int i = 0; i < sizeof(krx_firmware_seed); i++)
		is_strong |= krx_firmware_seed[i];
	krx_random_absorb(random, krx_firmware_seed, sizeof(krx_firmware_seed));
	memzero_explicit(krx_firmware_seed, sizeof(krx_firmware_seed));

	/* kexec and some boot loaders pass a seed, which the kernel wipes. */
	while (next) {
		const struct setup_data *data = (const struct setup_data *)next;

		if (data->type == SETUP_RNG_SEED) {
			krx_random_absorb(random, data->data, data->len);
			is_strong = true;
		}
		next = data->next;
	}
	return is_strong;
}

static bool seed_from_cpu(struct krx_random *random)
{
	bool is_strong = has_cpuflag(X86_FEATURE_RDRAND);

	for (int i = 0; i < CHACHA_KEY_SIZE / sizeof(long); i++) {
		unsigned long words[2] = { rdtsc() };

		is_strong = is_strong && rdrand_long(&words[1]);
		krx_random_absorb(random, words, sizeof(words));
		memzero_explicit(words, sizeof(words));
	}
	return is_strong;
}

static u32 read_number(const u8 **next)
{
	u32 number = 0;

	for (int shift = 0;; shift += 7) {
		u8 byte = *(*next)++;

		number |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
}

/* In their old places, from where they move with their units. */
static void update_references(const struct shuffle *shuffle)
{
	const struct krx_unit *units = shuffle->units;
	const struct krx_unit *units_end = units + shuffle->plan->unit_count;
	const struct krx_unit *home = units;
	const u8 *next = (const u8 *)units_end;
	u32 site = 0;

	while (next < (const u8 *)shuffle->plan) {
		u32 target, index;
		s32 shift = 0;

		site += read_number(&next);
		target = read_number(&next);
		index = target >> KRX_TARGET_SHIFT;
		if (index)
			shift = krx_shift(&units[index - 1], target & KRX_TARGET_STUB);

		while (home < units_end && home->start + home->size <= site)
			home++;
		if (target & KRX_TARGET_RELATIVE && home < units_end && home->start <= site)
			shift -= krx_shift(home, false);

		*(u32 *)(shuffle->image + site) += shift;
	}
}

/* Updates the keys of @range from @row on, and notes each unit's first row. */
static u32 update_keys(const struct shuffle *shuffle, const struct krx_sorted_table *table,
		       const struct krx_range *range, u32 row)
{
	u32 end = range->first_unit + range->unit_count;
	u8 *keys = shuffle->image + table->keys.start;

	for (u32 i = range->first_unit; i < end; i++) {
		const struct krx_unit *unit = &shuffle->units[i];
		s32 shift = krx_shift(unit, false);

		if (table->key_kind == KRX_KEY_KALLSYMS)
			shift = -shift;

		shuffle->first_rows[i] = row;
		for (; row < table->rows; row++) {
			s32 key = krx_row_key(shuffle->image, shuffle->text, shuffle->plan,
					      table, row);

			if (key >= (s32)(unit->start + unit->size))
				break;
			if (key < (s32)unit->start)
				shuffle->first_rows[i]++;
			else
				*(u32 *)(keys + row * table->keys.row_size) += shift;
		}
	}
	shuffle->first_rows[end] = row;
	return row;
}

/* A unit's rows are adjacent and in order, so the table is sorted with no comparison. */
static void move_rows(const struct shuffle *shuffle, const struct krx_column *column,
		      const struct krx_range *range)
{
	u32 end = range->first_unit + range->unit_count;
	u32 first_row = shuffle->first_rows[range->first_unit];
	u32 row_size = column->row_size;
	u8 *rows = shuffle->image + column->start + first_row * row_size;
	u32 to = 0;

	memcpy(shuffle->copy, rows, (shuffle->first_rows[end] - first_row) * row_size);

	for (u32 i = range->first_unit; i < end; i++) {
		const u32 *span = &shuffle->first_rows[shuffle->order[i]];
		u32 from = (span[0] - first_row) * row_size;
		u32 size = (span[1] - span[0]) * row_size;

		if (!size)
			continue;
		memcpy(rows + to, shuffle->copy + from, size);
		for (u32 field = 0; field < column->relative_fields; field++)
			for (u32 row = to; row < to + size; row += row_size)
				((u32 *)(rows + row))[field] += from - to;
		to += size;
	}
}

static void sort_table(const struct shuffle *shuffle, const struct krx_sorted_table *table)
{
	u32 row = 0;

	for (u32 i = 0; i < shuffle->plan->range_count; i++) {
		const struct krx_range *range = &shuffle->plan->ranges[i];

		row = update_keys(shuffle, table, range, row);
		for (int column = 0; column < ARRAY_SIZE(table->moving); column++)
			if (table->moving[column].row_size)
				move_rows(shuffle, &table->moving[column], range);
	}
}

static void move_code(const struct shuffle *shuffle, const struct krx_range *range)
{
	memcpy(shuffle->copy, shuffle->image + range->start, range->end - range->start);
	krx_move_units(shuffle->image, shuffle->copy, shuffle->units, range);
}

/* Before the code moves. Not even nokaslr leaves the numbers in, which anyone can look up. */
static void fill_secrets(const struct shuffle *shuffle, struct krx_random *random)
{
#ifdef CONFIG_KRX_RETURNS
	const struct krx_sorted_table *orc = &shuffle->plan->tables[KRX_ORC];
	const struct krx_return_site *end = (const void *)shuffle->units;
	struct krx_secrets secrets;

	krx_draw_secrets(&secrets, random);
	for (const struct krx_return_site *site = end - shuffle->plan->site_count; site < end; site++)
		krx_fill_site(shuffle->image + site->start, site, krx_secret(&secrets, site->number));
	krx_fill_unwind_rows((void *)shuffle->image + orc->moving[1].start, orc->rows, &secrets);
	memzero_explicit(&secrets, sizeof(secrets));
#endif
}

static void shuffle_units(const struct shuffle *shuffle, struct krx_boot_report *report,
			  struct krx_random *random)
{
	const struct krx_plan *plan = shuffle->plan;
	u32 count = plan->unit_count;

	report->units = count;
	report->stubs = krx_place_stubs(shuffle->units, shuffle->order, count, plan->stubs, random);
	for (u32 i = 0; i < plan->range_count; i++)
		krx_place_units(shuffle->units, shuffle->order + plan->ranges[i].first_unit,
				&plan->ranges[i], random);

	update_references(shuffle);
	for (u32 i = 0; i < KRX_SORTED_TABLES; i++)
		sort_table(shuffle, &plan->tables[i]);
	for (u32 i = 0; i < plan->range_count; i++)
		move_code(shuffle, &plan->ranges[i]);
	krx_write_stubs(shuffle->image, shuffle->units, count);

	/* All of this will be readable memory. */
	memset64((u64 *)shuffle->units, 0, DIV_ROUND_UP(count * sizeof(struct krx_unit), 8));
	memset64((u64 *)shuffle->order, 0, kernel_scratch_size / 8);
}

void krx_start_clock(void)
{
	clock_at_start = rdtsc();
}

unsigned long krx_plan_size(const u8 *payload_end)
{
	const struct krx_plan *plan = (const struct krx_plan *)payload_end - 1;

	return plan->site_count * sizeof(struct krx_return_site) +
	       plan->unit_count * sizeof(struct krx_unit) + plan->reference_bytes + sizeof(*plan);
}

void krx_shuffle_kernel(u8 *image, u8 *payload_end, unsigned long virt_addr)
{
	const struct krx_plan *plan = (const struct krx_plan *)payload_end - 1;
	struct krx_boot_report *report = (struct krx_boot_report *)(image + plan->report);
	u32 count = plan->unit_count;
	struct shuffle shuffle = {
		.image = image,
		.text = __START_KERNEL_map + virt_addr,
		.plan = plan,
		.units = (struct krx_unit *)((u8 *)plan - plan->reference_bytes) - count,
		.order = (u32 *)payload_end,
		.first_rows = (u32 *)payload_end + count,
		.copy = payload_end + (2 * count + 1) * sizeof(u32),
	};
	struct krx_random random = {};
	u64 start = rdtsc();

	report->seed_is_strong = seed_from_firmware(&random);
	report->seed_is_strong |= seed_from_cpu(&random);

	fill_secrets(&shuffle, &random);
	if (boot_params_ptr->hdr.loadflags & KASLR_FLAG)
		shuffle_units(&shuffle, report, &random);
	memzero_explicit(&random, sizeof(random));

	report->decompress_cycles = start - clock_at_start;
	report->shuffle_cycles = rdtsc() - start;
}
