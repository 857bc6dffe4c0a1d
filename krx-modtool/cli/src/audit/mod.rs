// SPDX-License-Identifier: GPL-2.0-only
//! The audit of one kernel: what its gate would do with each installed module.

pub mod events;
pub mod metrics;
mod record;

use std::collections::{BTreeMap, HashMap};
use std::io::ErrorKind;
use std::num::NonZero;

use krx_host::gate::{self, Gate};
use krx_host::kernel::{self, InTree};
use krx_host::policy::HostPolicy;
use krx_host::{Root, boot};
use krx_policy::Digest;
use krx_text::rfc3339;
use krx_verifier::Scheme;
use serde::Serialize;

pub use record::{Judge, Record, Verdict};

use crate::examine::{Examination, Found};
use crate::output::{Exit, count, now};
use crate::required::Required;
use crate::returns;
use crate::status::Status;

#[derive(Serialize)]
pub struct Audit {
    pub host: String,
    pub machine: Option<Digest>,
    pub time: String,
    #[serde(skip)]
    pub seconds: u64,
    pub kernel: Kernel,
    pub status: Status,
    /// The number of modules with each verdict.
    pub summary: BTreeMap<Verdict, usize>,
    pub modules: Vec<Record>,
    /// What should have been examined and could not be.
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
}

#[derive(Default, Serialize)]
pub struct Kernel {
    pub release: String,
    /// If not, the audit is a preflight and leaves out the kernel's own modules.
    pub krx: bool,
    /// `None` for a stock kernel, and if the configuration is not installed.
    #[serde(serialize_with = "returns::by_name")]
    pub return_scheme: Option<Scheme>,
}

#[derive(Serialize)]
pub struct Problem {
    pub path: String,
    pub error: String,
}

impl Kernel {
    /// The one that was asked for, else the running one, else the one that an image boots.
    pub fn choose(root: &Root, wanted: Option<&str>) -> Result<Self, String> {
        let (installed, running) = (kernel::installed(root), kernel::running(root));
        let release = match wanted {
            Some(wanted) if installed.iter().any(|release| release == wanted) => wanted.to_owned(),
            Some(wanted) => {
                let choice =
                    if installed.is_empty() { "none".to_owned() } else { installed.join(", ") };
                return Err(format!("the kernel {wanted} is not installed; these are: {choice}"));
            }
            None => (running.clone())
                .or_else(|| boot::next(root).map(|next| next.release))
                .or_else(|| installed.last().cloned())
                .ok_or("there is no kernel in /lib/modules; is --root the top of a file system?")?,
        };
        let is_running = running.as_ref() == Some(&release);
        let krx = if is_running { Gate::read(root).is_some() } else { kernel::is_krx(&release) };
        let return_scheme = if krx { returns::of_kernel(root, &release) } else { None };
        Ok(Self { release, krx, return_scheme })
    }
}

/// Tells hosts of the same name apart. machine-id(5) asks that the identifier itself stay private.
fn machine(root: &Root) -> Option<Digest> {
    Some(Digest::of(format!("krx-modtool {}", root.first_line("/etc/machine-id")?).as_bytes()))
}

impl Audit {
    pub fn take(root: &Root, kernel: Kernel, list_all: bool, jobs: Option<NonZero<u16>>) -> Self {
        let (seconds, policy) = (now(), HostPolicy::load(root));
        let status = Status::read(root, &policy, seconds);
        let mut audit = Self {
            host: status.host.clone(),
            machine: machine(root),
            time: rfc3339(seconds),
            seconds,
            summary: Verdict::ALL.iter().map(|&verdict| (verdict, 0)).collect(),
            modules: Vec::new(),
            problems: Vec::new(),
            warnings: Vec::new(),
            kernel,
            status,
        };
        let mut records = audit.examine(root, jobs);
        Judge::new(root, &audit.kernel, policy.as_ref().ok(), seconds).complete(&mut records);
        let loaded: HashMap<_, _> = gate::loaded_modules(root)
            .into_iter()
            .map(|module| (module.sha256, module.state))
            .collect();
        for record in &mut records {
            record.loaded = record.sha256.and_then(|digest| loaded.get(&Some(digest))).cloned();
            *audit.summary.entry(record.verdict).or_default() += 1;
        }
        records.retain(|record| list_all || record.verdict != Verdict::Passed);
        audit.modules = records;
        audit
    }

    fn examine(&mut self, root: &Root, jobs: Option<NonZero<u16>>) -> Vec<Record> {
        let in_tree = InTree::read(root, &self.kernel.release);
        let krx = self.kernel.krx;
        let required = Required {
            diversity: self.status.policy.required.unwrap_or_default(),
            return_scheme: self.kernel.return_scheme,
        };
        let wanted = |path: &str| krx || !in_tree.contains(path);
        let mut paths = self.module_files(root);
        paths.retain(|path| wanted(path));
        let modules = paths.len();
        paths.extend(self.initramfs(root));

        let judge = |found: Found<'_>| match &found.module {
            Err(error) if found.file == modules && found.member.is_none() => {
                Err(Problem { path: paths[found.file].clone(), error: error.to_string() })
            }
            _ => Ok(Record::new(&paths[found.file], &found, required).0),
        };
        let open = |file: usize| root.open(&paths[file]);
        let mut records = Vec::new();
        for result in
            (Examination { files: paths.len(), open: &open, wanted: &wanted, judge: &judge, jobs })
                .run()
        {
            match result {
                Ok(record) => records.push(record),
                Err(problem) => self.problems.push(problem),
            }
        }
        records
    }

    fn module_files(&mut self, root: &Root) -> Vec<String> {
        let path = kernel::directory(root, &self.kernel.release);
        if !root.exists(&path) {
            let error = "does not exist; name an installed kernel with --kernel".to_owned();
            self.problems.push(Problem { path, error });
        }
        let (files, faults) = kernel::module_files(root, &self.kernel.release);
        let faults =
            faults.into_iter().map(|(path, error)| Problem { path, error: error.to_string() });
        self.problems.extend(faults);
        files
    }

    /// Fedora keeps the initramfs from ordinary users, who can still audit all the rest.
    fn initramfs(&mut self, root: &Root) -> Option<String> {
        let path = kernel::initramfs(root, &self.kernel.release)?;
        if root.open(&path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied) {
            self.warnings.push(format!("{path} was not audited: only root can read it"));
            return None;
        }
        Some(path)
    }

    pub fn exit(&self) -> Exit {
        let loaded_unverified =
            self.status.unprotected_modules.iter().any(|module| module.state != "excepted");
        if self.summary[&Verdict::Unverifiable] > 0
            || !self.problems.is_empty()
            || self.status.policy.error.is_some()
        {
            Exit::Unverified
        } else if self.summary[&Verdict::Refused] > 0 || loaded_unverified {
            Exit::Findings
        } else {
            Exit::Success
        }
    }

    /// For example "12 modules: 11 passed, 1 refused".
    pub fn headline(&self) -> String {
        let noun = if self.kernel.krx { "module" } else { "third-party module" };
        let total = count(self.summary.values().sum(), noun);
        let verdicts = self.summary.iter().filter(|entry| *entry.1 > 0);
        let parts: Vec<_> =
            verdicts.map(|(verdict, number)| format!("{number} {}", verdict.name())).collect();
        if parts.is_empty() { total } else { format!("{total}: {}", parts.join(", ")) }
    }
}
