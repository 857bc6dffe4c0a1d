// SPDX-License-Identifier: GPL-2.0-only
//! `krx-modtool check`

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use krx_policy::Digest;
use krx_verifier::{CONTRACT_VERSION, MAX_FINDINGS, Report};
use serde::Serialize;

use crate::diversity::{Below, Summary};
use crate::examine::{Examination, Found, place, verify};
use crate::output::{Exit, Outcome, Text, warn};
use crate::required::Shortfall;
use crate::{args, returns};

/// A stock kernel's package has millions of findings, which would not fit in memory.
const LISTED_PER_MEMBER: usize = 100;

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Verdict {
    Passed,
    Failed,
    Unverified,
}

#[derive(Serialize)]
struct Document<'a> {
    contract_version: u32,
    files: &'a [Checked],
}

#[derive(Serialize)]
struct Checked {
    #[serde(skip)]
    file: usize,
    path: String,
    member: Option<String>,
    sha256: Option<Digest>,
    verdict: Verdict,
    error: Option<String>,
    module: Option<String>,
    findings: Vec<Finding>,
    findings_omitted: usize,
    reviewed: Vec<Reviewed>,
    data_imports: Vec<String>,
    statistics: Option<Statistics>,
    diversity: Option<Summary>,
    below: Option<Below>,
    returns: Option<returns::Summary>,
}

#[derive(Serialize)]
struct Finding {
    rule: &'static str,
    location: String,
    function: Option<String>,
    function_offset: u64,
    section: String,
    offset: u64,
    detail: String,
}

#[derive(Serialize)]
struct Reviewed {
    function: String,
    findings: usize,
    reason: String,
}

#[derive(Serialize)]
struct Statistics {
    code_bytes: usize,
    functions: usize,
    instructions: usize,
    reads: usize,
    checks: usize,
}

pub fn run(options: &args::Check, text: &mut Text) -> Outcome {
    let paths = &options.files;
    let judge = |found: Found<'_>| {
        let mut checked = Checked::new(found.file, &paths[found.file]);
        checked.member = found.member;
        // Only the JSON shows the hash, which can cost as much as the proof.
        checked.sha256 =
            found.module.as_deref().ok().filter(|_| options.format.json).map(Digest::of);
        checked.with(found.module.map_err(|error| error.to_string()).and_then(verify), options)
    };
    let open = |file: usize| File::open(&paths[file]);
    let jobs = options.parallel.jobs;
    let mut files =
        Examination { files: paths.len(), open: &open, wanted: &|_| true, judge: &judge, jobs }
            .run();

    let answered: HashSet<usize> = files.iter().map(|checked| checked.file).collect();
    for file in (0..paths.len()).filter(|file| !answered.contains(file)) {
        let error = "the archive holds no kernel module (*.ko); a driver that comes as source must be built first";
        files.push(Checked::new(file, &paths[file]).with(Err(error.to_owned()), options));
    }
    files.sort_by_key(|checked| checked.file);

    if options.format.json {
        text.json("krx-check", &Document { contract_version: CONTRACT_VERSION, files: &files });
    } else {
        files.iter().for_each(|checked| checked.describe(text));
    }
    let exits = files.iter().map(|checked| match checked.verdict {
        Verdict::Passed => Exit::Success,
        Verdict::Failed => Exit::Findings,
        Verdict::Unverified => Exit::Unverified,
    });
    Ok(exits.max().unwrap_or(Exit::Unverified))
}

impl Checked {
    fn new(file: usize, path: &Path) -> Self {
        Self {
            file,
            path: path.to_string_lossy().into_owned(),
            member: None,
            sha256: None,
            verdict: Verdict::Unverified,
            error: None,
            module: None,
            findings: Vec::new(),
            findings_omitted: 0,
            reviewed: Vec::new(),
            data_imports: Vec::new(),
            statistics: None,
            diversity: None,
            below: None,
            returns: None,
        }
    }

    fn with(mut self, result: Result<Report, String>, options: &args::Check) -> Self {
        match result {
            Err(error) => self.error = Some(error),
            Ok(report) => {
                let krx_verifier::Statistics { code_bytes, functions, instructions, reads, checks } =
                    report.statistics;
                let listed = if self.member.is_some() { LISTED_PER_MEMBER } else { MAX_FINDINGS };
                let mismatch =
                    options.retaddr.and_then(|wanted| returns::mismatch(report.returns, wanted));
                let passed = report.passed() && mismatch.is_none();
                self.verdict = if passed { Verdict::Passed } else { Verdict::Failed };
                self.returns = Some(returns::Summary::of(report.returns));
                self.module = report.modinfo_field("name").map(str::to_owned);
                self.statistics =
                    Some(Statistics { code_bytes, functions, instructions, reads, checks });
                self.diversity = Some(Summary::of(&report.diversity));
                self.below =
                    options.below_bits.map(|bits| Below::of(&report.diversity, bits, listed));
                self.findings_omitted =
                    report.findings_omitted + report.findings.len().saturating_sub(listed);
                self.findings =
                    report.findings.into_iter().take(listed).map(Finding::from).collect();
                self.findings.extend(mismatch.map(Finding::from));
                self.reviewed = report.reviewed.into_iter().map(Reviewed::from).collect();
                self.data_imports = report.data_imports;
            }
        }
        self
    }

    fn describe(&self, text: &mut Text) {
        let path = place(&self.path, self.member.as_deref());
        for Finding { rule, location, detail, .. } in &self.findings {
            text.line(format_args!("{path}: {location}: {rule}: {detail}"));
        }
        for Reviewed { function, findings, reason } in &self.reviewed {
            text.line(format_args!(
                "{path}: {function}: reviewed (findings: {findings}): {reason}"
            ));
        }
        for line in self.below.iter().flat_map(Below::lines) {
            text.line(format_args!("{path}: {line}"));
        }
        if let (Some(diversity), Verdict::Passed) = (&self.diversity, self.verdict) {
            text.line(format_args!("{path}: diversity ({diversity})"));
        }
        if let (Some(returns), Verdict::Passed) = (&self.returns, self.verdict) {
            text.line(format_args!("{path}: returns ({returns})"));
        }
        match (&self.statistics, self.findings.len() + self.findings_omitted) {
            (None, _) => warn(format_args!(
                "{path}: not verified: {}",
                self.error.as_deref().unwrap_or_default()
            )),
            (Some(Statistics { functions, reads, checks, .. }), 0) => {
                let reviewed = match self.reviewed.len() {
                    0 => String::new(),
                    entries => format!(", reviewed functions: {entries}"),
                };
                text.line(format_args!(
                    "{path}: passed (functions: {functions}, reads: {reads}, checks: {checks}{reviewed})"
                ));
            }
            (Some(_), findings) => text.line(format_args!("{path}: failed (findings: {findings})")),
        }
    }
}

impl From<krx_verifier::Finding> for Finding {
    fn from(finding: krx_verifier::Finding) -> Self {
        Self {
            rule: finding.rule.name(),
            location: finding.location(),
            function: finding.function,
            function_offset: finding.function_offset,
            section: finding.section,
            offset: finding.offset,
            detail: finding.detail,
        }
    }
}

impl From<Shortfall> for Finding {
    fn from(shortfall: Shortfall) -> Self {
        Self {
            rule: shortfall.rule.name,
            location: "(file)".to_owned(),
            function: None,
            function_offset: 0,
            section: String::new(),
            offset: 0,
            detail: shortfall.cause,
        }
    }
}

impl From<krx_verifier::Reviewed> for Reviewed {
    fn from(krx_verifier::Reviewed { function, findings, reason }: krx_verifier::Reviewed) -> Self {
        Self { function, findings: findings.values().sum(), reason }
    }
}
