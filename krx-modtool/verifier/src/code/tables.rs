// SPDX-License-Identifier: GPL-2.0-only
//! The tables through which the kernel patches code or redirects control: where they are, and
//! what their rows hold.

use std::ops::Range;

use crate::elf::{Address, Image, Patch, Place};
use crate::report::Faults;
use crate::{MAX_INSTRUCTIONS, Rule};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Alternatives,
    JumpLabels,
    Exceptions,
    Bugs,
    StaticCalls,
    Returns,
    Retpolines,
    Calls,
    Seals,
    Locks,
    Mcount,
    Cfi,
}

struct Format {
    kind: Kind,
    section: &'static str,
    /// The symbols around it, if `vmlinux` merges it into another section.
    bounds: Option<(&'static str, &'static str)>,
    row_size: usize,
    /// The pointers with which a row starts.
    pointers: &'static [Patch],
}

const NEAR: Patch = Patch::Relative32;

#[rustfmt::skip]
const FORMATS: [Format; 12] = {
    const fn format(kind: Kind, section: &'static str, row_size: usize, pointers: &'static [Patch]) -> Format {
        Format { kind, section, bounds: None, row_size, pointers }
    }
    [
        format(Kind::Alternatives, ".altinstructions", 14, &[NEAR, NEAR]),
        format(Kind::Exceptions, "__ex_table", 12, &[NEAR, NEAR]),
        format(Kind::Bugs, "__bug_table", 12, &[NEAR, NEAR]),
        format(Kind::Returns, ".return_sites", 4, &[NEAR]),
        format(Kind::Retpolines, ".retpoline_sites", 4, &[NEAR]),
        format(Kind::Calls, ".call_sites", 4, &[NEAR]),
        format(Kind::Seals, ".ibt_endbr_seal", 4, &[NEAR]),
        format(Kind::Locks, ".smp_locks", 4, &[NEAR]),
        format(Kind::Cfi, ".cfi_sites", 4, &[NEAR]),
        Format {
            bounds: Some(("__start___jump_table", "__stop___jump_table")),
            ..format(Kind::JumpLabels, "__jump_table", 16, &[NEAR, NEAR, Patch::Relative64])
        },
        Format {
            bounds: Some(("__start_static_call_sites", "__stop_static_call_sites")),
            ..format(Kind::StaticCalls, ".static_call_sites", 8, &[NEAR, NEAR])
        },
        Format {
            bounds: Some(("__start_mcount_loc", "__stop_mcount_loc")),
            ..format(Kind::Mcount, "__mcount_loc", 8, &[Patch::Whole])
        },
    ]
};

/// `__bug_table` without `CONFIG_DEBUG_BUGVERBOSE`, whose rows name no file.
const TERSE_BUGS: Format = Format {
    kind: Kind::Bugs,
    section: "__bug_table",
    bounds: None,
    row_size: 8,
    pointers: &[NEAR],
};

/// The tables of `runtime_const_ptr()` and its kin.
pub fn lists_runtime_constants(name: &[u8]) -> bool {
    name.starts_with(b"runtime_ptr_") || name.starts_with(b"runtime_shift_")
}

/// Sections that point into code without making the kernel enter it there.
pub fn only_describes_code(name: &[u8]) -> bool {
    matches!(name, b".orc_unwind_ip" | b".eh_frame" | b".sframe" | b"__patchable_function_entries")
}

/// The PCI quirks point to their hooks by offset. Their device numbers, followed by "any class",
/// read as addresses: that of VIA's CX700 as `0xffffffff83241106`.
pub fn has_no_absolute_pointer(name: &[u8]) -> bool {
    name == b".pci_fixup"
}

pub struct Row<'a> {
    pub place: Place,
    /// Its first two pointers.
    pub pointers: [Address; 2],
    pub bytes: &'a [u8],
}

struct Table {
    format: &'static Format,
    section: usize,
    range: Range<usize>,
}

pub struct Tables<'a> {
    image: &'a Image<'a>,
    tables: Vec<Table>,
}

impl<'a> Tables<'a> {
    pub fn find(image: &'a Image<'a>, faults: &mut Faults) -> Self {
        let mut tables: Vec<Table> = Vec::new();
        for (index, section) in image.sections.iter().enumerate() {
            let Some(format) =
                FORMATS.iter().find(|format| format.section.as_bytes() == section.name)
            else {
                continue;
            };
            let place = Place { section: index, offset: 0 };
            // The kernel takes the first section of some names and the last of others.
            if tables.iter().any(|table| table.format.kind == format.kind) {
                faults.add(Rule::BadControlFlow, place, "two tables have this name");
            } else if section.is_code() {
                faults.add(Rule::DataInCode, place, "a table is executable");
            } else if section.size != 0 && (!section.is_loaded() || section.bytes.is_empty()) {
                faults.add(Rule::BadControlFlow, place, "the table is not loaded from the file");
            } else {
                tables.push(Table { format, section: index, range: 0..section.bytes.len() });
            }
        }
        if image.linked {
            tables.extend(FORMATS.iter().filter_map(|format| between_symbols(image, format)));
        }
        Self { image, tables }
    }

    /// Whether a place lies in one of the tables.
    pub fn covers(&self, place: Place) -> bool {
        self.tables.iter().any(|table| {
            table.section == place.section && table.range.contains(&(place.offset as usize))
        })
    }

    /// The rows of a table. If it is misshapen, that is reported and there are none.
    pub fn rows(&self, kind: Kind, faults: &mut Faults) -> Vec<Row<'a>> {
        let Some(table) = self.tables.iter().find(|table| table.format.kind == kind) else {
            return Vec::new();
        };
        let mut rows = self.read(table, table.format, faults);
        if kind == Kind::Bugs && rows.is_err() {
            rows = self.read(table, &TERSE_BUGS, faults).or(rows);
        }
        rows.unwrap_or_else(|(rule, offset, why)| {
            faults.add(rule, Place { section: table.section, offset }, why);
            Vec::new()
        })
    }

    fn read(
        &self,
        table: &Table,
        format: &Format,
        faults: &mut Faults,
    ) -> Result<Vec<Row<'a>>, (Rule, u64, &'static str)> {
        const MISPLACED: &str = "the table's relocations do not match its pointers";
        let image = self.image;
        // The linker script of vmlinux pads `.smp_locks` with zeroes, which the kernel skips.
        let is_padding = |bytes: &[u8]| image.linked && bytes.iter().all(|&byte| byte == 0);
        let chunks =
            image.sections[table.section].bytes[table.range.clone()].chunks_exact(format.row_size);
        if !chunks.remainder().is_empty() && !is_padding(chunks.remainder()) {
            return Err((Rule::BadControlFlow, 0, "the table ends within a row"));
        }
        if chunks.len() > MAX_INSTRUCTIONS {
            return Err((
                Rule::BadControlFlow,
                0,
                "the table has more rows than any code has instructions",
            ));
        }
        let mut relocations = Vec::new();
        image.relocations(table.section, &mut relocations, faults);
        let mut relocations = relocations.iter();
        let mut rows = Vec::with_capacity(relocations.len() / format.pointers.len());
        for (number, bytes) in chunks.enumerate().filter(|(_, bytes)| !is_padding(bytes)) {
            let place = Place {
                section: table.section,
                offset: (table.range.start + number * format.row_size) as u64,
            };
            let mut row = Row { place, pointers: [Address::UNKNOWN; 2], bytes };
            let mut field = place;
            for (slot, &patch) in format.pointers.iter().enumerate() {
                let pointer = if image.linked {
                    linked_pointer(image, field, patch)
                } else {
                    let relocation = relocations
                        .next()
                        .filter(|found| (found.offset, found.patch) == (field.offset, patch));
                    relocation.ok_or((Rule::BadRelocation, field.offset, MISPLACED))?.target
                };
                if let Some(kept) = row.pointers.get_mut(slot) {
                    *kept = pointer;
                }
                field.offset += patch.size();
            }
            rows.push(row);
        }
        match relocations.next() {
            Some(extra) => Err((Rule::BadRelocation, extra.offset, MISPLACED)),
            None => Ok(rows),
        }
    }
}

fn between_symbols(image: &Image, format: &'static Format) -> Option<Table> {
    let (start, stop) = format.bounds?;
    let (start, stop) = (image.place_named(start)?, image.place_named(stop)?);
    let range = start.offset as usize..stop.offset as usize;
    image.sections[start.section].bytes.get(range.clone())?;
    Some(Table { format, section: start.section, range })
}

/// The pointer that a linked image holds at a place.
pub fn linked_pointer(image: &Image, field: Place, patch: Patch) -> Address {
    let bytes =
        image.sections[field.section].bytes.get(field.offset as usize..).unwrap_or_default();
    let value = match patch.size() {
        4 => bytes.first_chunk().map(|&bytes| i32::from_le_bytes(bytes).into()),
        _ => bytes.first_chunk().map(|&bytes| i64::from_le_bytes(bytes)),
    };
    let from = if patch.is_relative() { image.address_of(field) } else { Address::absolute(0) };
    value.map_or(Address::UNKNOWN, |value| from.plus(value))
}
