// SPDX-License-Identifier: GPL-2.0-only
//! What one instruction needs of the facts, and what it makes of them.

use super::drift::{Drift, NEAR, REACH, Value};
use super::evaluate::Layout;
use super::imports::Imports;
use super::join::{Junction, Widening};
use super::state::State;
use crate::Rule;
use crate::code::op::{Access, Effect, Form, Op, OpId, RBP, RDI, RSP, Space, mark, only};
use crate::elf::OPAQUE;

/// A rule, and the words for how it is broken.
pub type Breach = (Rule, &'static str);

const ALL_32_BITS: u64 = u32::MAX as u64;

pub struct Machine<'a> {
    pub layout: Layout<'a>,
    pub imports: Imports,
}

impl Machine<'_> {
    /// Proves the instruction's read, if it has one, and learns from a completed access.
    #[inline]
    pub fn access(&mut self, state: &mut State, op: &Op) -> Result<(), Breach> {
        if is_plain(state, op) {
            return Ok(());
        }
        let drift = state
            .drift_of(&op.form, op.space, &self.layout)
            .filter(|drift| drift.covers(op.width.into()));
        let Some(drift) = drift else {
            return if op.reads() { Err(unproven(state, op)) } else { Ok(()) };
        };
        if op.reads() {
            self.imports.rely_on(drift.reliance);
        }
        match op.access {
            Access::Store | Access::Read
                if op.space == Space::Data && op.form.registers() != 0 && !op.is(mark::FAULTS) =>
            {
                state.learn(&op.form, Space::Data, Drift { lo: 0, hi: 0, ..drift });
            }
            Access::BitRead => {
                // The offset is signed, so the top bit of its operand must be clear.
                let offset = state.max(op.source).filter(|max| max >> (op.bits - 1) == 0);
                if !offset.is_some_and(|max| drift.covers(max / 8 + u64::from(op.width))) {
                    return Err((Rule::UncheckedRead, "the bit offset is not bounded"));
                }
            }
            Access::StringCompare => {
                let second = state
                    .drift_of(&Form::register(RDI, 0), Space::Data, &self.layout)
                    .filter(|drift| drift.covers(op.width.into()));
                self.imports.rely_on(
                    second
                        .ok_or((Rule::UncheckedRead, "nothing proves the address in %rdi"))?
                        .reliance,
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// Other code takes `%rsp` for data, so it must be proven before control leaves.
    #[inline]
    pub fn hand_over_stack(&mut self, state: &State) -> Result<(), Breach> {
        let drift = state.drift(RSP, Space::Data).filter(|drift| drift.covers(8));
        self.imports.rely_on(
            drift
                .ok_or((Rule::UnprovenStackPointer, "control leaves while %rsp is not proven"))?
                .reliance,
        );
        Ok(())
    }

    /// Applies the instruction's writes to registers and flags.
    #[inline]
    pub fn execute(&mut self, state: &mut State, op: &Op, id: OpId) {
        if op.is(mark::WRITES_FLAGS) {
            state.forget_compare();
        }
        let all_bits = u64::MAX >> (64 - op.bits);
        // The low bits of a register, as a number.
        let low = |reg, bits: u8| state.max(reg).unwrap_or(u64::MAX).min(u64::MAX >> (64 - bits));
        let max = match op.effect {
            Effect::Clobber => return state.clobber(op.writes),
            Effect::Compare(space) => return state.compare(op.dest, space),
            Effect::Step(step) => {
                step_stack(state, step.into());
                return state.clobber(op.writes);
            }
            Effect::Leave => {
                self.assign(state, RSP, Form::register(RBP, 8));
                return state.clobber(only(RBP));
            }
            Effect::Assign if op.bits == 64 => return self.assign(state, op.dest, op.form),
            Effect::Select if op.bits == 64 => {
                let mut junction =
                    Junction { at: id, widening: Widening::Exact, imports: &mut self.imports };
                let value = junction.values(state.value(op.dest), state.value(op.source), op.dest);
                state.clobber(op.writes);
                return state.set_value(op.dest, value);
            }
            Effect::Mask if op.bits == 64 && op.form.offset < 0 => return round_down(state, op),
            Effect::Assign => {
                let form = Form { offset: (op.form.offset as u32).into(), ..op.form };
                state.max_of(&form).unwrap_or(ALL_32_BITS)
            }
            Effect::Select => low(op.dest, 32).max(low(op.source, 32)),
            Effect::ZeroExtend(bits) => low(op.source, bits),
            Effect::SignExtend(bits) => {
                state.max(op.source).filter(|max| max >> (bits - 1) == 0).unwrap_or(u64::MAX)
            }
            Effect::Mask => low(op.dest, op.bits).min(op.form.offset as u64),
            Effect::ShiftLeft(count) => low(op.dest, op.bits).saturating_mul(1 << count),
            Effect::ShiftRight(count) => low(op.dest, op.bits) >> count,
        };
        state.clobber(op.writes);
        state.set_value(op.dest, Value::number(Some(max.min(all_bits))));
    }

    #[inline]
    fn assign(&self, state: &mut State, dest: u8, form: Form) {
        if dest == RSP
            && form == Form::register(RSP, form.offset)
            && form.offset.unsigned_abs() <= REACH as u64
        {
            step_stack(state, form.offset);
        } else if form.is_simple() && form.offset == 0 && state.relations.is_empty() {
            state.assign(dest, form, state.value(form.base));
        } else {
            state.assign(dest, form, state.value_of(&form, &self.layout));
        }
    }
}

/// The commonest access: a short way off a lone register that has no drift. It is proven, and the
/// register can gain nothing from it.
#[inline]
fn is_plain(state: &State, op: &Op) -> bool {
    let base = op.form.base;
    op.form.is_simple()
        && op.form.offset.unsigned_abs() < NEAR as u64
        && op.space == Space::Data
        && matches!(op.access, Access::Read | Access::Store)
        && state.drifting[Space::Data as usize] & !state.twinned & only(base) != 0
        && (state.relations.is_empty() || state.mentioned & only(base) == 0)
        && state.slot(base).drifts[Space::Data as usize] == Drift::NONE
}

/// A constant step leaves `%rsp` its fact.
#[inline]
fn step_stack(state: &mut State, step: i64) {
    let drift = state.drift(RSP, Space::Data);
    state.shift(RSP, step);
    state.set_value(RSP, Value { drifts: [drift, None], max: None });
}

/// `and` with a negative constant subtracts at most the bits that it clears.
fn round_down(state: &mut State, op: &Op) {
    let cleared = !op.form.offset;
    let Value { drifts, max } = state.value(op.dest);
    let value = match op.dest == RSP && cleared < REACH {
        true => Value { drifts: [drifts[0], None], max: None },
        false => Value { drifts: drifts.map(|drift| drift?.moved(-cleared, cleared as u64)), max },
    };
    state.clobber(op.writes);
    state.set_value(op.dest, value);
}

#[cold]
fn unproven(state: &State, op: &Op) -> Breach {
    let form = &op.form;
    if op.effect == Effect::Leave {
        (Rule::UnprovenStackPointer, "leave takes %rsp from an unproven %rbp")
    } else if form.base == RSP && state.drift(RSP, Space::Data).is_none() {
        (Rule::UnprovenStackPointer, "%rsp is read through while it is not proven")
    } else if form.anchor == OPAQUE {
        (Rule::UncheckedRead, "no check can cover this kind of address")
    } else if form.registers() == 0 {
        (Rule::FixedReadOfCode, "the address is not known to be data")
    } else if op.space == Space::PerCpu {
        (Rule::UncheckedRead, "nothing proves the per-CPU offset")
    } else {
        (Rule::UncheckedRead, "nothing proves the address")
    }
}
