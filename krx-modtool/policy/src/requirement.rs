// SPDX-License-Identifier: GPL-2.0-only
//! The diversity that a policy asks of modules.

use std::fmt;
use std::ops::RangeInclusive;

use serde::Serialize;

pub const BITS: RangeInclusive<u16> = 0..=1024;
pub const PERCENT: RangeInclusive<u16> = 1..=100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Requirement {
    /// What the order of a function's blocks must be worth.
    pub min_entropy_bits: u16,
    /// The share of a module's functions that must comply, since those in assembly cannot.
    pub min_function_percent: u16,
    /// Whether the loader must be able to move each function by itself.
    pub require_movable: bool,
}

impl Default for Requirement {
    fn default() -> Self {
        Self { min_entropy_bits: 0, min_function_percent: 100, require_movable: false }
    }
}

impl Requirement {
    /// `None` if every module meets it.
    #[must_use]
    pub fn if_any(self) -> Option<Self> {
        (self.min_entropy_bits > 0 || self.require_movable).then_some(self)
    }

    #[must_use]
    pub fn is_met_by(self, complying: usize, functions: usize) -> bool {
        complying * 100 >= functions * usize::from(self.min_function_percent)
    }

    /// Reads the words that the kernel holds for us, and hands to its helper.
    #[must_use]
    pub fn parse(words: &str) -> Option<Self> {
        let (bits, rest) = words.strip_prefix("bits=")?.split_once(" percent=")?;
        let (percent, movable) = rest.split_once(" movable=")?;
        let within = |text: &str, range: RangeInclusive<u16>| {
            text.parse().ok().filter(|number| range.contains(number))
        };
        Some(Self {
            min_entropy_bits: within(bits, BITS)?,
            min_function_percent: within(percent, PERCENT)?,
            require_movable: within(movable, 0..=1)? == 1,
        })
    }

    /// For people.
    #[must_use]
    pub fn summary(self) -> String {
        let demand = match (self.min_entropy_bits, self.require_movable) {
            (0, true) => "are movable".to_owned(),
            (bits, true) => format!("reach {bits} bits, and as many are movable"),
            (bits, false) => format!("reach {bits} bits"),
        };
        format!("{}% of a module's functions {demand}", self.min_function_percent)
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bits, percent) = (self.min_entropy_bits, self.min_function_percent);
        write!(f, "bits={bits} percent={percent} movable={}", u8::from(self.require_movable))
    }
}
