// SPDX-License-Identifier: GPL-2.0-only
//! What a passed check or a completed access teaches about an address and its equals.

use super::drift::{Drift, NEAR};
use super::state::{Claim, Relation, State};
use crate::code::op::{Form, Space, members, only};

impl State {
    /// The form has turned out to have this drift, which also says something of its equals.
    #[inline]
    pub fn learn(&mut self, form: &Form, space: Space, drift: Drift) {
        if !form.is_simple() {
            return self.learn_form(form, space, drift);
        }
        self.learn_twins(form, space, drift);
        if !self.relations.is_empty() {
            self.learn_origin(form, space, drift);
        }
    }

    fn learn_origin(&mut self, form: &Form, space: Space, drift: Drift) {
        let origin = self.relations.iter().find_map(|relation| match relation.claim {
            Claim::Equals(holder) => {
                Some(relation.form.plus(self.distance(form, &Form::register(holder, 0))?))
            }
            Claim::Below(..) => None,
        });
        if let Some(origin) = origin {
            self.learn_form(&origin, space, drift);
        }
    }

    #[inline]
    fn learn_twins(&mut self, form: &Form, space: Space, drift: Drift) {
        let mut far = None;
        for reg in members(self.twins_of(form.base) | only(form.base)) {
            let gap = self
                .slot(reg)
                .delta
                .wrapping_sub(self.slot(form.base).delta)
                .wrapping_sub(form.offset);
            if gap.unsigned_abs() > NEAR as u64 {
                // The register's own drift would leave too little room, or displace a better one.
                far = Some(Form::register(reg, gap.wrapping_neg()));
            } else if let Some(new) = drift.moved(gap, 0) {
                self.set_drift(
                    reg,
                    space,
                    Some(self.drift(reg, space).map_or(new, |old| old.meet(new))),
                );
            }
        }
        if let Some(form) = far {
            self.record(&form, space, drift);
        }
    }

    fn learn_form(&mut self, form: &Form, space: Space, drift: Drift) {
        let mut holders = [0; 16];
        let mut found = 0;
        for relation in &self.relations {
            if let (Claim::Equals(holder), Some(gap)) =
                (relation.claim, self.distance(form, &relation.form))
            {
                found |= only(holder);
                holders[usize::from(holder & 15)] = gap;
            }
        }
        for holder in members(found) {
            self.learn_twins(&Form::register(holder, holders[usize::from(holder)]), space, drift);
        }
        self.record(form, space, drift);
    }

    /// Adds a fact about a form, or merges it with one about nearly the same address.
    fn record(&mut self, form: &Form, space: Space, drift: Drift) {
        for Relation { form: known, claim } in &mut self.relations {
            let gap = known.offset.wrapping_sub(form.offset);
            match (claim, drift.moved(gap, 0)) {
                (Claim::Below(same, old), Some(new))
                    if *same == space
                        && form.plus(gap) == *known
                        && gap.unsigned_abs() <= NEAR as u64 / 2 =>
                {
                    *old = old.meet(new);
                    return;
                }
                _ => {}
            }
        }
        self.relate(*form, Claim::Below(space, drift));
    }
}
