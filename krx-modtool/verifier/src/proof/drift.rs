// SPDX-License-Identifier: GPL-2.0-only
//! What is known of one value.

use super::imports::{NOTHING, Reliance};

/// How far a read may stray from an address below the limit.
pub const REACH: i64 = 1 << 20;
/// A drift within this leaves ample room for whatever the plugin adds to it.
pub const NEAR: i64 = REACH / 4;
/// Numbers stay below this, and so below the limit.
pub const MAX_NUMBER: u64 = i64::MAX as u64;
/// Per-CPU bases lie further than this below the limit.
pub const PER_CPU_ROOM: u64 = i32::MAX as u64;

/// A value is an address below the limit plus something between `lo` and `hi`, both within
/// [`REACH`]. Modulo 2^64, it lies on the arc from `lo` to the limit plus `hi`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Drift {
    pub lo: i32,
    pub hi: i32,
    /// The imports that must be data for this to hold.
    pub reliance: Reliance,
}

impl Drift {
    pub const NONE: Self = Self { lo: 0, hi: 0, reliance: NOTHING };

    /// The drift after adding something between `least` and `least + spread`.
    #[inline]
    pub fn moved(self, least: i64, spread: u64) -> Option<Self> {
        if least.unsigned_abs() > 2 * REACH as u64 || spread > 2 * REACH as u64 {
            return None;
        }
        let (lo, hi) = (i64::from(self.lo) + least, i64::from(self.hi) + least + spread as i64);
        (lo >= -REACH && hi <= REACH).then_some(Self { lo: lo as i32, hi: hi as i32, ..self })
    }

    pub fn covers(self, width: u64) -> bool {
        i64::from(self.hi) + width as i64 <= REACH
    }

    pub fn is_near(self) -> bool {
        i64::from(self.lo) >= -NEAR && i64::from(self.hi) <= NEAR
    }

    /// The best that two true statements about one value give.
    #[inline]
    pub fn meet(self, new: Self) -> Self {
        if self.reliance != new.reliance {
            // A checked function pointer must not be reported as an import that is taken for data.
            let worth = |drift: Self| (drift.is_near(), drift.reliance == NOTHING);
            return if worth(self) > worth(new) { self } else { new };
        }
        let (lo, hi) = (self.lo.max(new.lo), self.hi.min(new.hi));
        // Crossed bounds hold for every point between them. One that stays put spares loops a pass.
        let point = 0.clamp(hi.min(lo), lo);
        if lo <= hi { Self { lo, hi, ..self } } else { Self { lo: point, hi: point, ..self } }
    }
}

#[inline]
pub fn best(a: Option<Drift>, b: Option<Drift>) -> Option<Drift> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.meet(b)),
        _ => a.or(b),
    }
}

/// All that is known of a value, apart from its relations to others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Value {
    /// By [`crate::code::op::Space`].
    pub drifts: [Option<Drift>; 2],
    /// Its greatest value, as an unsigned number.
    pub max: Option<u64>,
}

impl Value {
    /// A number, with the drifts that follow from it left implicit.
    pub fn number(max: Option<u64>) -> Self {
        Self { drifts: [None; 2], max: max.filter(|&max| max <= MAX_NUMBER) }
    }
}
