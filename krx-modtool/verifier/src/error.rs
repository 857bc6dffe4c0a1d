// SPDX-License-Identifier: GPL-2.0-only
//! Why a file could not be verified at all.

use std::fmt;

/// A file that was neither passed nor faulted. Its text names the cause and the way out.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The file does not start like an ELF file.
    NotElf,
    /// The file is for another architecture or word size.
    ForeignArchitecture,
    /// The file is an ELF file, but neither relocatable nor a kernel image.
    UnsupportedType,
    /// A linked image does not define `_krx_edata`.
    NoLimit,
    /// The reviewed list of a linked image is in a format that this release does not know.
    UnknownReviewFormat,
    /// The ELF structure is damaged in the way described.
    Malformed(&'static str),
    /// The file has more of `what` than `limit`.
    TooLarge { what: &'static str, limit: usize },
    /// The proof did not finish within its budget of steps.
    TooComplex,
    /// The finding given to [`crate::disassemble`] is not in the code of this file.
    NoCodeThere,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotElf => write!(f, "not an ELF file; give a kernel module or a vmlinux"),
            Self::ForeignArchitecture => {
                write!(f, "not built for x86-64, the only architecture of kR^X")
            }
            Self::UnsupportedType => {
                write!(f, "neither a relocatable object nor a vmlinux; give the .ko or .o file")
            }
            Self::NoLimit => write!(
                f,
                "a linked image that does not define _krx_edata; give the unstripped vmlinux of a \
                 kR^X kernel"
            ),
            Self::UnknownReviewFormat => {
                write!(f, "the reviewed list is in an unknown format; upgrade krx-modtool")
            }
            Self::Malformed(how) => write!(f, "damaged ELF file: {how}; rebuild or reinstall it"),
            Self::TooLarge { what, limit } => {
                write!(f, "more than {limit} {what}; strip or split the module")
            }
            Self::TooComplex => {
                write!(f, "the proof takes too many steps; split the largest functions")
            }
            Self::NoCodeThere => write!(f, "the finding is not about an instruction of this file"),
        }
    }
}

impl std::error::Error for Error {}
