// SPDX-License-Identifier: GPL-2.0-only
//! The facts that hold at one point, and how writes change them.

use super::drift::{Drift, PER_CPU_ROOM, Value};
use crate::code::op::{Form, NO_REG, RSP, Reg, Regs, Space, members, only};
use crate::elf::OPAQUE;

/// Keeps the work for each instruction bounded. The oldest relation gives way.
const MAX_RELATIONS: usize = 64;

/// A statement about an address form.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Relation {
    pub form: Form,
    pub claim: Claim,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    Below(Space, Drift),
    /// The form is this register's origin.
    Equals(Reg),
}

impl Relation {
    fn registers(&self) -> Regs {
        match self.claim {
            Claim::Below(..) => self.form.registers(),
            Claim::Equals(holder) => self.form.registers() | only(holder),
        }
    }
}

/// What is known of one register. A field counts only while the register is in the matching set.
#[derive(Clone, Copy, Default)]
pub struct Slot {
    pub drifts: [Drift; 2],
    pub max: u64,
    /// Twins differ from each other as their deltas do.
    pub delta: i64,
}

#[derive(Default)]
pub struct State {
    /// The registers with a drift, by space.
    pub drifting: [Regs; 2],
    pub numbers: Regs,
    /// The registers that have twins: others that differ from them by a known constant.
    pub twinned: Regs,
    /// At least the registers that the relations and the compare mention.
    pub mentioned: Regs,
    /// What the flags hold the compare of.
    pub compared: Option<(Form, Space)>,
    pub relations: Vec<Relation>,
    pub twins: [Regs; 16],
    pub slots: [Slot; 16],
}

impl State {
    pub fn copy_from(&mut self, other: &Self) {
        (self.drifting, self.numbers, self.twinned, self.mentioned) =
            (other.drifting, other.numbers, other.twinned, other.mentioned);
        (self.compared, self.twins) = (other.compared, other.twins);
        self.relations.clone_from(&other.relations);
        for reg in members(other.known() | other.twinned) {
            *self.slot_mut(reg) = *other.slot(reg);
        }
    }

    pub fn known(&self) -> Regs {
        self.drifting[0] | self.drifting[1] | self.numbers
    }

    #[inline]
    pub fn slot(&self, reg: Reg) -> &Slot {
        &self.slots[usize::from(reg & 15)]
    }

    #[inline]
    fn slot_mut(&mut self, reg: Reg) -> &mut Slot {
        &mut self.slots[usize::from(reg & 15)]
    }

    #[inline]
    pub fn twins_of(&self, reg: Reg) -> Regs {
        if self.twinned & only(reg) == 0 { 0 } else { self.twins[usize::from(reg & 15)] }
    }

    /// Ends all facts, and gives `%rsp` this one.
    #[inline]
    pub fn reset(&mut self, stack: Option<Drift>) {
        (self.drifting, self.numbers, self.twinned, self.mentioned, self.compared) =
            ([0; 2], 0, 0, 0, None);
        self.relations.clear();
        self.set_drift(RSP, Space::Data, stack);
    }

    #[inline]
    pub fn max(&self, reg: Reg) -> Option<u64> {
        (self.numbers & only(reg) != 0).then(|| self.slot(reg).max)
    }

    #[inline]
    pub fn drift(&self, reg: Reg, space: Space) -> Option<Drift> {
        if self.max(reg).is_some_and(|max| space == Space::Data || max <= PER_CPU_ROOM) {
            return Some(Drift::NONE);
        }
        (self.drifting[space as usize] & only(reg) != 0)
            .then(|| self.slot(reg).drifts[space as usize])
    }

    #[inline]
    pub fn value(&self, reg: Reg) -> Value {
        Value {
            drifts: [self.drift(reg, Space::Data), self.drift(reg, Space::PerCpu)],
            max: self.max(reg),
        }
    }

    #[inline]
    pub fn set_drift(&mut self, reg: Reg, space: Space, drift: Option<Drift>) {
        self.drifting[space as usize] &= !only(reg);
        if let Some(drift) = drift {
            self.drifting[space as usize] |= only(reg);
            self.slot_mut(reg).drifts[space as usize] = drift;
        }
    }

    /// Replaces what is known of a register's value, and leaves its relations alone.
    #[inline]
    pub fn set_value(&mut self, reg: Reg, value: Value) {
        self.set_drift(reg, Space::Data, value.drifts[0]);
        self.set_drift(reg, Space::PerCpu, value.drifts[1]);
        self.numbers &= !only(reg);
        if let Some(max) = value.max {
            self.numbers |= only(reg);
            self.slot_mut(reg).max = max;
        }
    }

    #[inline]
    pub fn drop_values(&mut self, regs: Regs) {
        self.drifting[0] &= !regs;
        self.drifting[1] &= !regs;
        self.numbers &= !regs;
    }

    /// `a - b`, if the two are the same register or twins.
    #[inline]
    pub fn gap(&self, a: Reg, b: Reg) -> Option<i64> {
        if a == b {
            return Some(0);
        }
        (self.twins_of(a) & only(b) != 0)
            .then(|| self.slot(a).delta.wrapping_sub(self.slot(b).delta))
    }

    /// `a - b`, if that is a constant.
    #[inline]
    pub fn distance(&self, a: &Form, b: &Form) -> Option<i64> {
        if a.anchor != b.anchor || a.scale != b.scale {
            return None;
        }
        let between = |base, index| {
            Some(
                self.gap(a.base, base)?
                    .wrapping_add(self.gap(a.index, index)?.wrapping_mul(a.scale.into())),
            )
        };
        let registers = between(b.base, b.index)
            .or_else(|| between(b.index, b.base).filter(|_| a.scale == 1))?;
        Some(a.offset.wrapping_sub(b.offset).wrapping_add(registers))
    }

    /// Unties the flags.
    #[inline]
    pub fn forget_compare(&mut self) {
        self.compared = None;
        if self.relations.is_empty() {
            self.mentioned = 0;
        }
    }

    /// The registers are overwritten with unknown values.
    #[inline]
    pub fn clobber(&mut self, regs: Regs) {
        self.drop_values(regs);
        if regs & (self.twinned | self.mentioned) != 0 {
            self.detach_all(regs);
        }
    }

    fn detach_all(&mut self, regs: Regs) {
        for reg in members(regs & (self.twinned | self.mentioned)) {
            self.detach(reg);
        }
        // A compare may have passed to an origin that is made of other registers among them.
        if self.compared.is_some_and(|(form, _)| form.registers() & regs != 0) {
            self.compared = None;
        }
    }

    /// Takes a register out of all relations. Where it has a twin, the twin takes its place.
    fn detach(&mut self, reg: Reg) {
        let twins = self.twins_of(reg);
        if self.mentioned & only(reg) != 0 {
            let heir = self.heir(reg);
            let origin = self.origin(reg);
            self.compared = self.compared.and_then(|(form, space)| {
                let by_origin =
                    || origin.filter(|_| form.is_simple()).map(|origin| origin.plus(form.offset));
                Some((rewritten(form, reg, heir).or_else(by_origin)?, space))
            });
            let mut mentioned = self.compared.map_or(0, |(form, _)| form.registers());
            self.relations.retain_mut(|relation| {
                let Some(form) = rewritten(relation.form, reg, heir) else {
                    return false;
                };
                relation.form = form;
                if relation.claim == Claim::Equals(reg) {
                    let Some((heir, gap)) = heir else {
                        return false;
                    };
                    *relation = Relation {
                        form: form.plus(gap.wrapping_neg()),
                        claim: Claim::Equals(heir),
                    };
                }
                mentioned |= relation.registers();
                true
            });
            self.mentioned = mentioned;
        }
        self.twinned &= !only(reg);
        for twin in members(twins) {
            self.set_twins(twin, self.twins_of(twin) & !only(reg));
        }
    }

    /// A twin of the register, and the register less that twin.
    fn heir(&self, reg: Reg) -> Option<(Reg, i64)> {
        let heir = members(self.twins_of(reg)).next()?;
        Some((heir, self.gap(reg, heir)?))
    }

    fn origin(&self, reg: Reg) -> Option<Form> {
        let relation =
            self.relations.iter().find(|relation| relation.claim == Claim::Equals(reg))?;
        (relation.form.registers() & only(reg) == 0).then_some(relation.form)
    }

    #[inline]
    pub fn set_twins(&mut self, reg: Reg, twins: Regs) {
        self.twins[usize::from(reg & 15)] = twins;
        self.twinned =
            if twins == 0 { self.twinned & !only(reg) } else { self.twinned | only(reg) };
    }

    /// A constant is added to the register. This keeps its relations true, but not its value.
    #[inline]
    pub fn shift(&mut self, reg: Reg, step: i64) {
        let slot = self.slot_mut(reg);
        slot.delta = slot.delta.wrapping_add(step);
        if self.mentioned & only(reg) == 0 {
            return;
        }
        let before = |form: Form| substituted(form, reg, reg, step.wrapping_neg());
        self.compared = self.compared.map(|(form, space)| (before(form), space));
        for relation in &mut self.relations {
            relation.form = before(relation.form).plus(if relation.claim == Claim::Equals(reg) {
                step
            } else {
                0
            });
        }
    }

    /// The register takes the value of a form, of which `value` is known.
    #[inline]
    pub fn assign(&mut self, reg: Reg, form: Form, value: Value) {
        if form.is_simple() && form.base == reg {
            self.shift(reg, form.offset);
        } else {
            let origin = if form.registers() & only(reg) == 0 {
                Some(form)
            } else {
                rewritten(form, reg, self.heir(reg))
            };
            self.clobber(only(reg));
            match origin {
                Some(origin) if origin.is_simple() => self.pair(reg, origin.base, origin.offset),
                // A check could add nothing to what is known of a number or of a data address.
                Some(origin)
                    if origin.registers() == 0
                        && value.drifts[0].is_some_and(|drift| drift.is_near()) => {}
                Some(origin) if origin.anchor != OPAQUE => self.relate(origin, Claim::Equals(reg)),
                _ => {}
            }
        }
        self.set_value(reg, value);
    }

    /// Makes a detached register a twin of `source`.
    #[inline]
    fn pair(&mut self, reg: Reg, source: Reg, gap: i64) {
        let twins = self.twins_of(source) | only(source);
        for twin in members(twins) {
            self.set_twins(twin, self.twins_of(twin) | only(reg));
        }
        self.set_twins(reg, twins);
        self.slot_mut(reg).delta = self.slot(source).delta.wrapping_add(gap);
    }

    pub fn relate(&mut self, form: Form, claim: Claim) {
        if self.relations.len() == MAX_RELATIONS {
            self.relations.remove(0);
        }
        let relation = Relation { form, claim };
        self.mentioned |= relation.registers();
        self.relations.push(relation);
    }

    pub fn compare(&mut self, reg: Reg, space: Space) {
        self.compared = Some((Form::register(reg, 0), space));
        self.mentioned |= only(reg);
    }
}

/// The form with `reg` replaced by `twin + gap`.
fn substituted(mut form: Form, reg: Reg, twin: Reg, gap: i64) -> Form {
    debug_assert_ne!(reg, NO_REG);
    if form.base == reg {
        form = Form { base: twin, ..form.plus(gap) };
    }
    if form.index == reg {
        form = Form { index: twin, ..form.plus(gap.wrapping_mul(form.scale.into())) };
    }
    form
}

/// The same value as the form, without `reg`.
fn rewritten(form: Form, reg: Reg, heir: Option<(Reg, i64)>) -> Option<Form> {
    match form.registers() & only(reg) {
        0 => Some(form),
        _ => heir.map(|(twin, gap)| substituted(form, reg, twin, gap)),
    }
}
