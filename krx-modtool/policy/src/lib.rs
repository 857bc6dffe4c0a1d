// SPDX-License-Identifier: GPL-2.0-only
//! The host's module policy: the files that an admin writes, and the text that the kernel takes.
//! This crate does no I/O.

mod digest;
mod file;
mod kernel;
mod requirement;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use digest::Digest;
pub use kernel::{KernelPolicy, MAX_HASHES};
pub use requirement::Requirement;

/// The version of the policy files that this crate reads.
pub const VERSION: i64 = 1;
/// The largest policy file, in bytes.
pub const MAX_FILE_SIZE: usize = 1 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    #[default]
    Enforce,
    Audit,
    Off,
}

impl Mode {
    pub const ALL: [Self; 3] = [Self::Enforce, Self::Audit, Self::Off];

    #[must_use]
    pub fn name(self) -> &'static str {
        match self {
            Self::Enforce => "enforce",
            Self::Audit => "audit",
            Self::Off => "off",
        }
    }

    #[must_use]
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }
}

/// The modules that an exception admits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    Hash(Digest),
    /// Whatever DKMS builds from this package, in one version or in any.
    Dkms {
        package: String,
        version: Option<String>,
    },
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hash(digest) => write!(f, "sha256:{digest}"),
            Self::Dkms { package, version: None } => write!(f, "dkms:{package}"),
            Self::Dkms { package, version: Some(version) } => write!(f, "dkms:{package}/{version}"),
        }
    }
}

/// The moment at which an exception ends, in Unix seconds. The order is that of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Expiry {
    At(u64),
    Never,
}

impl Expiry {
    #[must_use]
    pub fn has_passed(self, now: u64) -> bool {
        self <= Self::At(now)
    }

    #[must_use]
    pub fn seconds(self) -> Option<u64> {
        match self {
            Self::At(seconds) => Some(seconds),
            Self::Never => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exception {
    pub subject: Subject,
    pub reason: String,
    pub expires: Expiry,
    pub place: Place,
}

/// A file, and a line in it unless the whole file is meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: Option<usize>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mistake {
    pub place: Place,
    pub message: String,
}

impl Mistake {
    pub fn in_file(file: &str, message: impl fmt::Display) -> Self {
        Self { place: Place { file: file.to_owned(), line: None }, message: message.to_string() }
    }
}

impl fmt::Display for Mistake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)
    }
}

impl std::error::Error for Mistake {}

/// The sum of a host's policy files. With no file, it enforces and excepts nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policy {
    pub mode: Mode,
    pub lock: bool,
    pub required: Requirement,
    pub exceptions: Vec<Exception>,
}

impl Policy {
    /// Adds one file: its settings override the earlier ones, and its exceptions join them.
    ///
    /// # Errors
    /// The file's first mistake. The policy is then unchanged.
    pub fn add_file(&mut self, name: &str, content: &[u8]) -> Result<(), Mistake> {
        let file = file::parse(name, content)?;
        self.mode = file.mode.unwrap_or(self.mode);
        self.lock = file.lock.unwrap_or(self.lock);
        self.required = Requirement {
            min_entropy_bits: file.min_entropy_bits.unwrap_or(self.required.min_entropy_bits),
            min_function_percent: file
                .min_function_percent
                .unwrap_or(self.required.min_function_percent),
            require_movable: file.require_movable.unwrap_or(self.required.require_movable),
        };
        self.exceptions.extend(file.exceptions);
        Ok(())
    }
}
