// SPDX-License-Identifier: GPL-2.0-only
//! The limit on how far one file may expand.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::Error;

/// Any file may expand to this many bytes.
pub const BOMB_GRACE: u64 = 32 << 20;
/// Beyond that, each byte read from the file pays for this many.
pub const BOMB_RATIO: u64 = 100;

/// Shared by all layers and members of a file, so that neither nesting nor many small bombs
/// multiply the allowance.
#[derive(Clone, Default)]
pub struct Budget(Arc<Totals>);

#[derive(Default)]
struct Totals {
    read: AtomicU64,
    expanded: AtomicU64,
}

impl Budget {
    pub(crate) fn spend(&self, bytes: usize) -> Result<(), Error> {
        let expanded = self.0.expanded.fetch_add(bytes as u64, Relaxed) + bytes as u64;
        if expanded > BOMB_GRACE + BOMB_RATIO * self.0.read.load(Relaxed) {
            return Err(Error::Bomb);
        }
        Ok(())
    }
}

/// The file itself: what is read from it funds the budget.
pub struct Counted<'a> {
    file: &'a mut dyn Read,
    budget: &'a Budget,
}

impl<'a> Counted<'a> {
    pub fn new(file: &'a mut dyn Read, budget: &'a Budget) -> Self {
        Self { file, budget }
    }
}

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.budget.0.read.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}
