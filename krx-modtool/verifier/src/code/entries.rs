// SPDX-License-Identifier: GPL-2.0-only
//! Entry points: the instructions that may be reached from anywhere, and so have no facts.

use super::Program;
use super::decode::Taken;
use super::op::mark;
use super::tables::{
    Tables, has_no_absolute_pointer, linked_pointer, lists_runtime_constants, only_describes_code,
};
use crate::Rule;
use crate::elf::{Address, Meaning, Patch, Place, Role};
use crate::report::Faults;

pub fn mark_entries(program: &mut Program, tables: &Tables, taken: &[Taken], faults: &mut Faults) {
    from_symbols(program, faults);
    for &Taken { by, address, is_certain } in taken {
        // In a linked image any number looks like an address.
        let is_code = !program.image.linked || program.position_of(address).is_some();
        // Control that gets to a tripwire goes no further.
        if is_code && !program.loads_tripwire(by) {
            if let (Err(why), true) = (enter(program, address), is_certain) {
                program.refuse(faults, Rule::BadControlFlow, by, why);
            }
        }
    }
    let image = program.image;
    let mut relocations = Vec::new();
    for (index, section) in image.sections.iter().enumerate() {
        let place = |offset| Place { section: index, offset };
        if !section.is_loaded() || section.is_code() || section.is_dropped_table() {
            continue;
        }
        if image.linked {
            from_linked_data(program, tables, index);
        } else if !tables.covers(place(0)) {
            image.relocations(index, &mut relocations, faults);
            if only_describes_code(section.name) {
                continue;
            }
            if lists_runtime_constants(section.name) {
                relocations.retain(|relocation| relocation.patch != Patch::Relative32);
            }
            for relocation in &relocations {
                if let Err(why) = from_pointer(program, relocation.target, relocation.patch) {
                    faults.add(Rule::BadControlFlow, place(relocation.offset), why);
                }
            }
        }
    }
}

fn enter(program: &mut Program, address: Address) -> Result<(), &'static str> {
    let id = program.destination(None, address)?;
    program.op_mut(id).marks |= mark::ENTRY;
    Ok(())
}

fn from_symbols(program: &mut Program, faults: &mut Faults) {
    let image = program.image;
    for label in &image.labels {
        let address = image.address_of(label.place);
        let is_marker = !label.is_function && program.position_of(address).is_none();
        if label.is_global && !label.is_object && !(image.linked && is_marker) {
            if let Err(why) = enter(program, address) {
                faults.add(Rule::BadControlFlow, label.place, why);
            }
        }
    }
}

fn from_pointer(program: &mut Program, target: Address, patch: Patch) -> Result<(), &'static str> {
    let image = program.image;
    if image.meanings.get(target.anchor as usize) != Some(&Meaning::Code)
        || image.is_import(target.anchor)
    {
        return Ok(());
    }
    // The relocation does not say what the offset is added to. A symbol shows that it is the field.
    let place = Place { section: target.anchor as usize, offset: target.offset as u64 };
    if patch.is_relative() && !image.has_label_at(place) {
        return Err(
            "a relative pointer to code names no symbol, as in a position-independent jump table",
        );
    }
    enter(program, target)
}

/// A linked image has lost its relocations, so whatever looks like a pointer to code counts as one.
/// Data that merely looks like a pointer into an instruction is no finding.
fn from_linked_data(program: &mut Program, tables: &Tables, section: usize) {
    let image = program.image;
    // The tables above the limit hold many small numbers, and no pointer that code can load.
    let start = image.address_of(Place { section, offset: 0 });
    let is_hidden = image
        .address_with(Role::Limit)
        .is_some_and(|limit| start.offset as u64 > limit.offset as u64);
    let name = image.sections[section].name;
    if is_hidden || only_describes_code(name) {
        return;
    }
    let whole = (!has_no_absolute_pointer(name)).then_some(Patch::Whole);
    for patch in whole.into_iter().chain([Patch::Relative32]) {
        for offset in (0..image.sections[section].bytes.len() as u64).step_by(patch.size() as usize)
        {
            let field = Place { section, offset };
            let address = linked_pointer(image, field, patch);
            let Some(position) = program.position_of(address).filter(|_| !tables.covers(field))
            else {
                continue;
            };
            // Many small numbers lead into code when they are added to their own address.
            if patch == Patch::Whole || image.has_label_at(program.place_at(position)) {
                enter(program, address).ok();
            }
        }
    }
}
