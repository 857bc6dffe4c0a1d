// SPDX-License-Identifier: GPL-2.0-only
//! The part of an audit that the fleet view needs. Unknown fields are passed over, so that hosts
//! with a newer krx-modtool still count.

use std::fmt;

use serde::{Deserialize, Deserializer, de};
use serde_json::Value;

/// The largest file of audits, in bytes.
pub const MAX_FILE_SIZE: usize = 64 << 20;
const VERSION: u64 = 1;

#[derive(Clone, Debug, Deserialize)]
pub struct Audit {
    pub host: String,
    pub machine: Option<String>,
    #[serde(deserialize_with = "rfc3339")]
    pub time: u64,
    pub kernel: Kernel,
    pub status: Status,
    pub modules: Vec<Module>,
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Kernel {
    pub release: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Status {
    pub state: String,
    pub concerns: Vec<String>,
    pub running: Option<Running>,
    pub unprotected_modules: Vec<LoadedModule>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Running {
    pub mode: Option<String>,
    pub violations: Option<u64>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct LoadedModule {
    pub name: String,
    pub state: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Module {
    pub name: String,
    pub verdict: String,
    pub rules: Vec<String>,
    pub owner: Option<Owner>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Owner {
    pub package: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Problem {
    pub path: String,
    pub error: String,
}

fn rfc3339<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let text = String::deserialize(deserializer)?;
    krx_text::parse_time(&text).ok_or_else(|| {
        de::Error::custom(format!("the time {text:?} is not like 2030-01-31T12:00:00Z"))
    })
}

#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    TooLarge,
    Empty,
    Encoding { line: usize },
    NotJson(String),
    NotAnAudit,
    Version(String),
    Malformed(String),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const AGAIN: &str = "collect the output of 'krx-modtool audit --json' again";
        match self {
            Self::TooLarge => {
                write!(f, "larger than {} MiB; give each host a file", MAX_FILE_SIZE >> 20)
            }
            Self::Empty => write!(f, "holds no audit; {AGAIN}"),
            Self::Encoding { line } => write!(f, "line {line} is not UTF-8; {AGAIN}"),
            Self::NotJson(cause) => write!(f, "not JSON ({cause}); {AGAIN}"),
            Self::NotAnAudit => write!(f, "JSON, but not an audit; {AGAIN}"),
            Self::Version(found) => {
                write!(
                    f,
                    "the audit has version {found}, not {VERSION}; use a krx-modtool as new as the host's"
                )
            }
            Self::Malformed(cause) => write!(f, "a malformed audit ({cause}); {AGAIN}"),
        }
    }
}

impl std::error::Error for Error {}

/// Reads one audit, several in a row as `cat` joins them, or an array as `jq -s` makes it.
///
/// # Errors
/// If any part of the file is not an audit of a known version.
pub fn parse(content: &[u8]) -> Result<Vec<Audit>, Error> {
    if content.len() > MAX_FILE_SIZE {
        return Err(Error::TooLarge);
    }
    let text = krx_text::decode(content).map_err(|line| Error::Encoding { line })?;
    let mut audits = Vec::new();
    for document in serde_json::Deserializer::from_str(&text).into_iter() {
        match document.map_err(|error| Error::NotJson(error.to_string()))? {
            Value::Array(documents) => {
                for document in documents {
                    audits.push(convert(document)?);
                }
            }
            document => audits.push(convert(document)?),
        }
    }
    if audits.is_empty() { Err(Error::Empty) } else { Ok(audits) }
}

fn convert(document: Value) -> Result<Audit, Error> {
    if document["format"] != "krx-audit" {
        return Err(Error::NotAnAudit);
    }
    if document["format_version"] != VERSION {
        return Err(Error::Version(document["format_version"].to_string()));
    }
    serde_json::from_value(document).map_err(|error| Error::Malformed(error.to_string()))
}
