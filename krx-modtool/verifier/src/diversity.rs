// SPDX-License-Identifier: GPL-2.0-only
//! How many layouts the blocks of each function allow, and what the loader can move.

use crate::code::Program;
use crate::code::blocks::{self, Blocks, Counted};
use crate::elf::{Place, Unit, Units, string_at, text};

/// The functions of a file, less padding symbols, `.cold` parts, static-call trampolines and aliases.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diversity {
    pub functions: Vec<Function>,
    /// The bytes of the listed units that the loader moves. `None` for a `vmlinux`, which lists none.
    pub movable_bytes: Option<u64>,
    /// The file's string table. Many symbols can share one long name, so each gets no copy.
    symbol_names: Vec<u8>,
    section_names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Function {
    pub blocks: Blocks,
    /// Whether it has a listed unit to itself, which the loader moves.
    pub is_movable: bool,
    /// Whether it is freed once the module has started.
    pub is_init: bool,
    place: Place,
    name: Option<u32>,
}

impl Blocks {
    /// The paper's figure: log2 of the orders of all blocks.
    pub fn bits(self) -> f64 {
        self.bits_beyond(0)
    }

    /// The same, less the orders that only swap phantoms.
    pub fn distinct_bits(self) -> f64 {
        self.bits_beyond(self.phantom)
    }

    fn bits_beyond(self, alike: u32) -> f64 {
        let factors = (alike + 1..=self.real + self.phantom).filter(|_| self.has_entry_jump);
        factors.fold(0.0, |sum, factor| sum + f64::from(factor).log2())
    }
}

impl Diversity {
    /// Units count only if `units_are_valid`, since a module with a bad one is not loaded.
    pub(crate) fn measure(program: &Program, units_are_valid: bool) -> Self {
        let (image, none) = (program.image, Units::default());
        let units = if units_are_valid { program.units } else { &none };
        let moves = |unit: &Unit| {
            let section = &image.sections[unit.start.section];
            !section.is_init() && !section.is_pinned()
        };
        let counted = blocks::count(program);
        let function = |(index, own): (usize, &Counted)| {
            let neighbours = [index.wrapping_sub(1), index + 1].map(|other| counted.get(other));
            let is_movable = units.listed_around(own.place).is_some_and(|unit| {
                let shares_it = |other: &&Counted| (unit.start..unit.end()).contains(&other.place);
                moves(unit) && !neighbours.iter().flatten().any(shares_it)
            });
            Function {
                blocks: own.blocks,
                is_movable,
                is_init: image.sections[own.place.section].is_init(),
                place: own.place,
                name: own.label.map(|label| label.name),
            }
        };
        let moved = units.listed.iter().filter(|unit| moves(unit));
        Self {
            functions: counted.iter().enumerate().map(function).collect(),
            movable_bytes: (!image.linked).then(|| moved.map(|unit| unit.size).sum()),
            symbol_names: image.strings.to_vec(),
            section_names: image.sections.iter().map(|section| text(section.name)).collect(),
        }
    }

    /// The symbol of one of these functions, or `section+0xoffset`. It is not escaped.
    pub fn name(&self, function: &Function) -> String {
        let Place { section, offset } = function.place;
        match function.name {
            Some(name) => text(string_at(&self.symbol_names, name)),
            None => format!("{}+{offset:#x}", self.section_names[section]),
        }
    }
}
