// SPDX-License-Identifier: GPL-2.0-only
//! Proves from machine code that a kernel module cannot read code.
//!
//! [`verify`] applies the rules of `docs/contract.md` to the bytes of an ELF file. The library does
//! no I/O and prints nothing. Names in its results come from the file: escape them before showing
//! them.
#![forbid(unsafe_code)]

mod code;
mod disassemble;
mod diversity;
mod elf;
mod error;
mod proof;
mod report;
mod returns;
mod reviewed;
mod rule;

pub use code::blocks::Blocks;
pub use disassemble::{Line, disassemble};
pub use diversity::{Diversity, Function};
pub use error::Error;
pub use report::{Finding, Report, Statistics};
pub use returns::{Returns, Scheme};
pub use reviewed::Reviewed;
pub use rule::Rule;

/// The version of `docs/contract.md` that this library checks.
pub const CONTRACT_VERSION: u32 = 1;
/// The largest file that is accepted, in bytes.
pub const MAX_FILE_SIZE: usize = 1 << 30;
/// The most instructions that a file may hold.
pub const MAX_INSTRUCTIONS: usize = 1 << 24;
/// The most branch targets that one function may hold.
pub const MAX_FUNCTION_BLOCKS: usize = 1 << 18;
/// The most findings that a report lists. It counts the rest.
pub const MAX_FINDINGS: usize = 100_000;
/// The most functions of a file that may have one number in `.krx.returns`, and so one secret.
pub const MAX_FUNCTIONS_PER_NUMBER: usize = 8;
/// The most functions that the reviewed list of a `vmlinux` may name.
pub const MAX_REVIEWED: usize = 100;

/// Verifies a module, a relocatable object or a `vmlinux`.
///
/// # Errors
///
/// Fails if the file is not a well-formed x86-64 ELF file within the limits. Such a file is
/// unverified, and must be refused like one with findings.
pub fn verify(file: &[u8]) -> Result<Report, Error> {
    let image = elf::Image::parse(file)?;
    let mut faults = report::Faults::default();
    elf::check_layout(&image, &mut faults);
    let units = elf::Units::read(&image, &mut faults);
    units.check_data(&image, &mut faults);
    let program = code::Program::build(&image, &units, &mut faults)?;
    let data_imports = proof::prove(&program, &mut faults)?;
    let returns = returns::prove(&program, &mut faults);
    let diversity = Diversity::measure(&program, !faults.may_hold(Rule::BadUnit));
    let mut report =
        Report::new(&image, &units, faults, program.statistics, diversity, returns, &data_imports);
    reviewed::apply(&image, &mut report)?;
    Ok(report)
}

/// Reads the `key=value` fields of `.modinfo` without verifying anything.
///
/// # Errors
///
/// Fails if the file is not a well-formed x86-64 ELF file.
pub fn modinfo(file: &[u8]) -> Result<Vec<(String, String)>, Error> {
    Ok(elf::Image::parse(file)?.modinfo())
}
