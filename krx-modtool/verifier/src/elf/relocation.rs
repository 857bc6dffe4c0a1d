// SPDX-License-Identifier: GPL-2.0-only
//! Relocations, of the types that the x86-64 module loader applies.

use object::LittleEndian as Le;
use object::elf::{self, Rela64};

use super::{Address, Image, Place, Section};
use crate::Rule;
use crate::report::Faults;

/// What the loader writes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Patch {
    Whole,
    Unsigned32,
    Signed32,
    Relative32,
    Relative64,
}

impl Patch {
    pub fn size(self) -> u64 {
        match self {
            Self::Whole | Self::Relative64 => 8,
            Self::Unsigned32 | Self::Signed32 | Self::Relative32 => 4,
        }
    }

    pub fn is_relative(self) -> bool {
        matches!(self, Self::Relative32 | Self::Relative64)
    }
}

#[derive(Clone, Copy)]
pub struct Relocation {
    pub offset: u64,
    pub patch: Patch,
    /// The symbol plus the addend.
    pub target: Address,
    /// The offset in the target's section whose unit the loader moves the target with.
    pub follows: i64,
}

impl Image<'_> {
    /// Fills `list` with a section's valid relocations, sorted and disjoint, and reports the others.
    pub fn relocations(&self, index: usize, list: &mut Vec<Relocation>, faults: &mut Faults) {
        let section = &self.sections[index];
        let mut refuse =
            |offset, why| faults.add(Rule::BadRelocation, Place { section: index, offset }, why);
        if section.has_foreign_relocations {
            refuse(0, "REL and livepatch relocations are not supported");
        }
        list.clear();
        let (mut end, mut in_order) = (0, true);
        for entries in &section.relocations {
            list.reserve(entries.len());
            for entry in *entries {
                match self.parse_relocation(section, entry) {
                    Ok(Some(relocation)) => {
                        in_order &= relocation.offset >= end;
                        end = relocation.offset + relocation.patch.size();
                        list.push(relocation);
                    }
                    Ok(None) => {}
                    Err(why) => refuse(entry.r_offset.get(Le), why),
                }
            }
        }
        if !in_order {
            list.sort_by_key(|relocation| relocation.offset);
            list.dedup_by(|later, earlier| {
                let overlaps = later.offset < earlier.offset + earlier.patch.size();
                if overlaps {
                    refuse(later.offset, "two relocations overlap");
                }
                overlaps
            });
        }
    }

    #[inline]
    fn parse_relocation(
        &self,
        section: &Section,
        entry: &Rela64<Le>,
    ) -> Result<Option<Relocation>, &'static str> {
        let patch = match entry.r_type(Le, false) {
            elf::R_X86_64_NONE => return Ok(None),
            elf::R_X86_64_64 => Patch::Whole,
            elf::R_X86_64_32 => Patch::Unsigned32,
            elf::R_X86_64_32S => Patch::Signed32,
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => Patch::Relative32,
            elf::R_X86_64_PC64 => Patch::Relative64,
            _ => return Err("the module loader does not know this type of relocation"),
        };
        let offset = entry.r_offset.get(Le);
        if offset.saturating_add(patch.size()) > section.bytes.len() as u64 {
            return Err("the relocation patches bytes outside its section");
        }
        let (index, addend) = (entry.r_sym(Le, false) as usize, entry.r_addend.get(Le));
        let symbol = self.symbol_address(index).ok_or("the relocation names a missing symbol")?;
        let follows = match self.symbols[index].st_type() {
            elf::STT_SECTION if patch == Patch::Relative32 && section.is_code() => {
                addend.wrapping_add(4)
            }
            elf::STT_SECTION => addend,
            _ => symbol.offset,
        };
        Ok(Some(Relocation { offset, patch, target: symbol.plus(addend), follows }))
    }
}
