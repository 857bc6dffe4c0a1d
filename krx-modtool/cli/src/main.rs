// SPDX-License-Identifier: GPL-2.0-only
//! The krx-modtool command.

fn main() {}
