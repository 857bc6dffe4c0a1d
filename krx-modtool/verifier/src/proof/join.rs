// SPDX-License-Identifier: GPL-2.0-only
//! Where paths meet: a fact survives if every path has it.

use super::drift::{Drift, MAX_NUMBER, NEAR, REACH, Value};
use super::evaluate::Layout;
use super::imports::Imports;
use super::state::{Claim, Relation, State};
use crate::code::op::{Form, NO_REG, OpId, Reg, members, only};

/// What becomes of a bound that grows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Widening {
    /// It takes the new value. For forward edges.
    Exact,
    /// A number is given up at once, which is enough for nearly all loops.
    Hasty,
    /// It climbs a ladder of thresholds.
    Patient,
}

impl Widening {
    fn drift(self, old: i32, new: i32) -> Option<i32> {
        const HASTY: [i64; 1] = [NEAR];
        const PATIENT: [i64; 4] = [NEAR / 2, NEAR, REACH / 2, REACH - NEAR];
        let ladder: &[i64] = match self {
            _ if new <= old => return Some(old),
            Self::Exact => return Some(new),
            Self::Hasty => &HASTY,
            Self::Patient => &PATIENT,
        };
        ladder.iter().map(|&step| step as i32).find(|&step| step >= new)
    }

    fn number(self, old: u64, new: u64) -> Option<u64> {
        match self {
            _ if new <= old => Some(old),
            Self::Exact => Some(new),
            Self::Hasty => None,
            Self::Patient => {
                let ladder =
                    (1..=10).map(|step| (1 << (2 * step)) - 1).chain([u32::MAX.into(), MAX_NUMBER]);
                ladder.into_iter().find(|&step| step >= new)
            }
        }
    }
}

/// One place where values meet.
pub struct Junction<'a> {
    pub at: OpId,
    pub widening: Widening,
    pub imports: &'a mut Imports,
}

impl Junction<'_> {
    #[inline]
    fn drifts(&mut self, old: Drift, new: Drift, reg: Reg) -> Option<Drift> {
        Some(Drift {
            lo: -self.widening.drift(-old.lo, -new.lo)?,
            hi: self.widening.drift(old.hi, new.hi)?,
            reliance: self.imports.unite(old.reliance, new.reliance, self.at, reg),
        })
    }

    #[inline]
    pub fn values(&mut self, old: Value, new: Value, reg: Reg) -> Value {
        let max = match old.max.zip(new.max).map(|(old, new)| self.widening.number(old, new)) {
            // A counter would go on to grow as a drift, and cost two more passes.
            Some(None) => return Value::default(),
            max => max.flatten(),
        };
        let drifts = [0, 1].map(|space| self.drifts(old.drifts[space]?, new.drifts[space]?, reg));
        Value { drifts, max }
    }
}

impl State {
    /// Weakens this state until it also covers `other`, and says whether that changed it.
    pub fn join(&mut self, other: &Self, junction: &mut Junction, layout: &Layout) -> bool {
        let splits =
            members(self.twinned).any(|reg| self.common_twins(other, reg) != self.twins_of(reg));
        // A relation that only `other` spells out may hold here through twins that are about to part.
        let mut rescued = Vec::new();
        if splits {
            self.share_far_facts(other);
            let is_new = |relation: &&Relation| {
                !self
                    .relations
                    .iter()
                    .any(|own| own.form == relation.form && own.claim == relation.claim)
            };
            rescued.extend(
                other
                    .relations
                    .iter()
                    .filter(is_new)
                    .filter_map(|relation| self.joined(relation, junction, layout)),
            );
        }
        let mut changed = splits;
        self.relations.retain_mut(|relation| {
            let joined = other.joined(relation, junction, layout);
            changed |= joined != Some(*relation);
            joined.map(|joined| *relation = joined).is_some()
        });
        for Relation { form, claim } in rescued {
            self.relate(form, claim);
        }
        if splits {
            for reg in members(self.twinned) {
                self.set_twins(reg, self.common_twins(other, reg));
            }
        }
        if self.compared.is_some() && self.compared != other.compared {
            (self.compared, changed) = (None, true);
        }
        self.join_values(other, junction) | changed
    }

    /// A fact about an address far from a register is kept for one twin only. Those that are about
    /// to part from it get their own.
    fn share_far_facts(&mut self, other: &Self) {
        let mut shared = Vec::new();
        for &Relation { form, claim } in &self.relations {
            if form.is_simple() && matches!(claim, Claim::Below(..)) {
                let parting = self.twins_of(form.base) & !self.common_twins(other, form.base);
                shared.extend(members(parting).filter_map(|twin| {
                    let form = Form { base: twin, ..form.plus(self.gap(form.base, twin)?) };
                    Some(Relation { form, claim })
                }));
            }
        }
        for relation in shared {
            if !self.relations.contains(&relation) {
                self.relate(relation.form, relation.claim);
            }
        }
    }

    #[inline]
    fn common_twins(&self, other: &Self, reg: Reg) -> u16 {
        let candidates = members(self.twins_of(reg) & other.twins_of(reg));
        candidates
            .filter(|&twin| self.gap(reg, twin) == other.gap(reg, twin))
            .fold(0, |set, twin| set | only(twin))
    }

    /// Another state's relation, weakened until it holds here too.
    fn joined(
        &self,
        relation: &Relation,
        junction: &mut Junction,
        layout: &Layout,
    ) -> Option<Relation> {
        let claim = match relation.claim {
            Claim::Below(space, drift) => Claim::Below(
                space,
                junction.drifts(drift, self.drift_of(&relation.form, space, layout)?, NO_REG)?,
            ),
            Claim::Equals(holder) => {
                self.has_origin(holder, &relation.form).then_some(relation.claim)?
            }
        };
        Some(Relation { claim, ..*relation })
    }

    fn has_origin(&self, reg: Reg, form: &Form) -> bool {
        self.relations.iter().any(|own| match own.claim {
            Claim::Equals(holder) => {
                self.gap(reg, holder).is_some_and(|gap| self.distance(form, &own.form) == Some(gap))
            }
            Claim::Below(..) => false,
        })
    }

    #[inline]
    fn join_values(&mut self, other: &Self, junction: &mut Junction) -> bool {
        let lost = self.known() & !other.known();
        self.drop_values(lost);
        let mut changed = lost != 0;
        for reg in members(self.known()) {
            let (old, new) = (self.value(reg), other.value(reg));
            if old != new {
                let joined = junction.values(old, new, reg);
                self.set_value(reg, joined);
                changed |= self.value(reg) != old;
            }
        }
        changed
    }
}
