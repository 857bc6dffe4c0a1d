// SPDX-License-Identifier: GPL-2.0-only
//! Tests of the library through its public interface. They need binutils.

mod check_sites;
mod checks;
mod control_flow;
mod corruption;
mod diversity;
mod facts;
mod instructions;
mod linked;
mod patching;
mod reports;
mod return_sites;
mod returns;
mod reviewed;
mod sections;
mod simulation;
mod stack;
mod support;
mod units;
