// SPDX-License-Identifier: GPL-2.0-only
//! Finds the functions of a program and counts their blocks, from the instructions alone.

use std::ops::Range;

use super::op::{Flow, Op, mark};
use super::patch_sites::ENDBR64;
use super::{COPY_ADDRESS, Program, Span};
use crate::elf::{Label, Place, Role};

const NOP: &[u8] = &[0x90];
const INT3: &[u8] = &[0xcc];
const UD1: &[u8] = &[0x0f, 0xb9];
const PHANTOM_TRAPS: Range<usize> = 1..6;
const REACHED: u16 = mark::TARGETED | mark::LABEL | mark::ENTRY;

/// What the hot part of a function is made of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Blocks {
    /// Whether it starts with a jump to one of its blocks. If not, its address gives one away.
    pub has_entry_jump: bool,
    /// Runs of code that nothing falls into, other than the entry jump and the traps.
    pub real: u32,
    /// Runs of one `nop` and up to five `int3` that nothing leads to.
    pub phantom: u32,
}

pub struct Counted<'a> {
    pub place: Place,
    pub label: Option<&'a Label>,
    pub blocks: Blocks,
}

/// Every function, in the order of places.
pub fn count<'a>(program: &'a Program) -> Vec<Counted<'a>> {
    let mut functions = Vec::new();
    for &span in &program.spans {
        let section = &program.image.sections[span.section];
        if section.name != b".static_call.text" {
            Section { program, span, bytes: section.bytes }.count(&mut functions);
        }
    }
    functions
}

struct Section<'a> {
    program: &'a Program<'a>,
    span: Span,
    bytes: &'a [u8],
}

impl<'a> Section<'a> {
    fn count(&self, functions: &mut Vec<Counted<'a>>) {
        let (image, size) = (self.program.image, u64::from(self.span.size));
        let is_symbol = |label: &&Label| label.is_function && label.place.offset < size;
        let symbols: Vec<_> = image.labels_in(self.span.section).iter().filter(is_symbol).collect();
        let mut groups = symbols.chunk_by(|a, b| a.place == b.place).peekable();
        let mut covered = 0;
        while let Some(aliases) = groups.next() {
            let place = aliases[0].place;
            let next = groups.peek().map_or(size, |group| group[0].place.offset);
            let end = match aliases.iter().map(|label| label.size).max() {
                None | Some(0) => next,
                Some(size) => place.offset.saturating_add(size).min(next),
            };
            self.add_nameless(covered..place.offset, functions);
            covered = end;
            let is_measured = |label: &&Label| {
                image.starts_function(label) && !image.label_starts_with(label, b"__SCT__")
            };
            if let label @ Some(_) = aliases.iter().copied().find(is_measured) {
                functions.push(Counted { place, label, blocks: self.blocks(place.offset..end) });
            }
        }
        self.add_nameless(covered..size, functions);
    }

    /// An entry point outside every function counts as one, or stripping a module would improve
    /// its figures. A linked image's entry points are guesses, and are left out.
    fn add_nameless(&self, gap: Range<u64>, functions: &mut Vec<Counted<'a>>) {
        let image = self.program.image;
        if image.linked {
            return;
        }
        for op in self.ops(gap).iter().filter(|op| op.is(mark::ENTRY) && op.flow != Flow::Stop) {
            let place = Place { section: self.span.section, offset: self.offset(op) };
            functions.push(Counted {
                place,
                label: image.label_at(place),
                blocks: Blocks::default(),
            });
        }
    }

    fn offset(&self, op: &Op) -> u64 {
        (op.position - self.span.start).into()
    }

    fn code(&self, op: &Op) -> &[u8] {
        &self.bytes[self.offset(op) as usize..][..op.length.into()]
    }

    fn ops(&self, offsets: Range<u64>) -> &'a [Op] {
        let start = Place { section: self.span.section, offset: offsets.start };
        let ids = self.program.ops_between(start, offsets.end);
        &self.program.ops[ids.start as usize..ids.end as usize]
    }

    fn blocks(&self, offsets: Range<u64>) -> Blocks {
        let ops = self.ops(offsets.clone());
        let body = self.behind_entry_jump(ops, &offsets);
        let mut blocks = Blocks { has_entry_jump: body.is_some(), ..Blocks::default() };
        let mut rest = body.unwrap_or(ops);
        while let Some((first, others)) = rest.split_first() {
            let is_idle = |op: &Op, code| !op.is(REACHED) && self.code(op) == code;
            let is_filler = !first.is(REACHED) && first.is(mark::PADDING) || is_idle(first, INT3);
            if is_idle(first, NOP) {
                let traps = others.iter().take_while(|op| is_idle(op, INT3)).count();
                blocks.phantom += u32::from(PHANTOM_TRAPS.contains(&traps));
                rest = &others[traps..];
            } else if is_filler || self.code(first).starts_with(UD1) {
                rest = others;
            } else {
                blocks.real += 1;
                // Whatever stands in an alternative's site, a replacement goes on behind it.
                let goes_on =
                    |op: &&Op| op.flow.falls_through() || op.is(mark::REPLACED | mark::INSIDE_SITE);
                rest = rest.get(rest.iter().take_while(goes_on).count() + 1..).unwrap_or_default();
            }
        }
        blocks
    }

    fn hides_return_address(&self, op: &Op) -> bool {
        let id = self.program.first_op_from(self.span, self.offset(op) as u32);
        let site = self.program.return_site(id);
        site.is_some_and(|site| site.kind.hides())
    }

    fn behind_entry_jump(&self, ops: &'a [Op], function: &Range<u64>) -> Option<&'a [Op]> {
        let skip = |ops: &'a [Op], is_optional: &dyn Fn(&Op) -> bool| {
            &ops[usize::from(ops.first().is_some_and(is_optional))..]
        };
        let ops = skip(ops, &|op| self.code(op) == ENDBR64);
        let ops = skip(ops, &|op| match op.flow {
            Flow::Call => {
                op.is(mark::DIRECT) && self.program.image.has_role(op.form.address(), Role::Fentry)
            }
            _ => op.is(mark::PADDING),
        });
        let ops = skip(ops, &|op| self.code(op) == COPY_ADDRESS);
        let ops = skip(ops, &|op| self.hides_return_address(op));
        let (jump, body) = ops.split_first()?;
        if jump.flow != Flow::Jump || jump.is(mark::REPLACED | mark::MAY_CALL) {
            return None;
        }
        let target = self.program.position_of(jump.form.address())?.checked_sub(self.span.start)?;
        (self.offset(jump) + 1..function.end).contains(&target.into()).then_some(body)
    }
}
