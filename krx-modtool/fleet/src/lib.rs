// SPDX-License-Identifier: GPL-2.0-only
//! Merges the audits of many hosts into one view. This crate does no I/O.

mod audit;
mod html;
mod merge;

pub use audit::{Audit, Error, MAX_FILE_SIZE, parse};
pub use merge::{Fleet, Host, Module, Unreadable};
