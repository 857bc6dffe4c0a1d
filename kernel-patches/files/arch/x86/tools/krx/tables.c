// SPDX-License-Identifier: GPL-2.0-only
/* Describes the tables that are sorted by address, and checks that they can follow the code. */

#include "mkplan.h"

#include <asm/orc_types.h>

#define EXCEPTION_ROW_SIZE	12

static s32 key_of(const struct krx_sorted_table *table, u32 row)
{
	return krx_row_key(vmlinux.image, vmlinux.text, &plan, table, row);
}

/* A table whose rows move whole. It has none if the configuration leaves it out. */
static void describe(int which, const char *start, const char *stop, enum krx_key key_kind,
		     u16 row_size, u16 relative_fields)
{
	struct krx_sorted_table *table = &plan.tables[which];

	if (!find_symbol(start))
		return;
	table->rows = (symbol_offset(stop) - symbol_offset(start)) / row_size;
	table->key_kind = key_kind;
	table->keys = (struct krx_column){ symbol_offset(start), row_size, relative_fields };
	table->moving[0] = table->keys;
}

/* Names and addresses stay in the order of the link, and only an index is sorted. */
static void describe_kallsyms(void)
{
	struct krx_sorted_table *table = &plan.tables[KRX_KALLSYMS];

	if (!find_symbol("kallsyms_offsets"))
		return;
	plan.kallsyms_base = *(u64 *)(vmlinux.image + symbol_offset("kallsyms_relative_base")) -
			     vmlinux.text;
	table->rows = *(u32 *)(vmlinux.image + symbol_offset("kallsyms_num_syms"));
	table->key_kind = KRX_KEY_KALLSYMS;
	table->keys = (struct krx_column){ symbol_offset("kallsyms_offsets"), sizeof(s32) };
	table->moving[0] = (struct krx_column){ symbol_offset("kallsyms_by_address"), sizeof(u32) };
}

static void check_order(const struct krx_sorted_table *table)
{
	for (u32 row = 0; row < table->rows; row++) {
		unit_at(key_of(table, row));
		if (row && key_of(table, row) < key_of(table, row - 1))
			errx(1, "the table at _text+%#x is not sorted", table->keys.start);
	}
}

/* A row of ORC holds until the next, so no unit may depend on its neighbour's. */
static void check_unwind_rows(const struct krx_sorted_table *table)
{
	const struct orc_entry *states = (const void *)(vmlinux.image + table->moving[1].start);
	u32 row = 0;

	for (const struct krx_unit *unit = units; unit < units + plan.unit_count; unit++) {
		while (row < table->rows && key_of(table, row) < (s32)unit->start)
			row++;
		if (!row || (row < table->rows && key_of(table, row) == unit->start))
			continue;
		if (states[row - 1].type != ORC_TYPE_UNDEFINED)
			errx(1, "the unit at _text+%#x has no unwind row of its own", unit->start);
	}
}

static void add_fixups(const struct krx_sorted_table *table)
{
	for (u32 row = 0; row < table->rows; row++) {
		u32 site = table->keys.start + row * EXCEPTION_ROW_SIZE + sizeof(s32);

		add_reference(site, true, unit_at(site + *(s32 *)(vmlinux.image + site)), false);
	}
}

void describe_tables(void)
{
	struct krx_sorted_table *orc = &plan.tables[KRX_ORC];

	describe(KRX_EXCEPTIONS, "__start___ex_table", "__stop___ex_table", KRX_KEY_RELATIVE,
		 EXCEPTION_ROW_SIZE, 2);
	describe(KRX_ORC, "__start_orc_unwind_ip", "__stop_orc_unwind_ip", KRX_KEY_RELATIVE,
		 sizeof(s32), 1);
	describe(KRX_MCOUNT, "__start_mcount_loc", "__stop_mcount_loc", KRX_KEY_ABSOLUTE,
		 sizeof(u64), 0);
	describe_kallsyms();

	for (int i = 0; i < KRX_SORTED_TABLES; i++)
		check_order(&plan.tables[i]);
	add_fixups(&plan.tables[KRX_EXCEPTIONS]);

	if (orc->rows) {
		orc->moving[1] = (struct krx_column){
			symbol_offset("__start_orc_unwind"), sizeof(struct orc_entry)
		};
		check_unwind_rows(orc);
	}
}

bool is_in_sorted_table(u32 site)
{
	for (int i = 0; i < KRX_SORTED_TABLES; i++)
		if (site - plan.tables[i].keys.start <
		    plan.tables[i].rows * plan.tables[i].keys.row_size)
			return true;
	return false;
}
