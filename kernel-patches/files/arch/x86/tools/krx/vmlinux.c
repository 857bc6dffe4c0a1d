// SPDX-License-Identifier: GPL-2.0-only
/* Reads the file that the linker has just written, and so takes it for well formed. */

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "mkplan.h"

struct vmlinux vmlinux;

static const Elf64_Phdr *segments;

void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		err(1, "no memory for %zu items of %zu bytes", count, size);
	return memory;
}

const char *section_name(const Elf64_Shdr *section)
{
	const Elf64_Shdr *names = &vmlinux.sections[vmlinux.header->e_shstrndx];

	return (const char *)vmlinux.file + names->sh_offset + section->sh_name;
}

const Elf64_Shdr *find_section(const char *name)
{
	for (int i = 0; i < vmlinux.header->e_shnum; i++)
		if (!strcmp(section_name(&vmlinux.sections[i]), name))
			return &vmlinux.sections[i];
	errx(1, "vmlinux has no section %s", name);
}

u32 place_in_image(const Elf64_Shdr *section, u64 address)
{
	u64 in_file = section->sh_offset + (address - section->sh_addr);

	for (const Elf64_Phdr *segment = segments; segment < segments + vmlinux.header->e_phnum;
	     segment++)
		if (segment->p_type == PT_LOAD && in_file - segment->p_offset < segment->p_filesz)
			return segment->p_paddr - segments->p_paddr + (in_file - segment->p_offset);
	errx(1, "%s is in no segment", section_name(section));
}

const Elf64_Sym *find_symbol(const char *name)
{
	for (size_t i = 0; i < vmlinux.symbol_count; i++)
		if (!strcmp(vmlinux.symbol_names + vmlinux.symbols[i].st_name, name))
			return &vmlinux.symbols[i];
	return NULL;
}

u32 symbol_offset(const char *name)
{
	const Elf64_Sym *symbol = find_symbol(name);

	if (!symbol)
		errx(1, "vmlinux has no symbol %s", name);
	return symbol->st_value - vmlinux.text;
}

void read_vmlinux(const char *path)
{
	int file = open(path, O_RDONLY);
	const Elf64_Shdr *symbols;
	struct stat status;

	if (file < 0 || fstat(file, &status))
		err(1, "cannot open %s", path);
	vmlinux.file = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
	if (vmlinux.file == MAP_FAILED)
		err(1, "cannot map %s", path);

	vmlinux.header = (const Elf64_Ehdr *)vmlinux.file;
	if (status.st_size < sizeof(Elf64_Ehdr) || memcmp(vmlinux.file, ELFMAG, SELFMAG) ||
	    vmlinux.header->e_machine != EM_X86_64)
		errx(1, "%s is not an ELF file for x86-64", path);
	vmlinux.sections = (const Elf64_Shdr *)(vmlinux.file + vmlinux.header->e_shoff);
	segments = (const Elf64_Phdr *)(vmlinux.file + vmlinux.header->e_phoff);

	symbols = find_section(".symtab");
	vmlinux.symbols = (const Elf64_Sym *)(vmlinux.file + symbols->sh_offset);
	vmlinux.symbol_count = symbols->sh_size / sizeof(Elf64_Sym);
	vmlinux.symbol_names = (const char *)vmlinux.file +
			       vmlinux.sections[symbols->sh_link].sh_offset;

	vmlinux.text = segments->p_vaddr;
	if (symbol_offset("_text"))
		errx(1, "the first segment does not start at _text");

	vmlinux.image = allocate(symbol_offset("_end"), 1);
	for (int i = 0; i < vmlinux.header->e_phnum; i++)
		if (segments[i].p_type == PT_LOAD)
			memcpy(vmlinux.image + (segments[i].p_paddr - segments->p_paddr),
			       vmlinux.file + segments[i].p_offset, segments[i].p_filesz);
}
