// SPDX-License-Identifier: GPL-2.0-only
//! `.krx.checks`: the range checks that the kernel may hand to the hardware.

use super::rows::CHECKS;
use super::{Address, Image};
use crate::report::Faults;

/// What `locate` makes of the address in each well-formed row.
pub fn read_check_sites<T>(
    image: &Image,
    faults: &mut Faults,
    locate: impl Fn(Address) -> Result<T, &'static str>,
) -> Vec<T> {
    let Some(table) = CHECKS.find(image, faults) else {
        return Vec::new();
    };
    let why = "the relocation refers to .krx.checks, which only the loader may read";
    CHECKS.refuse_references(image, table, faults, why);
    CHECKS.read(image, table, faults, |row| locate(row.target))
}
