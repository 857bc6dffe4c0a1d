// SPDX-License-Identifier: GPL-2.0-only
//! The code of a file: its instructions, and every way in which control may pass between them.

mod allow;
mod alternatives;
pub mod blocks;
mod boundaries;
mod check_flags;
mod check_sites;
mod decode;
mod entries;
mod lift;
mod lift_rare;
#[cfg(test)]
mod lift_tests;
pub mod op;
mod operands;
mod patch_sites;
mod return_sites;
mod tables;
mod untrain;
mod ways;

use std::collections::BTreeMap;
use std::ops::Range;

use crate::elf::{ABSOLUTE, Address, Image, Meaning, Place, ReturnSite, Units};
use crate::report::Faults;
use crate::{Error, MAX_INSTRUCTIONS, Rule, Statistics};
use op::{Flow, NOWHERE, OUTSIDE, Op, OpId, mark};
pub use patch_sites::ENDBR64;
pub use return_sites::{COPY_ADDRESS, is_site};
pub use ways::Way;

/// Where a code section lies in the numbering of positions.
#[derive(Clone, Copy, Default)]
struct Span {
    section: usize,
    start: u32,
    size: u32,
}

/// The instructions that start within 64 positions.
#[derive(Clone, Copy, Default)]
struct Starts {
    bits: u64,
    first: OpId,
}

/// An edge that no instruction spells out.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detour {
    /// Taken instead of running the instruction.
    Alternative,
    /// Taken when the instruction faults.
    Fixup,
}

pub struct Program<'a> {
    pub image: &'a Image<'a>,
    pub units: &'a Units,
    /// Each section's instructions and its end, then the copies of the replacements.
    pub ops: Vec<Op>,
    /// The image's meanings, with the imports that are called known as code.
    pub meanings: Vec<Meaning>,
    pub statistics: Statistics,
    /// The valid rows of `.krx.returns`, sorted by their instructions.
    pub return_sites: Vec<(OpId, ReturnSite)>,
    /// The direct branches to entry points, and those. Sorted once the program is built.
    entering: Vec<(OpId, OpId)>,
    /// Sorted once the program is built.
    detours: Vec<(OpId, Detour, OpId)>,
    spans: Vec<Span>,
    /// Empty for a section that is not code.
    spans_by_section: Vec<Span>,
    /// Sorted, and of use in a linked image only.
    spans_by_address: Vec<(u64, Span)>,
    starts: Vec<Starts>,
    /// For each instruction inside a site, the innermost such site.
    sites: BTreeMap<OpId, Range<OpId>>,
    /// The first instruction that is a copy.
    first_copy: OpId,
    /// The position at which each copy runs.
    copy_positions: Vec<u32>,
    /// The instructions that start a unit which moves, other than a section's first.
    unit_starts: Vec<OpId>,
    /// The instructions whose operand the kernel fills in at boot.
    runtime_constants: Vec<OpId>,
}

impl<'a> Program<'a> {
    pub fn build(
        image: &'a Image<'a>,
        units: &'a Units,
        faults: &mut Faults,
    ) -> Result<Self, Error> {
        let mut program = Self::empty(image, units)?;
        let mut references = decode::decode(&mut program, faults)?;
        program.first_copy = program.ops.len() as OpId;
        boundaries::mark_starts(&mut program, faults);
        let tables = tables::Tables::find(image, faults);
        for copy in alternatives::expand(&mut program, &tables, faults)? {
            let is_call = program.op(copy).flow == Flow::Call;
            if is_call { &mut references.calls } else { &mut references.jumps }.push(copy);
        }
        references.jumps.extend(patch_sites::apply(&mut program, &tables, faults));
        return_sites::bind(&mut program, faults);
        boundaries::mark_overruns(&mut program);
        entries::mark_entries(&mut program, &tables, &references.taken, faults);
        // Calls go first, since they make entry points.
        for &branch in references.calls.iter().chain(&references.jumps) {
            program.resolve(branch, faults);
        }
        program.entering.sort_unstable();
        program.detours.sort_unstable();
        program.detours.dedup();
        check_sites::prove(&program, faults);
        program.statistics.functions =
            image.labels.iter().filter(|label| image.starts_function(label)).count();
        Ok(program)
    }

    fn empty(image: &'a Image<'a>, units: &'a Units) -> Result<Self, Error> {
        let mut spans = Vec::new();
        let mut spans_by_section = vec![Span::default(); image.sections.len()];
        let (mut code_bytes, mut start) = (0, 0);
        for (section, contents) in
            image.sections.iter().enumerate().filter(|(_, section)| section.is_code())
        {
            // The file's size bounds the sum, so it fits. The gap gives a section's end its own place.
            let size = contents.bytes.len() as u32;
            spans_by_section[section] = Span { section, start, size };
            spans.push(spans_by_section[section]);
            start = (start + size + 1).next_multiple_of(64);
            code_bytes += contents.bytes.len();
        }
        let mut spans_by_address: Vec<_> =
            spans.iter().map(|&span| (image.sections[span.section].address, span)).collect();
        spans_by_address.sort_unstable_by_key(|entry| (entry.0, entry.1.size));
        if code_bytes > MAX_INSTRUCTIONS && decode::has_too_many_instructions(image) {
            return Err(Error::TooLarge { what: "instructions", limit: MAX_INSTRUCTIONS });
        }
        Ok(Self {
            image,
            units,
            ops: Vec::with_capacity((code_bytes / 3 + spans.len()).min(MAX_INSTRUCTIONS)),
            meanings: image.meanings.clone(),
            statistics: Statistics { code_bytes, ..Statistics::default() },
            return_sites: Vec::new(),
            entering: Vec::new(),
            detours: Vec::new(),
            spans,
            spans_by_section,
            spans_by_address,
            starts: vec![Starts::default(); start as usize / 64],
            sites: BTreeMap::new(),
            first_copy: 0,
            copy_positions: Vec::new(),
            unit_starts: Vec::new(),
            runtime_constants: Vec::new(),
        })
    }

    #[inline]
    fn push(&mut self, position: u32, flow: Flow) {
        let starts = &mut self.starts[position as usize / 64];
        if starts.bits == 0 {
            starts.first = self.ops.len() as OpId;
        }
        starts.bits |= 1 << (position % 64);
        self.ops.push(Op::new(position, 0, flow));
    }

    pub fn op(&self, id: OpId) -> &Op {
        &self.ops[id as usize]
    }

    fn op_mut(&mut self, id: OpId) -> &mut Op {
        &mut self.ops[id as usize]
    }

    /// The position of an address that lies in this file's code.
    #[inline]
    fn position_of(&self, address: Address) -> Option<u32> {
        let within = |span: &Span, offset: u64| {
            (offset < span.size.into()).then(|| span.start + offset as u32)
        };
        let offset = address.offset as u64;
        if self.image.linked && address.anchor == ABSOLUTE {
            let before = self.spans_by_address.partition_point(|entry| entry.0 <= offset);
            let (start, span) = self.spans_by_address[..before].last()?;
            return within(span, offset - start);
        }
        within(self.spans_by_section.get(address.anchor as usize)?, offset)
    }

    /// The instruction that starts at an address.
    #[inline]
    pub fn op_at(&self, address: Address) -> Result<OpId, &'static str> {
        let position = self.position_of(address).ok_or("the destination lies outside the code")?;
        let starts = self.starts[position as usize / 64];
        let bit = 1 << (position % 64);
        match starts.bits & bit {
            0 => Err("the destination lies inside an instruction"),
            _ => Ok(starts.first + (starts.bits & (bit - 1)).count_ones()),
        }
    }

    /// The first instruction of a section that starts at or after an offset, or else its end.
    fn first_op_from(&self, span: Span, offset: u32) -> OpId {
        let position = span.start + offset;
        let starts = self.starts[position as usize / 64];
        match starts.bits >> (position % 64) {
            0 => {
                let originals = &self.ops[..self.first_copy as usize];
                originals.partition_point(|op| op.position < position) as OpId
            }
            later => starts.first + starts.bits.count_ones() - later.count_ones(),
        }
    }

    /// The instructions of a code section that start from a place on, and before an offset.
    pub fn ops_between(&self, start: Place, end: u64) -> Range<OpId> {
        let span = self.spans_by_section[start.section];
        let first_from =
            |offset: u64| self.first_op_from(span, offset.min(span.size.into()) as u32);
        first_from(start.offset)..first_from(end)
    }

    /// The instruction at an address, if it is there whichever alternatives are applied.
    #[inline]
    fn destination(&self, from: Option<OpId>, address: Address) -> Result<OpId, &'static str> {
        let id = self.op_at(address)?;
        let is_in_same_site =
            || from.zip(self.sites.get(&id)).is_some_and(|(from, site)| site.contains(&from));
        match self.op(id) {
            op if op.is(mark::TEMPLATE) => Err("the destination lies in a replacement"),
            op if op.is(mark::INSIDE_SITE) && !is_in_same_site() => {
                Err("the destination lies inside an alternative")
            }
            _ => Ok(id),
        }
    }

    /// Gives a direct branch its target, if facts matter there.
    #[inline]
    fn resolve(&mut self, id: OpId, faults: &mut Faults) {
        let op = self.op(id);
        let is_call = op.flow == Flow::Call;
        let found = match op.target {
            _ if op.is(mark::TEMPLATE) => return,
            OUTSIDE => return,
            NOWHERE => self.destination(Some(id), op.form.address()),
            target => Ok(target),
        };
        let target = match found {
            Ok(target) => target,
            Err(why) => return self.refuse(faults, Rule::BadControlFlow, id, why),
        };
        let to = self.op_mut(target);
        to.marks |= mark::TARGETED;
        if is_call {
            to.marks |= mark::ENTRY;
        }
        let found = if to.flow == Flow::Stop && !to.is(mark::REPLACED | mark::FAULTS) {
            NOWHERE
        } else if to.is(mark::ENTRY) {
            self.entering.push((id, target));
            OUTSIDE
        } else {
            to.marks |= mark::LABEL;
            target
        };
        self.op_mut(id).target = found;
    }

    fn add_detour(&mut self, from: OpId, kind: Detour, to: OpId) {
        self.op_mut(to).marks |= mark::LABEL;
        self.detours.push((from, kind, to));
    }

    pub fn detours(&self, from: OpId, kind: Detour) -> impl Iterator<Item = OpId> {
        let first = self.detours.partition_point(|edge| (edge.0, edge.1) < (from, kind));
        self.detours[first..]
            .iter()
            .take_while(move |edge| (edge.0, edge.1) == (from, kind))
            .map(|edge| edge.2)
    }

    fn place_at(&self, position: u32) -> Place {
        let span = self.spans[..self.spans.partition_point(|span| span.start <= position)].last();
        span.map_or(Place::default(), |span| Place {
            section: span.section,
            offset: (position - span.start).into(),
        })
    }

    /// Where an instruction's bytes are.
    pub fn place(&self, id: OpId) -> Place {
        self.place_at(self.op(id).position)
    }

    /// Where an instruction runs, which for a copy is in its site.
    fn runs_at(&self, id: OpId) -> Place {
        match id.checked_sub(self.first_copy) {
            Some(copy) => self.place_at(self.copy_positions[copy as usize]),
            None => self.place(id),
        }
    }

    pub fn bytes(&self, id: OpId) -> &'a [u8] {
        let (op, place) = (self.op(id), self.place(id));
        &self.image.sections[place.section].bytes[place.offset as usize..][..op.length.into()]
    }

    /// Reports a finding about an instruction.
    #[cold]
    pub fn refuse(&self, faults: &mut Faults, rule: Rule, id: OpId, why: &'static str) {
        faults.add_moved(rule, self.place(id), self.runs_at(id), why);
    }
}
