// SPDX-License-Identifier: GPL-2.0-only
//! The tables other than alternatives: each row must point at what it claims, and the proof must
//! cover whatever the kernel makes of that instruction.

use super::decode::prefixes;
use super::op::{Effect, Flow, OpId, RSP, mark};
use super::tables::{Kind, Row, Tables, linked_pointer, lists_runtime_constants};
use super::{Detour, Program};
use crate::Rule;
use crate::elf::{Patch, Place, Role};
use crate::report::Faults;

const NOP2: &[u8] = &[0x66, 0x90];
pub const NOP5: &[u8] = &[0x0f, 0x1f, 0x44, 0x00, 0x00];
const UD2: &[u8] = &[0x0f, 0x0b];
pub const ENDBR64: &[u8] = &[0xf3, 0x0f, 0x1e, 0xfa];
/// `EX_TYPE_ERETU`, the last of the kernel's exception handlers.
const LAST_HANDLER: u8 = 21;

type Outcome = Result<(), &'static str>;
type Handler<'a, 'b> = fn(&mut Sites<'a, 'b>, OpId, &Row) -> Outcome;

struct Sites<'a, 'b> {
    program: &'b mut Program<'a>,
    /// The copies, sorted by the position at which they run.
    copies: Vec<(u32, OpId)>,
    /// The jump labels that are nops in the file.
    jumps: Vec<OpId>,
    /// The short jump labels whose destination lies in another unit.
    strays: Vec<OpId>,
}

/// Applies all the tables, and returns the nops that have become branches.
pub fn apply<'a, 'b>(
    program: &'b mut Program<'a>,
    tables: &Tables,
    faults: &mut Faults,
) -> Vec<OpId> {
    let mut copies: Vec<_> =
        program.copy_positions.iter().copied().zip(program.first_copy..).collect();
    copies.retain(|&(_, id)| program.op(id).length != 0);
    copies.sort_unstable();
    let mut sites = Sites { program, copies, jumps: Vec::new(), strays: Vec::new() };
    let handlers: [(Kind, Handler<'a, 'b>); 11] = [
        (Kind::Exceptions, Sites::exception),
        (Kind::Bugs, Sites::bug),
        (Kind::StaticCalls, Sites::static_call),
        (Kind::Returns, Sites::return_site),
        (Kind::Retpolines, Sites::retpoline),
        (Kind::Calls, Sites::call),
        (Kind::Seals, Sites::seal),
        (Kind::Locks, Sites::lock),
        (Kind::Mcount, Sites::mcount),
        (Kind::JumpLabels, Sites::jump_label),
        (Kind::Cfi, |_, _, _| Err("kCFI patching is not supported")),
    ];
    for (kind, handler) in handlers {
        let rows = tables.rows(kind, faults);
        for row in &rows {
            match sites.program.op_at(row.pointers[0]) {
                Ok(id) => {
                    if let Err(why) = handler(&mut sites, id, row) {
                        sites.program.refuse(faults, Rule::BadControlFlow, id, why);
                    }
                }
                Err(why) => faults.add(Rule::BadControlFlow, row.place, why),
            }
        }
    }
    for &id in &sites.strays {
        sites.program.refuse(faults, Rule::BadUnit, id, "a short jump label leaves its unit");
    }
    sites.trampolines();
    sites.runtime_constants();
    sites.jumps
}

fn require(holds: bool, why: &'static str) -> Outcome {
    if holds { Ok(()) } else { Err(why) }
}

impl Sites<'_, '_> {
    /// An instruction, and the copies that may come to lie at its address.
    fn variants(&self, id: OpId) -> Vec<OpId> {
        let position = self.program.op(id).position;
        let copies = &self.copies[self.copies.partition_point(|copy| copy.0 < position)..];
        let here = copies.iter().take_while(|copy| copy.0 == position).map(|copy| copy.1);
        [id].into_iter().chain(here).collect()
    }

    /// What is patched after the alternatives must still be there.
    fn require_stable(&self, id: OpId) -> Outcome {
        require(
            !self.program.op(id).is(mark::REPLACED | mark::INSIDE_SITE | mark::TEMPLATE),
            "a patch site lies in an alternative",
        )
    }

    fn exception(&mut self, id: OpId, row: &Row) -> Outcome {
        let (handler, register) = (row.bytes[8], row.bytes[9] & 15);
        require(handler <= LAST_HANDLER, "the exception entry has an unknown handler")?;
        require(!self.program.op(id).is(mark::TEMPLATE), "an exception entry names a replacement")?;
        require(
            !self.program.op(id).is(mark::FAULTS),
            "two exception entries name one instruction",
        )?;
        for variant in self.variants(id) {
            self.program.op_mut(variant).marks |= mark::FAULTS
                | mark::FORGETS
                | if register == RSP { mark::FAULT_MOVES_STACK } else { 0 };
            let fixup = self.program.destination(Some(variant), row.pointers[1])?;
            self.program.add_detour(variant, Detour::Fixup, fixup);
        }
        Ok(())
    }

    fn bug(&mut self, id: OpId, _: &Row) -> Outcome {
        require(self.program.bytes(id) == UD2, "a bug entry does not name a ud2")?;
        if self.program.op(id).flow == Flow::Stop {
            for variant in self.variants(id) {
                if self.program.bytes(variant) == UD2 {
                    self.program.op_mut(variant).flow = Flow::Next;
                }
            }
        }
        Ok(())
    }

    fn jump_label(&mut self, id: OpId, row: &Row) -> Outcome {
        self.require_stable(id)?;
        let target = self.program.destination(None, row.pointers[1])?;
        let (op, bytes) = (*self.program.op(id), self.program.bytes(id));
        let is_nop = (bytes == NOP2 || bytes == NOP5)
            && op.is(mark::PADDING)
            && op.flow == Flow::Next
            && !op.is(mark::MAY_CALL);
        let is_jump = matches!(bytes, [0xeb, _] | [0xe9, ..])
            && op.form.address() == row.pointers[1]
            && !op.is(mark::MAY_CALL);
        require(is_nop || is_jump, "a jump label is neither a nop nor a jump to its destination")?;
        let (from, to) = (
            self.program.place_at(op.position),
            self.program.place_at(self.program.op(target).position),
        );
        let is_near = from.section == to.section
            && i8::try_from(to.offset as i64 - from.offset as i64 - 2).is_ok();
        require(op.length == 5 || is_near, "a short jump label cannot reach its destination")?;
        if op.length != 5 && self.program.units.around(from) != self.program.units.around(to) {
            self.strays.push(id);
        }
        let op = self.program.op_mut(id);
        (op.flow, op.target, op.marks) = (Flow::Branch, target, op.marks & !mark::PADDING);
        if is_nop {
            self.jumps.push(id);
        }
        Ok(())
    }

    fn static_call(&mut self, id: OpId, _: &Row) -> Outcome {
        self.require_stable(id)?;
        require(
            matches!(self.program.bytes(id), [0xe8 | 0xe9, ..] | [0x0f, 0x80..=0x8f, ..]),
            "a static call site is not a call or a jump",
        )?;
        self.program.op_mut(id).marks |= mark::MAY_CALL;
        Ok(())
    }

    fn mcount(&mut self, id: OpId, _: &Row) -> Outcome {
        self.require_stable(id)?;
        let bytes = self.program.bytes(id);
        require(
            bytes == NOP5
                || (bytes.starts_with(&[0xe8]) && self.program.leads_to(id, Role::Fentry)),
            "an ftrace site is neither a call of __fentry__ nor a nop",
        )?;
        self.program.op_mut(id).marks |= mark::MAY_CALL | mark::FORGETS;
        Ok(())
    }

    fn return_site(&mut self, id: OpId, _: &Row) -> Outcome {
        require(
            self.program.bytes(id).starts_with(&[0xe9])
                && self.program.leads_to(id, Role::ReturnThunk),
            "a return site is not a jump to the return thunk",
        )
    }

    fn retpoline(&mut self, id: OpId, _: &Row) -> Outcome {
        let is_branch = matches!(
            self.program.bytes(id),
            [0xe8 | 0xe9, ..] | [0x2e, 0xe8 | 0xe9, ..] | [0x0f, 0x80..=0x8f, ..]
        );
        require(
            is_branch && self.program.leads_to(id, Role::IndirectThunk),
            "a retpoline site is not a branch to an indirect thunk",
        )
    }

    fn call(&mut self, id: OpId, _: &Row) -> Outcome {
        let op = self.program.op(id);
        require(op.flow == Flow::Call && op.is(mark::DIRECT), "a call site is not a direct call")
    }

    fn seal(&mut self, id: OpId, _: &Row) -> Outcome {
        self.require_stable(id)?;
        require(self.program.bytes(id) == ENDBR64, "a sealed site is not an endbr64")
    }

    /// The kernel swaps the prefix for a `%ds` override, which 64-bit mode ignores.
    fn lock(&mut self, id: OpId, _: &Row) -> Outcome {
        require(!self.program.op(id).is(mark::INSIDE_SITE), "a patch site lies in an alternative")?;
        // The assembler puts other prefixes first, and then the kernel leaves the site alone.
        require(prefixes(self.program.bytes(id)).contains(&0xf0), "a lock site has no lock prefix")
    }

    /// A static call's trampoline is repointed at run time, wherever it jumps now.
    fn trampolines(&mut self) {
        let image = self.program.image;
        for label in image.labels.iter().filter(|label| image.label_starts_with(label, b"__SCT__"))
        {
            if let Ok(id) = self.program.op_at(image.address_of(label.place)) {
                self.program.op_mut(id).marks |= mark::MAY_CALL;
            }
        }
    }

    /// The kernel fills in some immediates at boot, so the file does not tell their values.
    fn runtime_constants(&mut self) {
        let image = self.program.image;
        for (section, contents) in image.sections.iter().enumerate() {
            if !lists_runtime_constants(contents.name) {
                continue;
            }
            // `entries` reports what is wrong with these relocations.
            let mut relocations = Vec::new();
            image.relocations(section, &mut relocations, &mut Faults::default());
            let offsets = (0..contents.bytes.len() as u64).step_by(4).filter(|_| image.linked);
            let linked = offsets
                .map(|offset| linked_pointer(image, Place { section, offset }, Patch::Relative32));
            for field in linked.chain(relocations.iter().map(|relocation| relocation.target)) {
                if let Some(id) =
                    (1..15).find_map(|back| self.program.op_at(field.plus(-back)).ok())
                {
                    let op = self.program.op_mut(id);
                    (op.effect, op.marks) = (Effect::Clobber, op.marks | mark::FILLED_IN);
                    self.program.runtime_constants.push(id);
                }
            }
        }
    }
}
