// SPDX-License-Identifier: GPL-2.0-only
//! The text of /sys/kernel/krx/policy.

use std::collections::BTreeMap;
use std::fmt;

use crate::{Digest, Exception, Expiry, Mistake, Mode, Policy, Requirement, Subject};

/// The most hashes that the kernel holds.
pub const MAX_HASHES: usize = 1024;
const HEADER: &str = "krx-policy 1";

/// A policy as the kernel knows it: hashes only, and no reasons.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KernelPolicy {
    pub mode: Mode,
    pub required: Option<Requirement>,
    pub allowed: BTreeMap<Digest, Expiry>,
    pub locked: bool,
}

impl KernelPolicy {
    /// `hashes_of` names the modules of a DKMS exception. Expired exceptions are kept: the kernel
    /// judges expiry at each load, and the clock may still be wrong when the policy is applied.
    ///
    /// # Errors
    /// Names the exception that exceeds [`MAX_HASHES`].
    pub fn compile(
        policy: &Policy,
        hashes_of: impl Fn(&Exception) -> Vec<Digest>,
    ) -> Result<Self, Mistake> {
        let mut compiled = Self {
            mode: policy.mode,
            required: policy.required.if_any(),
            allowed: BTreeMap::new(),
            locked: policy.lock,
        };
        for exception in &policy.exceptions {
            let hashes = match exception.subject {
                Subject::Hash(digest) => vec![digest],
                Subject::Dkms { .. } => hashes_of(exception),
            };
            for digest in hashes {
                compiled.allow(digest, exception.expires);
            }
            if compiled.allowed.len() > MAX_HASHES {
                return Err(Mistake {
                    place: exception.place.clone(),
                    message: format!(
                        "the kernel admits at most {MAX_HASHES} modules by exception; remove some"
                    ),
                });
            }
        }
        Ok(compiled)
    }

    /// Of two exceptions for one module, the longer holds.
    fn allow(&mut self, digest: Digest, expires: Expiry) {
        let known = self.allowed.entry(digest).or_insert(expires);
        *known = expires.max(*known);
    }

    /// Reads what the kernel prints. `None` if it is cut off or in another version.
    #[must_use]
    pub fn parse(text: &str) -> Option<Self> {
        let body = text.strip_prefix(HEADER)?.strip_prefix("\nmode ")?.strip_suffix("\nend\n")?;
        let mut lines = body.split('\n');
        let mut policy = Self { mode: Mode::from_name(lines.next()?)?, ..Self::default() };
        for line in lines {
            if line == "lock" {
                policy.locked = true;
                continue;
            }
            if let Some(words) = line.strip_prefix("require ") {
                policy.required = Some(Requirement::parse(words)?);
                continue;
            }
            let (hash, expiry) = line.strip_prefix("allow ")?.split_once(' ')?;
            let expires = match expiry.parse().ok()? {
                0 => Expiry::Never,
                seconds => Expiry::At(seconds),
            };
            policy.allow(Digest::from_hex(hash)?, expires);
        }
        Some(policy)
    }

    /// Whether applying `wanted` would change nothing. A lock that came later is no difference.
    #[must_use]
    pub fn fulfils(&self, wanted: &Self) -> bool {
        self.mode == wanted.mode
            && self.required == wanted.required
            && self.allowed == wanted.allowed
            && self.locked >= wanted.locked
    }
}

impl fmt::Display for KernelPolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{HEADER}\nmode {}", self.mode.name())?;
        if let Some(required) = self.required {
            writeln!(f, "require {required}")?;
        }
        for (digest, expires) in &self.allowed {
            writeln!(f, "allow {digest} {}", expires.seconds().unwrap_or(0))?;
        }
        f.write_str(if self.locked { "lock\nend\n" } else { "end\n" })
    }
}
