// SPDX-License-Identifier: GPL-2.0-only
//! The rules that section headers and symbols decide alone.

use object::LittleEndian as Le;
use object::elf;

use super::{Image, Place, Role, Section};
use crate::Rule;
use crate::report::Faults;

pub fn check_layout(image: &Image, faults: &mut Faults) {
    for (index, section) in image.sections.iter().enumerate() {
        let start = Place { section: index, offset: 0 };
        if section.has(elf::SHF_EXECINSTR) && section.has(elf::SHF_WRITE) {
            faults.add(Rule::WritableCode, start, "the section is writable and executable");
        }
        if section.is_code() && is_made_for_data(section) {
            faults.add(Rule::DataInCode, start, "a data section is executable");
        }
    }
    for label in image.labels.iter().filter(|label| label.is_object) {
        faults.add(Rule::DataInCode, label.place, "an object lies in an executable section");
    }
    for symbol in image.symbols {
        let place = image.symbol_place(symbol);
        if symbol.st_type() == elf::STT_FUNC
            && place.section != 0
            && !image.sections[place.section].is_code()
        {
            faults.add(Rule::BadControlFlow, place, "a function lies outside the code");
        }
        if !image.linked && matches!(image.role_of(symbol), Some(Role::Limit | Role::PerCpuLimit)) {
            if symbol.st_shndx.get(Le) != elf::SHN_UNDEF {
                faults.add(Rule::ForeignLimit, place, "the module defines a limit of its own");
            } else if symbol.st_bind() != elf::STB_GLOBAL {
                faults.add(Rule::ForeignLimit, place, "a limit is imported weakly");
            }
        }
    }
}

fn is_made_for_data(section: &Section) -> bool {
    let is_named = |stem: &[u8]| matches!(section.name.strip_prefix(stem), Some([] | [b'.', ..]));
    (section.kind != elf::SHT_PROGBITS && section.size != 0)
        || section.has(elf::SHF_MERGE | elf::SHF_STRINGS)
        || is_named(b".rodata")
        || is_named(b".data")
}
