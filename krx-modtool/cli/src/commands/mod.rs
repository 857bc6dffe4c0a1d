// SPDX-License-Identifier: GPL-2.0-only
//! One file for each subcommand.

pub mod audit;
pub mod check;
pub mod explain;
pub mod generate;
pub mod kernel_helper;
pub mod policy;
pub mod report;
pub mod status;
