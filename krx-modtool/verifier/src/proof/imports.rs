// SPDX-License-Identifier: GPL-2.0-only
//! Which imports the proof takes for data.
//!
//! An import's address gets a data fact on trust. Most such addresses are only passed on, and many
//! are functions, so an import is reported only once a proof has used its fact.

use std::collections::HashSet;

use crate::code::op::{OpId, Reg};
use crate::elf::Anchor;

/// A set of imports: none, one (its anchor), or the union made at one place in the code.
pub type Reliance = u32;
pub const NOTHING: Reliance = 0;
/// Above every anchor, as the size of a file bounds its number of symbols.
const FIRST_UNION: Reliance = 1 << 31;

#[derive(Default)]
pub struct Imports {
    /// Each union, with each of its parts.
    parts: HashSet<(Reliance, Reliance)>,
    used: HashSet<Reliance>,
}

impl Imports {
    #[inline]
    pub fn rely_on(&mut self, reliance: Reliance) {
        if reliance != NOTHING {
            self.used.insert(reliance);
        }
    }

    /// The union for one register at one instruction. Since its name stays the same as it grows,
    /// growing it needs no further pass over the code.
    #[inline]
    pub fn unite(&mut self, a: Reliance, b: Reliance, at: OpId, reg: Reg) -> Reliance {
        if a == b || b == NOTHING {
            return a;
        }
        if a == NOTHING {
            return b;
        }
        let union = FIRST_UNION | (at << 5) | Reliance::from(reg);
        self.parts.extend([(union, a), (union, b)]);
        union
    }

    pub fn into_used(self) -> Vec<Anchor> {
        let mut parts: Vec<_> = self.parts.into_iter().collect();
        parts.sort_unstable();
        let mut used = self.used;
        let mut pending: Vec<_> = used.iter().copied().collect();
        while let Some(union) = pending.pop() {
            let first = parts.partition_point(|part| part.0 < union);
            let own = parts[first..].iter().take_while(|part| part.0 == union);
            pending.extend(own.map(|part| part.1).filter(|&part| used.insert(part)));
        }
        used.into_iter().filter(|&reliance| reliance < FIRST_UNION).collect()
    }
}
