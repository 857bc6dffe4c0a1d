// SPDX-License-Identifier: GPL-2.0-only
//! The dataflow analysis that proves each read.

mod drift;
mod evaluate;
mod graph;
mod imports;
mod join;
mod learn;
mod solve;
mod state;
mod transfer;

pub use solve::prove;
