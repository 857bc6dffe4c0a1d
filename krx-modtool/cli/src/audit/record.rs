// SPDX-License-Identifier: GPL-2.0-only
//! One module's verdict: first by its bytes alone, then as the host's gate would give it.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use krx_containers::module_name;
use krx_host::dkms::is_prebuilt;
use krx_host::owner::{Owner, Owners};
use krx_host::policy::HostPolicy;
use krx_host::{Root, kernel};
use krx_policy::Digest;
use krx_text::rfc3339;
use krx_verifier::Report;
use serde::Serialize;

use super::Kernel;
use crate::diversity::Summary;
use crate::examine::{Found, place, verify};
use crate::output::some_of;
use crate::required::{Required, Shortfall};
use crate::returns;
use crate::rules::{IMPORT_IS_CODE, UNVERIFIABLE, WRONG_RETURN_SCHEME};
use crate::status::named;

/// An audit is a survey. `check` and `explain` list more.
const LISTED_FINDINGS: usize = 3;

named!(Verdict {
    Passed = "passed",
    /// It fails, and an exception admits it.
    Excepted = "excepted",
    /// It fails, so the gate refuses it when it enforces.
    Refused = "refused",
    /// It could not be verified, and is refused as well.
    Unverifiable = "unverifiable",
});

#[derive(Serialize)]
pub struct Record {
    pub name: String,
    pub path: String,
    /// Its path inside the archive at `path`.
    pub member: Option<String>,
    pub sha256: Option<Digest>,
    pub verdict: Verdict,
    pub rules: BTreeSet<&'static str>,
    pub finding_count: usize,
    pub findings: Vec<Finding>,
    pub error: Option<String>,
    pub owner: Option<Owner>,
    /// The subject of the exception that admits it.
    pub exception: Option<String>,
    /// Its state in the running kernel.
    pub loaded: Option<String>,
    pub advice: Option<String>,
    pub diversity: Option<Summary>,
    pub returns: Option<returns::Summary>,
    /// What to do if it keeps the contract, and lacks something else that the kernel asks for.
    #[serde(skip)]
    shortfall_fix: Option<&'static str>,
    #[serde(skip)]
    data_imports: Vec<String>,
    /// Whether it holds any check, and so has been through the plugin.
    #[serde(skip)]
    instrumented: bool,
    /// The functions with findings that were linked to compiled code, and not compiled.
    #[serde(skip)]
    foreign: BTreeSet<String>,
}

#[derive(Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub location: String,
    pub detail: String,
}

impl Record {
    /// Verifies a module. Also returns the verifier's whole report.
    pub fn new(path: &str, found: &Found<'_>, required: Required) -> (Self, Option<Report>) {
        let file = found.member.as_deref().unwrap_or(path);
        let mut record = Self {
            name: module_name(file)
                .unwrap_or_else(|| file.rsplit('/').next().unwrap_or(file).to_owned()),
            path: path.to_owned(),
            member: found.member.clone(),
            sha256: found.module.as_ref().ok().map(|module| Digest::of(module)),
            verdict: Verdict::Passed,
            rules: BTreeSet::new(),
            finding_count: 0,
            findings: Vec::new(),
            error: None,
            owner: None,
            exception: None,
            loaded: None,
            advice: None,
            diversity: None,
            returns: None,
            shortfall_fix: None,
            data_imports: Vec::new(),
            instrumented: false,
            foreign: BTreeSet::new(),
        };
        let report = found.module.clone().map_err(|error| error.to_string()).and_then(verify);
        match &report {
            Ok(report) => {
                for finding in &report.findings {
                    record
                        .fail(finding.rule.name(), || (finding.location(), finding.detail.clone()));
                }
                record.finding_count += report.findings_omitted;
                record.diversity = Some(Summary::of(&report.diversity));
                record.returns = Some(returns::Summary::of(report.returns));
                if report.passed() {
                    required.shortfalls(report).for_each(|lack| record.fall_short(lack));
                }
                record.data_imports.clone_from(&report.data_imports);
                record.instrumented = report.statistics.checks > 0;
                let foreign = report.findings.iter().filter(|finding| finding.is_foreign);
                record.foreign = foreign.filter_map(|finding| finding.function.clone()).collect();
            }
            Err(error) => {
                record.verdict = Verdict::Unverifiable;
                record.rules.insert(UNVERIFIABLE.name);
                record.error = Some(error.clone());
            }
        }
        (record, report.ok())
    }

    fn fail(&mut self, rule: &'static str, describe: impl FnOnce() -> (String, String)) {
        self.verdict = Verdict::Refused;
        self.rules.insert(rule);
        self.finding_count += 1;
        if self.findings.len() < LISTED_FINDINGS {
            let (location, detail) = describe();
            self.findings.push(Finding { rule, location, detail });
        }
    }

    /// The cause stands for the location, so that the audit says what the kernel's log will.
    fn fall_short(&mut self, Shortfall { rule, cause, detail }: Shortfall) {
        self.shortfall_fix.get_or_insert(rule.fix);
        self.fail(rule.name, || (cause, detail.to_owned()));
    }

    pub fn place(&self) -> String {
        place(&self.path, self.member.as_deref())
    }

    /// In the manner of the kernel's log: the first finding and the number of the others.
    pub fn cause(&self) -> String {
        match (self.findings.first(), self.finding_count) {
            (None, _) => self.error.clone().unwrap_or_default(),
            (Some(first), 1) => format!("{}: {}", first.rule, first.location),
            (Some(first), all) => {
                format!("{}: {} and {} more", first.rule, first.location, all - 1)
            }
        }
    }
}

/// Adds what only the host knows: its kernel's symbols, its policy and its packages.
pub struct Judge<'a> {
    root: &'a Root,
    kernel: &'a Kernel,
    policy: Option<&'a HostPolicy>,
    now: u64,
    owners: Owners<'a>,
    functions: OnceCell<HashSet<String>>,
}

impl<'a> Judge<'a> {
    pub fn new(
        root: &'a Root,
        kernel: &'a Kernel,
        policy: Option<&'a HostPolicy>,
        now: u64,
    ) -> Self {
        Self { root, kernel, policy, now, owners: Owners::new(root), functions: OnceCell::new() }
    }

    /// Files must come before the initramfs, whose copies take their owner from them.
    pub fn complete(&self, records: &mut [Record]) {
        let mut on_disk = HashMap::new();
        for record in records {
            self.check_imports(record);
            if record.member.is_none() {
                if record.verdict != Verdict::Passed {
                    record.owner = self.owners.find(&record.path, record.sha256);
                }
                on_disk.insert(
                    record.name.clone(),
                    (record.verdict, record.sha256, record.owner.clone()),
                );
            }
            if record.verdict == Verdict::Passed {
                continue;
            }
            let installed = on_disk.get(&record.name);
            let is_stale = installed.is_some_and(|(verdict, ..)| *verdict == Verdict::Passed);
            if let Some((_, _, owner)) = installed.filter(|installed| installed.1 == record.sha256)
            {
                record.owner.clone_from(owner);
            }
            let advice = if is_stale {
                "the installed module passes, so this copy is stale; rebuild the initramfs"
                    .to_owned()
            } else {
                self.remedy(record)
            };
            record.advice = Some(self.apply_exception(record) + &advice);
        }
    }

    fn check_imports(&self, record: &mut Record) {
        let functions =
            || self.functions.get_or_init(|| kernel::functions(self.root, &self.kernel.release));
        for import in std::mem::take(&mut record.data_imports) {
            if functions().contains(&import) {
                record.fail(IMPORT_IS_CODE.name, || {
                    (import, "a function is read as data".to_owned())
                });
            }
        }
    }

    /// Returns what the advice should start with.
    fn apply_exception(&self, record: &mut Record) -> String {
        let named = self.policy.zip(record.sha256);
        let Some(exception) = named
            .and_then(|(policy, digest)| policy.exception_for(digest, Some(&self.kernel.release)))
        else {
            return String::new();
        };
        if let Some(end) =
            exception.expires.seconds().filter(|_| exception.expires.has_passed(self.now))
        {
            return format!("its exception at {} expired {}; ", exception.place, rfc3339(end));
        }
        record.verdict = Verdict::Excepted;
        record.exception = Some(exception.subject.to_string());
        String::new()
    }

    fn dkms_rebuild(&self, package: &str) -> String {
        format!(
            "run 'dkms build --force {package} -k {0}', then 'dkms install --force {package} -k {0}'",
            self.kernel.release
        )
    }

    fn remedy(&self, record: &Record) -> String {
        if let Some(Owner { manager: "dkms", package, .. }) = &record.owner {
            if record.findings.first().is_some_and(|first| first.rule == WRONG_RETURN_SCHEME.name) {
                return format!("it was built for another scheme; {}", self.dkms_rebuild(package));
            }
        }
        if let Some(fix) =
            record.shortfall_fix.filter(|_| !record.rules.contains(IMPORT_IS_CODE.name))
        {
            return fix[..1].to_lowercase() + fix[1..].trim_end_matches('.');
        }
        match &record.owner {
            _ if record.error.is_some() => "reinstall or rebuild the module".to_owned(),
            Some(Owner { beyond_the_plugin, .. }) if beyond_the_plugin.iter().any(|file| is_prebuilt(file)) => format!(
                "its source holds prebuilt objects, which the plugin cannot reach: {}; ask their supplier \
                 for a build against the kR^X headers, or add an exception",
                some_of(beyond_the_plugin.iter().filter(|file| is_prebuilt(file)))
            ),
            Some(Owner { beyond_the_plugin, .. }) if !beyond_the_plugin.is_empty() => format!(
                "a rebuild may not be enough: the plugin cannot reach {}; port those, or add an exception",
                some_of(beyond_the_plugin)
            ),
            _ if !record.foreign.is_empty() => format!(
                "it links assembly or a prebuilt object, with {}; give assembly its checks, compile an \
                 object from source, or add an exception",
                some_of(&record.foreign)
            ),
            _ if record.instrumented || record.rules.contains(IMPORT_IS_CODE.name) => {
                "its source needs a change; pass the findings to its author, or add an exception".to_owned()
            }
            Some(Owner { manager: "dkms", .. }) if !self.kernel.krx => {
                "DKMS rebuilds it with the plugin once the kR^X headers are installed; audit that kernel then"
                    .to_owned()
            }
            Some(Owner { manager: "dkms", package, .. }) => {
                format!("it was built without the plugin; {}", self.dkms_rebuild(package))
            }
            Some(Owner { package, .. }) => {
                format!("ask the supplier of {package} for a build against the kR^X headers")
            }
            None => "rebuild it against the kR^X headers".to_owned(),
        }
    }
}
