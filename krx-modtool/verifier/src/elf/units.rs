// SPDX-License-Identifier: GPL-2.0-only
//! `.krx.units`: the pieces of code that the loader moves independently of one another.

use std::ops::Range;

use object::elf;

use super::{Address, Image, Patch, Place, Relocation, Section};
use crate::Rule;
use crate::report::Faults;

const ROW_SIZE: usize = 12;
const VERSION: u8 = 1;
const NO_ENTRY: u16 = 0xffff;
const MAX_ALIGNMENT_LOG: u8 = 12;

/// A unit that has a row.
#[derive(Clone, Copy)]
pub struct Unit {
    pub start: Place,
    pub size: u64,
    /// The offset of the function's entry in the unit.
    pub entry: Option<u64>,
    pub row: Place,
}

impl Unit {
    pub fn end(&self) -> Place {
        Place { offset: self.start.offset + self.size, ..self.start }
    }
}

#[derive(Default)]
pub struct Units {
    /// The valid rows, sorted and disjoint.
    pub listed: Vec<Unit>,
    /// The index of the table's section.
    table: Option<usize>,
    /// By section: where its units start, listed or not, and then its end. Empty unless they move.
    boundaries: Vec<Vec<u64>>,
}

impl Section<'_> {
    /// The loader reads this section from the file and drops it.
    pub fn lists_units(&self) -> bool {
        self.name == b".krx.units"
    }

    /// Such code is freed once the module has started, so the loader leaves it in place.
    pub fn is_init(&self) -> bool {
        self.name.starts_with(b".init")
    }

    /// Kprobes walks these symbol by symbol, so the loader leaves them too. The proof does not rely on it.
    pub fn is_pinned(&self) -> bool {
        matches!(self.name, b".noinstr.text" | b".kprobes.text")
    }
}

impl Units {
    pub fn read(image: &Image, faults: &mut Faults) -> Self {
        let mut units = Self::default();
        let tables = image.sections.iter().enumerate().filter(|(_, table)| table.lists_units());
        for (index, table) in tables.filter(|_| !image.linked) {
            let place = Place { section: index, offset: 0 };
            if *units.table.get_or_insert(index) != index {
                faults.add(Rule::BadUnit, place, "two tables have this name");
            } else if let Err(why) = check_shape(table) {
                faults.add(Rule::BadUnit, place, why);
            } else {
                units.listed = read_rows(image, index, faults);
                units.boundaries = boundaries(image, &units.listed);
            }
        }
        units
    }

    /// Where the units of a section start, and then its end. Empty unless they move.
    pub fn boundaries(&self, section: usize) -> &[u64] {
        self.boundaries.get(section).map_or(&[], Vec::as_slice)
    }

    pub fn listed_around(&self, place: Place) -> Option<&Unit> {
        let before = &self.listed[..self.listed.partition_point(|unit| unit.start <= place)];
        before.last().filter(|unit| place < unit.end())
    }

    /// The unit that holds a place, if it moves.
    pub fn around(&self, place: Place) -> Option<Range<u64>> {
        let boundaries = self.boundaries(place.section);
        let next = boundaries.partition_point(|&boundary| boundary <= place.offset);
        Some(*boundaries.get(next.checked_sub(1)?)?..*boundaries.get(next)?)
    }

    /// Requires that a relocation still leads to `meant` once the loader has moved the units.
    #[inline]
    pub fn check_reference(
        &self,
        relocation: &Relocation,
        meant: Address,
    ) -> Result<(), &'static str> {
        let section = meant.anchor as usize;
        if Some(section) == self.table {
            return Err("the relocation refers to .krx.units, which is never loaded");
        }
        let Some(&end) = self.boundaries(section).last() else {
            return Ok(());
        };
        let (followed, meant) = (relocation.follows as u64, meant.offset as u64);
        let moves_along = match followed == meant {
            true => meant <= end,
            false => self
                .around(Place { section, offset: followed })
                .is_some_and(|unit| unit.contains(&meant)),
        };
        moves_along.then_some(()).ok_or("the target lies outside the unit that the loader follows")
    }

    /// Checks the relocations outside the code. Only the decoder knows what those in code mean.
    pub fn check_data(&self, image: &Image, faults: &mut Faults) {
        if self.table.is_none() {
            return;
        }
        let mut relocations = Vec::new();
        for (section, contents) in image.sections.iter().enumerate() {
            if !contents.is_loaded() || contents.is_code() || contents.lists_units() {
                continue;
            }
            // Those who use the relocations report what else is wrong with them.
            image.relocations(section, &mut relocations, &mut Faults::default());
            for relocation in &relocations {
                if let Err(why) = self.check_reference(relocation, relocation.target) {
                    faults.add(Rule::BadUnit, Place { section, offset: relocation.offset }, why);
                }
            }
        }
    }
}

fn check_shape(table: &Section) -> Result<(), &'static str> {
    let relocations = table.relocations.first().map_or(0, |entries| entries.len());
    if !table.is_loaded() || table.has(elf::SHF_WRITE | elf::SHF_EXECINSTR) {
        Err("the table is not allocated, or is writable or executable")
    } else if table.bytes.len() as u64 != table.size || table.bytes.len() % ROW_SIZE != 0 {
        Err("the table ends within a row")
    } else if !matches!(table.relocations[..], [] | [_])
        || relocations != table.bytes.len() / ROW_SIZE
    {
        // The loader takes each entry of one section for a row, even an `R_X86_64_NONE`.
        Err("the table does not have one relative relocation for each row")
    } else {
        Ok(())
    }
}

fn read_rows(image: &Image, table: usize, faults: &mut Faults) -> Vec<Unit> {
    let mut relocations = Vec::new();
    image.relocations(table, &mut relocations, faults);
    let mut rest = relocations.as_slice();
    let mut units = Vec::with_capacity(relocations.len());
    for (number, bytes) in image.sections[table].bytes.chunks_exact(ROW_SIZE).enumerate() {
        let row = Place { section: table, offset: (number * ROW_SIZE) as u64 };
        let is_in_row = |relocation: &&Relocation| relocation.offset < row.offset + ROW_SIZE as u64;
        let own;
        (own, rest) = rest.split_at(rest.iter().take_while(is_in_row).count());
        match parse_row(image, row, bytes, own) {
            Ok(unit) => units.push(unit),
            Err(why) => faults.add(Rule::BadUnit, row, why),
        }
    }
    units.sort_unstable_by_key(|unit| (unit.start, unit.row));
    units.dedup_by(|later, earlier| {
        let overlaps = later.start < earlier.end();
        if overlaps {
            faults.add(Rule::BadUnit, later.row, "two units overlap");
        }
        overlaps
    });
    units
}

fn parse_row(
    image: &Image,
    row: Place,
    bytes: &[u8],
    relocations: &[Relocation],
) -> Result<Unit, &'static str> {
    let size = u64::from(u32::from_le_bytes([bytes[4], bytes[5], bytes[6], bytes[7]]));
    let entry = u16::from_le_bytes([bytes[8], bytes[9]]);
    let (alignment_log, version) = (bytes[10], bytes[11]);
    if version != VERSION {
        return Err("the row has an unknown version");
    }
    let start = match relocations {
        [only] if (only.offset, only.patch) == (row.offset, Patch::Relative32) => only.target,
        _ => return Err("the row does not have one relative relocation, at its start"),
    };
    let start = Place { section: start.anchor as usize, offset: start.offset as u64 };
    let holds_it = |code: &Section| {
        code.is_code() && start.offset.saturating_add(size) <= code.bytes.len() as u64
    };
    if !image.sections.get(start.section).is_some_and(holds_it) {
        return Err("the unit lies outside the code");
    }
    if size == 0 {
        return Err("the unit is empty");
    }
    if alignment_log > MAX_ALIGNMENT_LOG || start.offset % (1 << alignment_log) != 0 {
        return Err("the unit is misaligned, or asks for more than a page");
    }
    let entry = (entry != NO_ENTRY).then_some(u64::from(entry));
    if entry.is_some_and(|entry| entry >= size) {
        return Err("the entry lies outside its unit");
    }
    Ok(Unit { start, size, entry, row })
}

fn boundaries(image: &Image, listed: &[Unit]) -> Vec<Vec<u64>> {
    let mut by_section = vec![Vec::new(); image.sections.len()];
    for units in listed.chunk_by(|a, b| a.start.section == b.start.section) {
        let index = units[0].start.section;
        let section = &image.sections[index];
        if !section.is_init() {
            let inner = units.iter().flat_map(|unit| [unit.start.offset, unit.end().offset]);
            by_section[index].extend([0].into_iter().chain(inner).chain([section.size]));
            by_section[index].dedup();
        }
    }
    by_section
}
