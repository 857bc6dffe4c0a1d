// SPDX-License-Identifier: GPL-2.0-only
//! Finds the sequences that hide and restore a return address, and the starts of other code.

use std::collections::HashMap;

use crate::code::op::{OpId, mark};
use crate::code::{COPY_ADDRESS, ENDBR64, Program};
use crate::elf::{Label, ReturnSite, SiteKind};
use crate::report::Faults;
use crate::{MAX_FUNCTIONS_PER_NUMBER, Rule};

/// The instructions before and behind a site.
type Surroundings = (&'static [&'static [u8]], &'static [&'static [u8]]);

fn surroundings(kind: SiteKind) -> Surroundings {
    match kind {
        // pushq (%rsp); SITE
        SiteKind::StoreDecoy => (&[COPY_ADDRESS], &[]),
        // SITE; movq %r11, 8(%rsp); popq %r11
        SiteKind::LoadReal => (&[], &[&[0x4c, 0x89, 0x5c, 0x24, 8], &[0x41, 0x5b]]),
        // movq (%rsp), %r11; xorq 8(%rsp), %r11; SITE; xorq (%rsp), %r11; addq $8, %rsp
        SiteKind::DropDecoy => (
            &[&[0x4c, 0x8b, 0x1c, 0x24], &[0x4c, 0x33, 0x5c, 0x24, 8]],
            &[&[0x4c, 0x33, 0x1c, 0x24], &[0x48, 0x83, 0xc4, 8]],
        ),
        _ => (&[], &[]),
    }
}

/// What an instruction is to the scheme.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Ordinary,
    /// The first of a hiding step, or the `endbr64` or the ftrace site in front of one.
    Entrance,
    /// The start of a function that does not hide.
    PlainStart,
    /// The first of a restoring sequence, whose site is this many instructions on.
    Restores {
        site: u8,
        length: u8,
    },
    /// The site of a `__builtin_return_address(0)`.
    ReadsAddress,
    /// A site whose sequence is refused.
    Broken,
}

pub struct Steps {
    parts: Vec<Part>,
    /// The instruction behind each hiding step, and the function's number. Sorted.
    pub bodies: Vec<(OpId, u32)>,
}

impl Steps {
    pub fn find(program: &Program, faults: &mut Faults) -> Self {
        let mut steps = Self { parts: vec![Part::Ordinary; program.ops.len()], bodies: Vec::new() };
        steps.mark_plain_starts(program);
        let mut sharers = HashMap::new();
        for &(id, site) in &program.return_sites {
            if let Err((rule, why)) = steps.add(program, id, &site) {
                program.refuse(faults, rule, id, why);
            }
            if site.kind.hides() {
                steps.bodies.push((id + 1, site.number));
                let count = sharers.entry(site.number).or_insert(0);
                *count += 1;
                if *count > MAX_FUNCTIONS_PER_NUMBER {
                    let why = "too many functions have this number, and would share a secret";
                    program.refuse(faults, Rule::BadReturnSite, id, why);
                }
            }
        }
        steps
    }

    #[inline]
    pub fn part(&self, id: OpId) -> Part {
        self.parts[id as usize]
    }

    /// The number of the function with this entrance.
    pub fn number_behind(&self, entrance: OpId) -> Option<u32> {
        let body = self.bodies.get(self.bodies.partition_point(|body| body.0 <= entrance))?;
        (self.part(entrance) == Part::Entrance).then_some(body.1)
    }

    /// Whatever can be called by name, or is. The entrances among them are marked afterwards.
    fn mark_plain_starts(&mut self, program: &Program) {
        let image = program.image;
        let is_compiled = |function: &Label| {
            let end = function.place.offset.saturating_add(function.size);
            let ops = program.ops_between(function.place, end);
            let sites = &program.return_sites;
            let site = sites.get(sites.partition_point(|site| site.0 < ops.start));
            image.is_cold(function) || site.is_some_and(|site| site.0 < ops.end)
        };
        let named = image.labels.iter().filter(|label| match label.is_function {
            true => !image.is_cold(label),
            // Inline assembly can put a global label into the body of a function.
            false => {
                label.is_global && !image.function_around(label.place).is_some_and(is_compiled)
            }
        });
        let named = named.filter_map(|label| program.op_at(image.address_of(label.place)).ok());
        for id in named.chain(program.callees()) {
            self.parts[id as usize] = Part::PlainStart;
        }
    }

    fn add(
        &mut self,
        program: &Program,
        id: OpId,
        site: &ReturnSite,
    ) -> Result<(), (Rule, &'static str)> {
        let (first, end) = sequence(program, id, site.kind).map_err(|why| {
            self.parts[id as usize] = Part::Broken;
            (Rule::UnbalancedReturn, why)
        })?;
        let part = match site.kind {
            SiteKind::Encrypt | SiteKind::StoreDecoy => return self.add_entrance(program, first),
            SiteKind::DecryptCopy | SiteKind::PickReal => Part::ReadsAddress,
            SiteKind::Decrypt | SiteKind::DropDecoy | SiteKind::LoadReal => {
                Part::Restores { site: (id - first) as u8, length: (end - first) as u8 }
            }
        };
        match std::mem::replace(&mut self.parts[first as usize], part) {
            Part::Ordinary => Ok(()),
            _ => Err((Rule::UnbalancedReturn, "a function starts here, with nothing hidden")),
        }
    }

    /// `endbr64; call __fentry__; STEP`, of which the first two are optional.
    fn add_entrance(&mut self, program: &Program, step: OpId) -> Result<(), (Rule, &'static str)> {
        let mut head = step;
        head -= OpId::from(head > 0 && program.is_ftrace_site(head - 1));
        head -= OpId::from(head > 0 && program.is_always(head - 1, ENDBR64));
        self.parts[head as usize..=step as usize].fill(Part::Entrance);
        // A weak function that was overridden has lost its symbol, and may follow any label.
        let function =
            program.image.function_around(program.place(step)).filter(|label| label.size != 0);
        match function.is_some_and(|function| function.place < program.place(head)) {
            true => Err((Rule::PlainReturnAddress, "the function does not hide its address first")),
            false => Ok(()),
        }
    }
}

/// Whether control can reach an instruction other than from the one before it.
pub fn is_entered(program: &Program, id: OpId) -> bool {
    program.op(id).is(mark::LABEL | mark::ENTRY | mark::TARGETED)
}

/// The first instruction of a site's sequence, and the one behind its last.
fn sequence(program: &Program, site: OpId, kind: SiteKind) -> Result<(OpId, OpId), &'static str> {
    const INCOMPLETE: &str = "the site's sequence is not whole, or may be patched";
    let (before, behind) = surroundings(kind);
    let first = site.checked_sub(before.len() as OpId).ok_or(INCOMPLETE)?;
    let end = site + 1 + behind.len() as OpId;
    let mut expected = (first..).zip(before).chain((site + 1..).zip(behind));
    if !expected.all(|(id, bytes)| program.is_always(id, bytes)) {
        Err(INCOMPLETE)
    } else if (first + 1..end).any(|id| is_entered(program, id)) {
        Err("control can enter the site's sequence halfway")
    } else {
        Ok((first, end))
    }
}
