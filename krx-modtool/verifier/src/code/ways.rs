// SPDX-License-Identifier: GPL-2.0-only
//! Where calls and jumps lead. The proof of reads needs no more than [`Op::target`](super::op::Op).

use super::Program;
use super::decode::prefixes;
use super::op::{Effect, Flow, NOWHERE, OUTSIDE, OpId, mark};
use super::patch_sites::NOP5;
use crate::elf::Role;

const RET: u8 = 0xc3;

#[derive(Clone, Copy)]
pub enum Way {
    /// A `ret`, or a jump to the return thunk.
    Return,
    /// Through a register or memory, or a retpoline thunk.
    Indirect,
    /// To an import, or wherever the kernel points a static call.
    Out,
    Local(OpId),
    /// To an instruction that ends the path, or to one that has been refused.
    Trap,
}

impl Program<'_> {
    pub fn way(&self, id: OpId) -> Way {
        let op = self.op(id);
        let is_return = || self.bytes(id).get(prefixes(self.bytes(id)).len()) == Some(&RET);
        match op.target {
            _ if op.is(mark::MAY_CALL) => Way::Out,
            NOWHERE if op.flow == Flow::Exit && is_return() => Way::Return,
            NOWHERE if matches!(op.flow, Flow::Exit | Flow::Call) && !op.is(mark::DIRECT) => {
                Way::Indirect
            }
            NOWHERE => Way::Trap,
            OUTSIDE if self.leads_to(id, Role::ReturnThunk) => Way::Return,
            OUTSIDE if self.leads_to(id, Role::IndirectThunk) => Way::Indirect,
            OUTSIDE => match self.entering.binary_search_by_key(&id, |edge| edge.0) {
                Ok(index) => Way::Local(self.entering[index].1),
                Err(_) => Way::Out,
            },
            target => Way::Local(target),
        }
    }

    /// The targets of the direct calls.
    pub fn callees(&self) -> impl Iterator<Item = OpId> {
        self.entering.iter().filter(|edge| self.op(edge.0).flow == Flow::Call).map(|edge| edge.1)
    }

    pub(super) fn leads_to(&self, id: OpId, role: Role) -> bool {
        self.image.has_role(self.op(id).form.address(), role)
    }

    /// `call __fentry__`, or the `nop` that takes its place.
    pub fn is_ftrace_site(&self, id: OpId) -> bool {
        let op = self.op(id);
        match op.flow {
            Flow::Next => self.is_always(id, NOP5),
            Flow::Call => {
                op.is(mark::DIRECT) && !op.is(mark::MAY_DIVERT) && self.leads_to(id, Role::Fentry)
            }
            _ => false,
        }
    }

    /// Whether the instruction before takes this one's address, as `_THIS_IP_` does for a log.
    pub fn is_own_address(&self, id: OpId) -> bool {
        let before = self.op(id.saturating_sub(1));
        before.effect == Effect::Assign
            && before.form.registers() == 0
            && self.op_at(before.form.address()) == Ok(id)
    }
}
