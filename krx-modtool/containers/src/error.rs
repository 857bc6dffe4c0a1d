// SPDX-License-Identifier: GPL-2.0-only
//! Why a file yields no module. Each message names the way out.

use std::{fmt, io};

use crate::{BOMB_RATIO, MAX_MODULE_SIZE, MAX_MODULES};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Error {
    /// The operating system could not read the file.
    Io(String),
    Empty,
    UnknownFormat,
    /// A format that is recognised but not read.
    Unsupported(&'static str),
    CutOff,
    Damaged(String),
    CompressedTwice,
    ForeignArchitecture,
    TooLarge,
    TooLargeOrCutOff,
    /// The path of a module that ends the walk through its archive.
    MemberTooLarge(String),
    TooManyModules,
    Bomb,
}

impl Error {
    pub(crate) fn damaged(what: impl fmt::Display) -> Self {
        Self::Damaged(what.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const AGAIN: &str = "copy, download or build it again";
        const LIMIT: u64 = MAX_MODULE_SIZE >> 20;
        match self {
            Self::Io(cause) => write!(f, "cannot read the file: {cause}"),
            Self::Empty => write!(f, "the file is empty; {AGAIN}"),
            Self::UnknownFormat => f.write_str(
                "not an ELF file; give a kernel module (plain, xz, zstd or gzip), \
                 an initramfs, a .deb or an .rpm",
            ),
            Self::Unsupported(format) => {
                write!(f, "{format} is not supported; unpack the file and check its modules")
            }
            Self::CutOff => write!(f, "the file is cut off; {AGAIN}"),
            Self::Damaged(what) => write!(f, "the file is damaged ({what}); {AGAIN}"),
            Self::CompressedTwice => {
                f.write_str("the file is compressed twice; decompress it once")
            }
            Self::ForeignArchitecture => {
                f.write_str("not built for x86-64, the only architecture of kR^X")
            }
            Self::TooLarge => write!(
                f,
                "the ELF file is larger than the limit of {LIMIT} MiB; remove its debug data with strip -g"
            ),
            Self::TooLargeOrCutOff => write!(
                f,
                "the file is cut off, or its content is larger than the limit of {LIMIT} MiB; \
                 gzip -t tells which"
            ),
            Self::MemberTooLarge(path) => write!(
                f,
                "{path} is larger than the limit of {LIMIT} MiB, so the rest of the archive was not \
                 read; unpack it, and remove that module's debug data with strip -g"
            ),
            Self::TooManyModules => {
                write!(f, "the archive holds more than {MAX_MODULES} modules; unpack it first")
            }
            Self::Bomb => write!(
                f,
                "the file expands more than {BOMB_RATIO} times, like a decompression bomb; \
                 if you trust it, decompress it first"
            ),
        }
    }
}

impl std::error::Error for Error {}

/// Our own errors travel through `Read` inside an `io::Error`, and come out unchanged.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        if let Some(ours) = error.get_ref().and_then(|inner| inner.downcast_ref::<Self>()) {
            ours.clone()
        } else if error.raw_os_error().is_some() {
            Self::Io(error.to_string())
        } else if error.kind() == io::ErrorKind::UnexpectedEof {
            Self::CutOff
        } else {
            Self::damaged(error)
        }
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}
