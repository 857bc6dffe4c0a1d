// SPDX-License-Identifier: GPL-2.0-only
//! What the facts say about an address form.

use super::drift::{Drift, MAX_NUMBER, PER_CPU_ROOM, REACH, Value, best};
use super::state::{Claim, State};
use crate::code::Program;
use crate::code::op::{Form, NO_REG, Reg, Space};
use crate::elf::{ABSOLUTE, Address, Meaning, Role};

/// The limit is never below this.
const LOWEST_LIMIT: u64 = 0xffff_ffff_8000_0000;

/// What is known of addresses before any instruction runs.
pub struct Layout<'a> {
    meanings: &'a [Meaning],
    /// Every number below this is data.
    floor: u64,
}

impl<'a> Layout<'a> {
    pub fn of(program: &'a Program) -> Self {
        // Randomisation only moves a linked image up.
        let limit = program.image.address_with(Role::Limit).filter(|_| program.image.linked);
        Self {
            meanings: &program.meanings,
            floor: limit.map_or(LOWEST_LIMIT, |limit| limit.offset as u64),
        }
    }

    /// The drift of an address plus a number up to `spread`.
    #[inline]
    fn drift(
        &self,
        Address { anchor, offset }: Address,
        spread: u64,
        space: Space,
    ) -> Option<Drift> {
        let end = i128::from(offset) + i128::from(spread);
        if space == Space::PerCpu {
            // Every symbol lies within 2 GiB of address 0, and those above it far closer.
            let room = if anchor == ABSOLUTE { PER_CPU_ROOM as i64 } else { 1 << 30 };
            let is_placed = anchor == ABSOLUTE
                || self
                    .meanings
                    .get(anchor as usize)
                    .is_some_and(|&meaning| meaning != Meaning::Nothing);
            return (is_placed && offset >= -room - 1 && end <= room.into()).then_some(Drift::NONE);
        }
        if anchor == ABSOLUTE {
            return match (offset as u64).checked_add(spread) {
                Some(end) if end < self.floor => Some(Drift::NONE),
                _ if offset < 0 && spread <= MAX_NUMBER => {
                    Drift::NONE.moved(offset, offset.unsigned_abs())
                }
                _ => None,
            };
        }
        match *self.meanings.get(anchor as usize)? {
            Meaning::Data { size } => {
                let (lo, hi) = (offset.min(0), (end - i128::from(size)).max(0));
                (lo >= -REACH && hi <= REACH.into()).then_some(Drift {
                    lo: lo as i32,
                    hi: hi as i32,
                    ..Drift::NONE
                })
            }
            Meaning::Import => Drift { reliance: anchor, ..Drift::NONE }.moved(offset, spread),
            Meaning::Code | Meaning::Nothing => None,
        }
    }
}

impl State {
    /// The most that a scaled register, if there is one, adds to an address.
    #[inline]
    fn spread(&self, reg: Reg, scale: u8) -> Option<u64> {
        if reg == NO_REG { Some(0) } else { self.max(reg)?.checked_mul(scale.into()) }
    }

    #[inline]
    fn total_spread(&self, form: &Form) -> Option<u64> {
        self.spread(form.base, 1)?.checked_add(self.spread(form.index, form.scale)?)
    }

    /// The greatest value of a form that is a sum of numbers.
    #[inline]
    pub fn max_of(&self, form: &Form) -> Option<u64> {
        let constant = u64::try_from(form.offset).ok().filter(|_| form.anchor == ABSOLUTE)?;
        constant.checked_add(self.total_spread(form)?).filter(|&max| max <= MAX_NUMBER)
    }

    #[inline]
    pub fn drift_of(&self, form: &Form, space: Space, layout: &Layout) -> Option<Drift> {
        let computed = match self.total_spread(form) {
            Some(spread) => layout.drift(form.address(), spread, space),
            None if form.anchor != ABSOLUTE => None,
            None => {
                let pointer_plus = |pointer, number, scale| {
                    self.drift(pointer, space)?.moved(form.offset, self.spread(number, scale)?)
                };
                pointer_plus(form.base, form.index, form.scale)
                    .or_else(|| pointer_plus(form.index, form.base, 1).filter(|_| form.scale == 1))
            }
        };
        let computed = match computed {
            // A number that is too large for a per-CPU offset may still have been checked.
            None if form.is_simple() => {
                self.drift(form.base, space).and_then(|drift| drift.moved(form.offset, 0))
            }
            _ => computed,
        };
        if self.relations.is_empty() || computed == Some(Drift::NONE) {
            computed
        } else {
            self.improved(computed, form, space)
        }
    }

    fn improved(&self, computed: Option<Drift>, form: &Form, space: Space) -> Option<Drift> {
        self.relations.iter().fold(computed, |so_far, relation| match relation.claim {
            Claim::Below(same, drift) if same == space => best(
                so_far,
                self.distance(form, &relation.form).and_then(|gap| drift.moved(gap, 0)),
            ),
            _ => so_far,
        })
    }

    #[inline]
    pub fn value_of(&self, form: &Form, layout: &Layout) -> Value {
        match self.max_of(form) {
            Some(max) if max <= PER_CPU_ROOM => {
                Value { drifts: [Some(Drift::NONE), None], max: Some(max) }
            }
            max => Value {
                drifts: [
                    self.drift_of(form, Space::Data, layout),
                    self.drift_of(form, Space::PerCpu, layout),
                ],
                max,
            },
        }
    }
}
