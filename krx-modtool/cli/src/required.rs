// SPDX-License-Identifier: GPL-2.0-only
//! What a kernel asks of a module besides the contract.

use krx_policy::Requirement;
use krx_verifier::{Report, Scheme};

use crate::rules::Explanation;
use crate::{diversity, returns};

#[derive(Clone, Copy, Default)]
pub struct Required {
    pub diversity: Requirement,
    pub return_scheme: Option<Scheme>,
}

/// A demand that a module does not meet.
pub struct Shortfall {
    pub rule: Explanation,
    /// What the kernel's log says of this module.
    pub cause: String,
    /// Who makes the demand.
    pub detail: &'static str,
}

impl Required {
    pub fn shortfalls(self, report: &Report) -> impl Iterator<Item = Shortfall> {
        let scheme = self.return_scheme.and_then(|own| returns::mismatch(report.returns, own));
        scheme.into_iter().chain(diversity::shortfalls(&report.diversity, self.diversity))
    }
}
