// SPDX-License-Identifier: GPL-2.0-only
//! The parts of an ELF file that the proof needs, read as the module loader reads them.

mod checks;
mod layout;
mod relocation;
mod returns;
mod rows;
mod symbols;
mod units;

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, Rela64, SectionFlags, SectionHeader64, SectionType, Sym64};
use object::pod;
use object::read::elf::{FileHeader, SectionHeader};

use crate::{Error, MAX_FILE_SIZE};
pub use checks::read_check_sites;
pub use layout::check_layout;
pub use relocation::{Patch, Relocation};
pub use returns::{ReturnSite, SiteKind, read_return_sites};
pub use symbols::{ABSOLUTE, Address, Anchor, Label, Meaning, OPAQUE, Role};
pub use units::{Unit, Units, function_entries};

/// The kernel's `KSYM_NAME_LEN`. Longer names are cut, so that they cost no more than this.
const MAX_NAME: usize = 512;
const MAX_MODINFO_FIELDS: usize = 1 << 16;
const DELAYED_RELOCATIONS: SectionFlags = SectionFlags(0x0010_0000); // SHF_RELA_LIVEPATCH
/// The sections that the kernel's `kernel/module/krx_tables.c` loads into the code region.
const HIDDEN_TABLES: [&[u8]; 10] = [
    b".orc_unwind",
    b".orc_unwind_ip",
    b".smp_locks",
    b".static_call_sites",
    b"__bug_table",
    b"__ex_table",
    b"__jump_table",
    b"__ksymtab",
    b"__ksymtab_gpl",
    b"__mcount_loc",
];

/// An offset in a section. Section 0 stands for no place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub section: usize,
    pub offset: u64,
}

pub struct Section<'a> {
    pub name: &'a [u8],
    pub address: u64,
    pub size: u64,
    /// Empty for a section that takes no room in the file.
    pub bytes: &'a [u8],
    kind: SectionType,
    flags: SectionFlags,
    relocations: Vec<&'a [Rela64<Le>]>,
    /// Whether relocations that are not plain `RELA` apply to it.
    has_foreign_relocations: bool,
}

impl Section<'_> {
    fn has(&self, flag: SectionFlags) -> bool {
        self.flags.intersects(flag)
    }

    pub fn is_loaded(&self) -> bool {
        self.has(elf::SHF_ALLOC)
    }

    pub fn is_code(&self) -> bool {
        self.is_loaded() && self.has(elf::SHF_EXECINSTR)
    }

    fn is_hidden_table(&self) -> bool {
        HIDDEN_TABLES.contains(&self.name)
    }
}

pub struct Image<'a> {
    /// A `vmlinux`: its addresses are final, and all of them are [`ABSOLUTE`].
    pub linked: bool,
    /// Never empty: section 0 is the null section.
    pub sections: Vec<Section<'a>>,
    /// The symbols in code, sorted by place.
    pub labels: Vec<Label>,
    /// What each anchor stands for.
    pub meanings: Vec<Meaning>,
    /// The symbols that the contract or the loader gives a role, sorted by address.
    roles: Vec<(Address, Role)>,
    symbols: &'a [Sym64<Le>],
    pub strings: &'a [u8],
}

impl<'a> Image<'a> {
    pub fn parse(file: &'a [u8]) -> Result<Self, Error> {
        let header = parse_header(file)?;
        let headers = header
            .section_headers(Le, file)
            .map_err(|_| Error::Malformed("the section table is cut off or misshapen"))?;
        // The loader knows no extended numbering, so it would see other sections than these.
        if headers.is_empty()
            || headers.len() != usize::from(header.e_shnum(Le))
            || headers.len() >= usize::from(elf::SHN_LORESERVE)
        {
            return Err(Error::Malformed("the number of sections is out of range"));
        }
        let names = contents(headers.get(usize::from(header.e_shstrndx(Le).0)), file)?;
        let (symbols, strings) = symbol_table(headers, file)?;
        let mut image = Self {
            linked: header.e_type(Le) == elf::ET_EXEC,
            sections: headers
                .iter()
                .map(|header| parse_section(header, names, file))
                .collect::<Result<_, _>>()?,
            labels: Vec::new(),
            meanings: Vec::new(),
            roles: Vec::new(),
            symbols,
            strings,
        };
        if image.sections[0].kind != elf::SHT_NULL || image.sections[0].flags.0 != 0 {
            return Err(Error::Malformed("section 0 is not the null section"));
        }
        // The loader rewrites symbols and relocations in place, which must change nothing else.
        // Shared bytes could also make a small file cost as much as a huge one.
        let contents = image.sections.iter().map(|section| section.bytes);
        if overlap(contents.chain([pod::bytes_of(header), pod::bytes_of_slice(headers)])) {
            return Err(Error::Malformed("sections overlap"));
        }
        if !image.linked {
            image.attach_relocations(headers)?;
        }
        image.index_symbols()?;
        if image.linked && image.address_with(Role::Limit).is_none() {
            return Err(Error::NoLimit);
        }
        Ok(image)
    }

    fn attach_relocations(&mut self, headers: &[SectionHeader64<Le>]) -> Result<(), Error> {
        for (index, header) in headers.iter().enumerate() {
            let Section { kind, flags, bytes, .. } = self.sections[index];
            if kind != elf::SHT_RELA && kind != elf::SHT_REL {
                continue;
            }
            let target = self
                .sections
                .get_mut(header.sh_info(Le) as usize)
                .ok_or(Error::Malformed("relocations apply to a missing section"))?;
            if kind == elf::SHT_REL || flags.intersects(DELAYED_RELOCATIONS) {
                target.has_foreign_relocations = true;
            } else {
                let entries = object::pod::slice_from_all_bytes(bytes)
                    .map_err(|()| Error::Malformed("a relocation is cut off"))?;
                target.relocations.push(entries);
            }
        }
        Ok(())
    }

    pub fn modinfo(&self) -> Vec<(String, String)> {
        let section = self.sections.iter().find(|section| section.name == b".modinfo");
        section
            .map_or(&[][..], |section| section.bytes)
            .split(|&byte| byte == 0)
            .filter_map(|field| {
                let (key, value) = field.split_at(field.iter().position(|&byte| byte == b'=')?);
                Some((text(key), text(&value[1..])))
            })
            .take(MAX_MODINFO_FIELDS)
            .collect()
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn string_at(table: &[u8], offset: u32) -> &[u8] {
    let rest = table.get(offset as usize..).unwrap_or_default();
    let length = rest.iter().take(MAX_NAME).take_while(|&&byte| byte != 0).count();
    &rest[..length]
}

fn overlap<'a>(parts: impl Iterator<Item = &'a [u8]>) -> bool {
    let mut ranges: Vec<_> =
        parts.filter(|part| !part.is_empty()).map(<[u8]>::as_ptr_range).collect();
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.windows(2).any(|pair| pair[0].end > pair[1].start)
}

fn parse_header(file: &[u8]) -> Result<&FileHeader64<Le>, Error> {
    if file.len() > MAX_FILE_SIZE {
        return Err(Error::TooLarge { what: "bytes", limit: MAX_FILE_SIZE });
    }
    match file.strip_prefix(&elf::ELFMAG) {
        None => return Err(Error::NotElf),
        Some([] | [_]) => {}
        Some(rest) if rest.starts_with(&[elf::ELFCLASS64.0, elf::ELFDATA2LSB.0]) => {}
        Some(_) => return Err(Error::ForeignArchitecture),
    }
    let header = FileHeader64::<Le>::parse(file)
        .map_err(|_| Error::Malformed("the header is cut off or misshapen"))?;
    if header.e_machine(Le) != elf::EM_X86_64 {
        return Err(Error::ForeignArchitecture);
    }
    match header.e_type(Le) {
        elf::ET_REL | elf::ET_EXEC => Ok(header),
        _ => Err(Error::UnsupportedType),
    }
}

fn contents<'a>(header: Option<&SectionHeader64<Le>>, file: &'a [u8]) -> Result<&'a [u8], Error> {
    header
        .ok_or(Error::Malformed("a string table is missing"))?
        .data(Le, file)
        .map_err(|_| Error::Malformed("a section reaches past the end of the file"))
}

fn parse_section<'a>(
    header: &SectionHeader64<Le>,
    names: &'a [u8],
    file: &'a [u8],
) -> Result<Section<'a>, Error> {
    if header.sh_name(Le) as usize >= names.len() {
        return Err(Error::Malformed("a section's name lies outside the string table"));
    }
    Ok(Section {
        name: string_at(names, header.sh_name(Le)),
        address: header.sh_addr(Le),
        size: header.sh_size(Le),
        bytes: contents(Some(header), file)?,
        kind: header.sh_type(Le),
        flags: header.sh_flags(Le),
        relocations: Vec::new(),
        has_foreign_relocations: false,
    })
}

fn symbol_table<'a>(
    headers: &[SectionHeader64<Le>],
    file: &'a [u8],
) -> Result<(&'a [Sym64<Le>], &'a [u8]), Error> {
    let mut tables = headers.iter().filter(|header| header.sh_type(Le) == elf::SHT_SYMTAB);
    let Some(table) = tables.next() else {
        return Err(Error::Malformed("the symbol table is missing, as after a full strip"));
    };
    if tables.next().is_some() {
        return Err(Error::Malformed("there are two symbol tables"));
    }
    let symbols = table
        .data_as_array(Le, file)
        .map_err(|_| Error::Malformed("the symbol table is cut off"))?;
    Ok((symbols, contents(headers.get(table.sh_link(Le) as usize), file)?))
}

#[test]
fn the_kernel_hides_the_same_tables() {
    let source = include_str!("../../../../kernel-patches/files/kernel/module/krx_tables.c");
    let (_, rest) = source.split_once(" hidden_tables[] = {").unwrap();
    let (list, _) = rest.split_once("NULL").unwrap();
    let mut theirs: Vec<_> = list.split('"').skip(1).step_by(2).collect();
    let mut ours = HIDDEN_TABLES.map(text);
    theirs.sort_unstable();
    ours.sort_unstable();
    assert_eq!(theirs, ours);
}
