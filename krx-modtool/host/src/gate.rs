// SPDX-License-Identifier: GPL-2.0-only
//! The running kernel's module gate, through sysfs.

use std::fs::OpenOptions;
use std::io::{self, Write};

use krx_policy::{Digest, KernelPolicy, Mode};
use serde::Serialize;

use crate::Root;

const DIRECTORY: &str = "/sys/kernel/krx";
pub const POLICY: &str = "/sys/kernel/krx/policy";

/// A field is `None` where its file cannot be read or understood.
#[derive(Clone, Debug)]
pub struct Gate {
    /// The mode in effect. The kernel's command line overrides the policy's.
    pub mode: Option<Mode>,
    pub backend: Option<String>,
    pub violations: Option<u64>,
    pub refusals: Option<u64>,
    pub policy: Option<KernelPolicy>,
}

impl Gate {
    /// `None` on a stock kernel and in an image.
    #[must_use]
    pub fn read(root: &Root) -> Option<Self> {
        let value = |name: &str| root.first_line(format!("{DIRECTORY}/{name}"));
        root.exists(DIRECTORY).then(|| Self {
            mode: value("modules").and_then(|name| Mode::from_name(&name)),
            backend: value("backend"),
            violations: value("violations").and_then(|count| count.parse().ok()),
            refusals: value("refusals").and_then(|count| count.parse().ok()),
            policy: root.text(POLICY).and_then(|text| KernelPolicy::parse(&text)),
        })
    }
}

/// Replaces the kernel's policy. It changes nothing until it has read the last line.
///
/// # Errors
/// If we are not root, or if the kernel's policy is locked.
pub fn write_policy(root: &Root, policy: &KernelPolicy) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).truncate(true).open(root.resolve(POLICY)?)?;
    file.write_all(policy.to_string().as_bytes())
}

#[derive(Clone, Debug, Serialize)]
pub struct LoadedModule {
    pub name: String,
    /// Why the gate admitted it: signed, verified, excepted, audited or unchecked.
    pub state: String,
    pub sha256: Option<Digest>,
}

impl LoadedModule {
    #[must_use]
    pub fn is_protected(&self) -> bool {
        self.state == "signed" || self.state == "verified"
    }
}

/// The modules that have passed the gate. Built-in ones have no such file.
#[must_use]
pub fn loaded_modules(root: &Root) -> Vec<LoadedModule> {
    let read = |name: String| {
        let line = root.first_line(format!("/sys/module/{name}/krx"))?;
        let (state, hash) = line.split_once(' ').unwrap_or((&line, ""));
        Some(LoadedModule { name, state: state.to_owned(), sha256: Digest::from_hex(hash) })
    };
    root.list("/sys/module").unwrap_or_default().into_iter().filter_map(read).collect()
}
