// SPDX-License-Identifier: GPL-2.0-only
//! The boundaries between units. The loader parts the code there, so the proof holds afterwards
//! only if nothing but a relocation leads across one.

use std::ops::Range;

use super::Program;
use super::op::{Flow, OpId, mark};
use super::patch_sites::ENDBR64;
use crate::Rule;
use crate::elf::Place;
use crate::report::Faults;

/// Marks the first instruction of each unit that moves.
pub fn mark_starts(program: &mut Program, faults: &mut Faults) {
    let (image, units) = (program.image, program.units);
    for unit in &units.listed {
        let is_inside_instruction = |offset| {
            offset != image.sections[unit.start.section].size
                && program.op_at(image.address_of(Place { offset, ..unit.start })).is_err()
        };
        if is_inside_instruction(unit.start.offset) || is_inside_instruction(unit.end().offset) {
            faults.add(Rule::BadUnit, unit.row, "the unit starts or ends inside an instruction");
        } else if unit.entry.is_some_and(|entry| is_inside_instruction(unit.start.offset + entry)) {
            faults.add(Rule::BadUnit, unit.row, "the unit's entry lies inside an instruction");
        }
    }
    for section in 0..image.sections.len() {
        for &offset in units.boundaries(section).iter().skip(1) {
            if let Ok(id) = program.op_at(image.address_of(Place { section, offset })) {
                program.op_mut(id).marks |= mark::STARTS_UNIT;
                program.unit_starts.push(id);
            }
        }
    }
}

/// Marks what would run on into the next unit. That is a finding only if the proof gets there,
/// since the linker fills the gaps between units with nops.
pub fn mark_overruns(program: &mut Program) {
    for start in std::mem::take(&mut program.unit_starts) {
        let last = program.op_mut(start - 1);
        if last.flow.falls_through() {
            last.marks |= mark::OVERRUNS_UNIT;
        }
    }
    // A replacement goes on behind its site, even if the original there does not.
    for id in program.first_copy..program.ops.len() as OpId {
        let op = program.op(id);
        let ends_copy = op.flow == Flow::Jump && op.length == 0;
        if ends_copy && program.op(op.target).is(mark::STARTS_UNIT) {
            program.op_mut(id).marks |= mark::OVERRUNS_UNIT;
        }
    }
}

pub fn check_alternative(
    program: &Program,
    site: &Range<OpId>,
    replacement: &Range<OpId>,
) -> Result<(), &'static str> {
    let starts_unit = |id| program.op(id).is(mark::STARTS_UNIT);
    if site.clone().skip(1).any(starts_unit) {
        return Err("the alternative's site spans two units");
    }
    let place = program.place_at(program.op(site.start).position);
    let unit = program.units.listed_around(place);
    let is_entry = unit.is_some_and(|unit| unit.entry == Some(place.offset - unit.start.offset));
    if is_entry && site.len() > 1 && program.bytes(site.start) == ENDBR64 {
        return Err("the entry's stub skips the endbr64, and so enters the site halfway");
    }
    // The kernel takes a branch to a replacement's end for one to the end of the site, so no other
    // unit may come to lie there.
    let ends_unit = |id| {
        let after = program.op(id + 1);
        let section = || program.place_at(after.position).section;
        starts_unit(id + 1)
            || after.flow == Flow::End && !program.units.boundaries(section()).is_empty()
    };
    if replacement.clone().any(ends_unit) {
        return Err("the replacement reaches the end of its unit");
    }
    Ok(())
}
