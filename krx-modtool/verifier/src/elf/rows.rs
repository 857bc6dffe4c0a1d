// SPDX-License-Identifier: GPL-2.0-only
//! The tables that the plugin leaves for the loader. A row starts with a relative pointer to code.

use object::LittleEndian as Le;
use object::elf;

use super::{Address, Image, Patch, Place, Relocation, Section};
use crate::report::Faults;
use crate::{MAX_INSTRUCTIONS, Rule};

const POINTER_SIZE: usize = 4;
/// What a row ends with, if it holds more than the pointer.
const VERSION: u8 = 1;

pub struct Listing {
    name: &'static [u8],
    /// The rule that a malformed table breaks.
    rule: Rule,
    row_size: usize,
    /// Whether a `vmlinux` loads it, among the data that it frees after the boot.
    is_init_data: bool,
}

pub const UNITS: Listing =
    Listing { name: b".krx.units", rule: Rule::BadUnit, row_size: 12, is_init_data: false };
pub const RETURNS: Listing =
    Listing { name: b".krx.returns", rule: Rule::BadReturnSite, row_size: 12, is_init_data: false };
pub const CHECKS: Listing =
    Listing { name: b".krx.checks", rule: Rule::BadCheckSite, row_size: 4, is_init_data: true };

pub struct Row<'a> {
    pub place: Place,
    pub target: Address,
    pub bytes: &'a [u8],
}

impl Row<'_> {
    /// The 32 bits behind the pointer.
    pub fn word(&self) -> u32 {
        u32::from_le_bytes([self.bytes[4], self.bytes[5], self.bytes[6], self.bytes[7]])
    }
}

impl Section<'_> {
    pub fn is_dropped_table(&self) -> bool {
        [UNITS.name, RETURNS.name, CHECKS.name].contains(&self.name)
    }
}

impl Listing {
    /// The index of the table's section.
    pub fn find(&self, image: &Image, faults: &mut Faults) -> Option<usize> {
        let mut tables =
            (0..image.sections.len()).filter(|&index| image.sections[index].name == self.name);
        let first = tables.next();
        for section in tables {
            faults.add(self.rule, Place { section, offset: 0 }, "two tables have this name");
        }
        first
    }

    /// What `parse` makes of each row. Whatever is wrong with the others is reported.
    pub fn read<T>(
        &self,
        image: &Image,
        table: usize,
        faults: &mut Faults,
        parse: impl Fn(&Row) -> Result<T, &'static str>,
    ) -> Vec<T> {
        if let Err(why) = self.check_shape(image, &image.sections[table]) {
            faults.add(self.rule, Place { section: table, offset: 0 }, why);
            return Vec::new();
        }
        let mut relocations = Vec::new();
        image.relocations(table, &mut relocations, faults);
        let mut rest = relocations.as_slice();
        let mut parsed = Vec::with_capacity(relocations.len());
        for (number, bytes) in image.sections[table].bytes.chunks_exact(self.row_size).enumerate() {
            let place = Place { section: table, offset: (number * self.row_size) as u64 };
            let is_in_row = |found: &&Relocation| found.offset < place.offset + bytes.len() as u64;
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(is_in_row).count());
            match row(image, place, bytes, own).and_then(|row| parse(&row)) {
                Ok(item) => parsed.push(item),
                Err(why) => faults.add(self.rule, place, why),
            }
        }
        parsed
    }

    /// Reports each relocation that leads from a loaded section to the table.
    pub fn refuse_references(
        &self,
        image: &Image,
        table: usize,
        faults: &mut Faults,
        why: &'static str,
    ) {
        let loaded = image.sections.iter().enumerate().filter(|(_, section)| section.is_loaded());
        for (section, contents) in loaded {
            for entry in contents.relocations.iter().copied().flatten() {
                let symbol = image.symbols.get(entry.r_sym(Le, false) as usize);
                if symbol.is_some_and(|symbol| usize::from(symbol.st_shndx.get(Le).0) == table) {
                    faults.add(self.rule, Place { section, offset: entry.r_offset.get(Le) }, why);
                }
            }
        }
    }

    fn check_shape(&self, image: &Image, table: &Section) -> Result<(), &'static str> {
        let rows = table.bytes.len() / self.row_size;
        let relocations = table.relocations.first().map_or(0, |entries| entries.len());
        let has_one_each = matches!(table.relocations[..], [] | [_]) && relocations == rows;
        let is_init_data = image.linked && self.is_init_data;
        let must_be_loaded = !image.linked || is_init_data;
        if table.is_loaded() && !must_be_loaded {
            Err("the table is loaded with the image")
        } else if table.is_loaded() != must_be_loaded
            || table.has(elf::SHF_EXECINSTR)
            || table.has(elf::SHF_WRITE) && !is_init_data
        {
            Err("the table is not allocated, or is writable or executable")
        } else if table.bytes.len() as u64 != table.size || table.bytes.len() % self.row_size != 0 {
            Err("the table ends within a row")
        } else if rows > MAX_INSTRUCTIONS {
            Err("the table has more rows than any code has instructions")
        } else if !image.linked && !has_one_each {
            // The loader takes each entry of one section for a row, even an `R_X86_64_NONE`.
            Err("the table does not have one relative relocation for each row")
        } else {
            Ok(())
        }
    }
}

fn row<'a>(
    image: &Image,
    place: Place,
    bytes: &'a [u8],
    relocations: &[Relocation],
) -> Result<Row<'a>, &'static str> {
    if bytes.len() > POINTER_SIZE && bytes.last() != Some(&VERSION) {
        return Err("the row has an unknown version");
    }
    let target = match relocations {
        _ if image.linked => {
            let distance = i32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]);
            image.address_of(place).plus(distance.into())
        }
        [only] if (only.offset, only.patch) == (place.offset, Patch::Relative32) => only.target,
        _ => return Err("the row does not have one relative relocation, at its start"),
    };
    Ok(Row { place, target, bytes })
}
