// SPDX-License-Identifier: GPL-2.0-only
//! `.krx.units`: the pieces of code that the loader moves independently of one another.

use std::ops::Range;

use super::rows::{Row, UNITS};
use super::{Address, Image, Place, Relocation, Section};
use crate::Rule;
use crate::report::Faults;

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
        let table = if image.linked { None } else { UNITS.find(image, faults) };
        let Some(index) = table else {
            return Self::default();
        };
        let listed = read_rows(image, index, faults);
        Self { boundaries: boundaries(image, &listed), listed, table }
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
            if !contents.is_loaded() || contents.is_code() || Some(section) == self.table {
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

/// The entry of a function that the plugin has compiled.
pub struct FunctionEntry {
    pub address: Address,
    pub row: Place,
}

/// The entries of the listed units. They are all that is read from the table of a linked image.
pub fn function_entries(image: &Image, units: &Units, faults: &mut Faults) -> Vec<FunctionEntry> {
    let at = |start: Address, entry: Option<u64>, row| {
        Some(FunctionEntry { address: start.plus(entry? as i64), row })
    };
    if !image.linked {
        let of_unit = |unit: &Unit| at(image.address_of(unit.start), unit.entry, unit.row);
        return units.listed.iter().filter_map(of_unit).collect();
    }
    let of_row = |row: &Row| Ok(at(row.target, entry_of(row), row.place));
    let entries = UNITS.find(image, faults).map(|table| UNITS.read(image, table, faults, of_row));
    entries.into_iter().flatten().flatten().collect()
}

fn entry_of(row: &Row) -> Option<u64> {
    let entry = u16::from_le_bytes([row.bytes[8], row.bytes[9]]);
    (entry != NO_ENTRY).then_some(entry.into())
}

fn read_rows(image: &Image, table: usize, faults: &mut Faults) -> Vec<Unit> {
    let mut units = UNITS.read(image, table, faults, |row| parse_row(image, row));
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

fn parse_row(image: &Image, row: &Row) -> Result<Unit, &'static str> {
    let (size, entry, alignment_log) = (u64::from(row.word()), entry_of(row), row.bytes[10]);
    let start = Place { section: row.target.anchor as usize, offset: row.target.offset as u64 };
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
    if entry.is_some_and(|entry| entry >= size) {
        return Err("the entry lies outside its unit");
    }
    Ok(Unit { start, size, entry, row: row.place })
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
