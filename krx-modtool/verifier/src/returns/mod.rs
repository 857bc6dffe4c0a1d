// SPDX-License-Identifier: GPL-2.0-only
//! The proof that each function hides its return address, as `docs/returns.md` lays down.

mod functions;
mod steps;
mod walk;

use std::fmt;

use crate::Rule;
use crate::code::Program;
use crate::code::op::OpId;
use crate::elf::function_entries;
use crate::report::Faults;
use steps::{Part, Steps};
use walk::Walk;

/// How return addresses lie on the stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    Xor,
    Decoy,
    Off,
}

impl Scheme {
    pub const ALL: [Self; 3] = [Self::Xor, Self::Decoy, Self::Off];

    /// The value of the plugin's `retaddr=`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Xor => "xor",
            Self::Decoy => "decoy",
            Self::Off => "off",
        }
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|scheme| scheme.name() == name)
    }
}

impl fmt::Display for Scheme {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// What a file does with its return addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Returns {
    pub scheme: Scheme,
    /// Whether it hides nothing, and has only such code as each scheme allows in assembly.
    pub suits_any_scheme: bool,
    pub hiding_functions: usize,
    /// The function symbols that do not hide, less padding symbols, `.cold` parts and aliases.
    pub plain_functions: usize,
}

impl Returns {
    /// Whether the file may run in a kernel with this scheme.
    pub fn suit(&self, scheme: Scheme) -> bool {
        self.scheme == scheme || self.suits_any_scheme
    }
}

pub(crate) fn prove(program: &Program, faults: &mut Faults) -> Returns {
    let scheme = program.return_sites.first().map_or(Scheme::Off, |(_, site)| site.kind.scheme());
    let steps = Steps::find(program, faults);
    let mut suits_any_scheme = false;
    if scheme != Scheme::Off {
        check(program, &steps, scheme, faults);
    } else if !program.image.linked && program.units.listed.iter().all(|unit| unit.entry.is_none())
    {
        // Without units, only its calls tell compiled code from assembly.
        let mut objections = Faults::default();
        check(program, &steps, scheme, &mut objections);
        suits_any_scheme = objections.is_empty();
    }
    Returns {
        scheme,
        suits_any_scheme,
        hiding_functions: steps.bodies.len(),
        plain_functions: count_plain(program, &steps),
    }
}

fn check(program: &Program, steps: &Steps, scheme: Scheme, faults: &mut Faults) {
    for entry in function_entries(program.image, program.units, faults) {
        // A module's entry inside an instruction is a `bad-unit` already.
        match program.op_at(entry.address) {
            Ok(id) if steps.part(id) != Part::Entrance => program.refuse(
                faults,
                Rule::PlainReturnAddress,
                id,
                "a compiled function does not hide its return address",
            ),
            Err(_) if program.image.linked => {
                faults.add(Rule::BadUnit, entry.row, "the unit's entry is no instruction");
            }
            _ => {}
        }
    }
    let mut walk = Walk::new(program, steps, scheme, faults);
    for &(body, number) in &steps.bodies {
        walk.start_hidden(body, number);
    }
    for (ops, number) in functions::extents(program, steps, |id| walk.number_at(id)) {
        walk.cover(ops, number);
    }
    walk.finish();
}

fn count_plain(program: &Program, steps: &Steps) -> usize {
    let image = program.image;
    let functions = image.labels.iter().filter(|label| image.starts_function(label));
    let mut starts: Vec<OpId> =
        functions.filter_map(|label| program.op_at(image.address_of(label.place)).ok()).collect();
    starts.dedup();
    starts.iter().filter(|&&id| steps.part(id) != Part::Entrance).count()
}
