// SPDX-License-Identifier: GPL-2.0-only
// Each unit is assembled in a section of its own, so every reference into it or out of it gets a
// relocation. The sections keep their usual names, and any link merges them again: linker scripts,
// modpost and objtool see nothing new.
#include "units.h"

#include "gcc.h"

#include "stringpool.h"
#include "attribs.h"
#include "output.h"

namespace krx {
namespace {

constexpr int format_version = 1;
constexpr int no_entry = 0xffff;
constexpr int least_alignment_log = 4;
// Behind any subsection that inline assembly may have opened.
constexpr int last_subsection = 8191;

struct Unit {
	std::string section_name;
	section *output = nullptr;
	bool is_open = false;
	int entry = no_entry;
	int alignment_log = least_alignment_log;
};

std::vector<Unit> units;
// By function and section name: a function's cold part is another unit.
std::map<std::pair<unsigned int, std::string>, size_t> unit_numbers;

decltype(targetm.asm_out.function_section) usual_function_section;
decltype(targetm.asm_out.function_prologue) usual_function_prologue;

void print_section(const char *directive, size_t number)
{
	fprintf(asm_out_file, "\t%s\t%s,\"ax\",@progbits,unique,%zu\n", directive,
		units[number].section_name.c_str(), number);
}

void switch_to_unit(const char *number_text)
{
	const size_t number = std::stoul(number_text);
	print_section(".section", number);
	if (!std::exchange(units[number].is_open, true))
		fprintf(asm_out_file, ".Lkrx_unit%zu:\n", number);
}

section *unit_section(tree function, node_frequency frequency, bool is_startup, bool is_exit)
{
	section *usual = usual_function_section(function, frequency, is_startup, is_exit);
	if (!function || DECL_COMDAT_GROUP(function))
		return usual;

	const char *name = DECL_SECTION_NAME(function) ? DECL_SECTION_NAME(function) : ".text";
	if (usual && SECTION_STYLE(usual) == SECTION_NAMED)
		name = usual->named.name;

	auto [known, is_new] = unit_numbers.try_emplace({ DECL_UID(function), name }, units.size());
	if (is_new) {
		const char *number = ggc_strdup(std::to_string(units.size()).c_str());
		units.push_back(
			{ name, get_unnamed_section(SECTION_CODE, switch_to_unit, number) });
	}
	return units[known->second].output;
}

void note_entry(FILE *file)
{
	usual_function_prologue(file);

	auto unit = std::find_if(units.rbegin(), units.rend(), [](const Unit &candidate) {
		return candidate.output == in_section;
	});
	if (unit == units.rend())
		return;
	// Only the padding of -fpatchable-function-entry comes before the function. A naked one is
	// assembly, which has no entry.
	if (!lookup_attribute("naked", DECL_ATTRIBUTES(cfun->decl)))
		unit->entry = crtl->patch_area_entry;
	unit->alignment_log = std::max({ least_alignment_log, align_functions.levels[0].log,
					 floor_log2(DECL_ALIGN_UNIT(cfun->decl)) });
}

// The `int3` keeps a label at the function's end within the unit, and has objtool start the
// unwind table afresh for the next one.
void close_unit(size_t number)
{
	const Unit &unit = units[number];
	print_section(".pushsection", number);
	fprintf(asm_out_file,
		"\t.subsection\t%d\n\tint3\n\t.p2align\t%d, 0xcc\n.Lkrx_end%zu:\n"
		"\t.section\t.krx.units,\"a\"\n\t.balign\t4\n"
		"\t.long\t.Lkrx_unit%zu - ., .Lkrx_end%zu - .Lkrx_unit%zu\n"
		"\t.short\t%d\n\t.byte\t%d, %d\n\t.popsection\n",
		last_subsection, unit.alignment_log, number, number, number, number, unit.entry,
		unit.alignment_log, format_version);
}

void close_units(void *, void *)
{
	bool has_plain_text = false;
	for (size_t number = 0; number < units.size(); number++) {
		if (!units[number].is_open)
			continue;
		close_unit(number);
		has_plain_text |= units[number].section_name == ".text";
	}
	// This comes in front of the file's units. Without it, a label that ends the assembly linked
	// before them would be taken for the start of the first.
	if (has_plain_text)
		fputs("\t.pushsection\t.text\n\tint3\n\t.popsection\n", asm_out_file);
}

} // namespace

void register_units(const char *plugin_name)
{
	usual_function_section = std::exchange(targetm.asm_out.function_section, unit_section);
	usual_function_prologue = std::exchange(targetm.asm_out.function_prologue, note_entry);
	register_callback(plugin_name, PLUGIN_FINISH_UNIT, close_units, nullptr);
}

} // namespace krx
