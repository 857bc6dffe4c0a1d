// SPDX-License-Identifier: GPL-2.0-only
//! A module that can be edited and written out again. It must be well-formed to begin with.

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, Rela64, SectionHeader64, Sym64};
use object::pod::{bytes_of, bytes_of_slice, slice_from_all_bytes, slice_from_all_bytes_mut};
use object::read::elf::{FileHeader, SectionHeader};

/// A section's index and an offset in it.
pub type Place = (usize, u64);

#[derive(Clone)]
pub struct Section {
    pub name: String,
    pub header: SectionHeader64<Le>,
    pub bytes: Vec<u8>,
}

impl Section {
    pub fn has(&self, flag: elf::SectionFlags) -> bool {
        self.header.sh_flags(Le).intersects(flag)
    }
}

#[derive(Clone)]
pub struct Module {
    header: FileHeader64<Le>,
    pub sections: Vec<Section>,
    symbol_table: usize,
}

fn string_at(table: &[u8], offset: u32) -> &str {
    let name = std::ffi::CStr::from_bytes_until_nul(&table[offset as usize..]);
    name.ok().and_then(|name| name.to_str().ok()).unwrap_or_default()
}

impl Module {
    pub fn parse(file: &[u8]) -> object::Result<Self> {
        let header = FileHeader64::<Le>::parse(file)?;
        let headers = header.section_headers(Le, file)?;
        let names = headers[usize::from(header.e_shstrndx(Le).0)].data(Le, file)?;
        let section = |header: &SectionHeader64<Le>| {
            Ok(Section {
                name: string_at(names, header.sh_name(Le)).to_owned(),
                header: *header,
                bytes: header.data(Le, file)?.to_vec(),
            })
        };
        let symbol_table =
            headers.iter().position(|header| header.sh_type(Le) == elf::SHT_SYMTAB).unwrap_or(0);
        Ok(Self {
            header: *header,
            sections: headers.iter().map(section).collect::<Result<_, _>>()?,
            symbol_table,
        })
    }

    pub fn write(&self) -> Vec<u8> {
        let mut header = self.header;
        let mut offset =
            size_of_val(&header) + self.sections.len() * size_of::<SectionHeader64<Le>>();
        header.e_shoff.set(Le, size_of_val(&header) as u64);
        header.e_shnum.set(Le, self.sections.len() as u16);
        let mut file = bytes_of(&header).to_vec();
        for section in &self.sections {
            let mut header = section.header;
            header.sh_offset.set(Le, offset as u64);
            if header.sh_type(Le) != elf::SHT_NOBITS {
                header.sh_size.set(Le, section.bytes.len() as u64);
            }
            offset += section.bytes.len();
            file.extend(bytes_of(&header));
        }
        for section in &self.sections {
            file.extend(&section.bytes);
        }
        file
    }

    pub fn named(&self, name: &str) -> Option<usize> {
        self.sections.iter().position(|section| section.name == name)
    }

    pub fn symbols(&self) -> &[Sym64<Le>] {
        slice_from_all_bytes(&self.sections[self.symbol_table].bytes).unwrap_or_default()
    }

    pub fn symbol_name(&self, symbol: &Sym64<Le>) -> &str {
        let strings = self.sections[self.symbol_table].header.sh_link(Le) as usize;
        string_at(&self.sections[strings].bytes, symbol.st_name.get(Le))
    }

    fn relocation_section(&self, target: usize) -> Option<usize> {
        self.sections.iter().position(|section| {
            section.header.sh_type(Le) == elf::SHT_RELA
                && section.header.sh_info(Le) as usize == target
        })
    }

    pub fn relocations(&self, target: usize) -> &[Rela64<Le>] {
        self.relocation_section(target)
            .and_then(|index| slice_from_all_bytes(&self.sections[index].bytes).ok())
            .unwrap_or_default()
    }

    pub fn relocation_mut(&mut self, target: usize, number: usize) -> &mut Rela64<Le> {
        let index = self.relocation_section(target).expect("the section has relocations");
        &mut slice_from_all_bytes_mut(&mut self.sections[index].bytes).expect("they are whole")
            [number]
    }

    /// Takes a row, and the one relocation at its start, out of a table.
    pub fn remove_row(&mut self, table: usize, row: usize, size: usize) {
        let start = (row * size) as u64;
        let mut entries = self.relocations(table).to_vec();
        entries.retain(|entry| entry.r_offset.get(Le) != start);
        for entry in entries.iter_mut().filter(|entry| entry.r_offset.get(Le) > start) {
            entry.r_offset.set(Le, entry.r_offset.get(Le) - size as u64);
        }
        let index = self.relocation_section(table).expect("the table has relocations");
        self.sections[index].bytes = bytes_of_slice(&entries).to_vec();
        self.sections[table].bytes.drain(row * size..(row + 1) * size);
    }

    /// Takes every row out of a table.
    pub fn empty(&mut self, table: usize) {
        for index in [table].into_iter().chain(self.relocation_section(table)) {
            self.sections[index].bytes.clear();
        }
    }

    pub fn overwrite(&mut self, (section, offset): Place, bytes: &[u8]) {
        self.sections[section].bytes[offset as usize..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn append(&mut self, section: usize, bytes: &[u8]) -> u64 {
        let contents = &mut self.sections[section].bytes;
        contents.extend(bytes);
        (contents.len() - bytes.len()) as u64
    }

    /// The section of this name, which is added if there is none.
    pub fn ensure(
        &mut self,
        name: &str,
        kind: elf::SectionType,
        flags: elf::SectionFlags,
    ) -> usize {
        self.named(name).unwrap_or_else(|| {
            let mut header = self.sections[0].header;
            let name_offset =
                self.append(self.header.e_shstrndx(Le).0.into(), format!("{name}\0").as_bytes());
            header.sh_name.set(Le, name_offset as u32);
            header.sh_type.set(Le, kind);
            header.sh_flags.set(Le, flags);
            self.sections.push(Section { name: name.to_owned(), header, bytes: Vec::new() });
            self.sections.len() - 1
        })
    }

    /// Makes the field at `at` refer to `to`, through a new symbol.
    pub fn relocate(&mut self, at: Place, kind: elf::RelocationType, to: Place) {
        let mut symbol = self.symbols()[0];
        symbol.st_shndx.set(Le, elf::SymbolSection(to.0 as u16));
        symbol.set_st_info(elf::STB_LOCAL, elf::STT_SECTION);
        let info = Rela64::r_info(Le, false, self.symbols().len() as u32, kind);
        self.append(self.symbol_table, bytes_of(&symbol));
        let index = self.relocation_section(at.0).unwrap_or_else(|| {
            let index = self.ensure(
                &format!(".rela{}", self.sections[at.0].name),
                elf::SHT_RELA,
                elf::SectionFlags(0),
            );
            self.sections[index].header.sh_info.set(Le, at.0 as u32);
            index
        });
        let entry = Rela64 {
            r_offset: object::U64::new(Le, at.1),
            r_info: info,
            r_addend: object::I64::new(Le, to.1 as i64),
        };
        self.append(index, bytes_of(&entry));
    }
}
