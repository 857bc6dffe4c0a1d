// SPDX-License-Identifier: GPL-2.0-only
//! `krx-modtool check`.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use krx_verifier::{CONTRACT_VERSION, MAX_FILE_SIZE, Report};
use serde::Serialize;

use crate::terminal::escaped;

const FORMAT_VERSION: u32 = 1;

#[derive(clap::Args)]
pub struct Args {
    /// Print the results as JSON
    #[arg(long)]
    json: bool,
    /// Kernel modules, object files or a vmlinux
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
}

/// In the order of the exit statuses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Verdict {
    Passed,
    Failed,
    Unverified,
}

#[derive(Serialize)]
struct Document<'a> {
    format_version: u32,
    contract_version: u32,
    files: &'a [Outcome],
}

#[derive(Serialize)]
struct Outcome {
    path: String,
    verdict: Verdict,
    error: Option<String>,
    module: Option<String>,
    findings: Vec<Finding>,
    findings_omitted: usize,
    data_imports: Vec<String>,
    statistics: Option<Statistics>,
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
struct Statistics {
    code_bytes: usize,
    functions: usize,
    instructions: usize,
    reads: usize,
    checks: usize,
}

pub fn run(args: &Args) -> ExitCode {
    let outcomes: Vec<_> = args.files.iter().map(|path| Outcome::new(path, verify(path))).collect();
    let mut out = io::BufWriter::new(io::stdout().lock());
    let printed =
        if args.json { print_json(&mut out, &outcomes) } else { print_text(&mut out, &outcomes) };
    match printed.and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("krx-modtool: cannot write the results: {error}");
            ExitCode::from(Verdict::Unverified as u8)
        }
        _ => {
            ExitCode::from(outcomes.iter().map(|outcome| outcome.verdict as u8).max().unwrap_or(0))
        }
    }
}

fn verify(path: &Path) -> Result<Report, String> {
    let bytes = read(path).map_err(|error| format!("cannot read it: {error}"))?;
    krx_verifier::verify(&bytes).map_err(|error| error.to_string())
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    if size > MAX_FILE_SIZE as u64 {
        return Err(io::Error::other(format!("more than {MAX_FILE_SIZE} bytes; strip it")));
    }
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(MAX_FILE_SIZE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

impl Outcome {
    fn new(path: &Path, result: Result<Report, String>) -> Self {
        let mut outcome = Self {
            path: path.to_string_lossy().into_owned(),
            verdict: Verdict::Unverified,
            error: None,
            module: None,
            findings: Vec::new(),
            findings_omitted: 0,
            data_imports: Vec::new(),
            statistics: None,
        };
        match result {
            Err(error) => outcome.error = Some(error),
            Ok(report) => {
                let krx_verifier::Statistics { code_bytes, functions, instructions, reads, checks } =
                    report.statistics;
                outcome.verdict = if report.passed() { Verdict::Passed } else { Verdict::Failed };
                outcome.module = report.modinfo_field("name").map(str::to_owned);
                outcome.statistics =
                    Some(Statistics { code_bytes, functions, instructions, reads, checks });
                outcome.findings = report.findings.into_iter().map(Finding::from).collect();
                outcome.findings_omitted = report.findings_omitted;
                outcome.data_imports = report.data_imports;
            }
        }
        outcome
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

fn print_json(out: &mut impl Write, files: &[Outcome]) -> io::Result<()> {
    let document =
        Document { format_version: FORMAT_VERSION, contract_version: CONTRACT_VERSION, files };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}

fn print_text(out: &mut impl Write, outcomes: &[Outcome]) -> io::Result<()> {
    for outcome in outcomes {
        let path = escaped(&outcome.path);
        for Finding { rule, location, detail, .. } in &outcome.findings {
            writeln!(out, "{path}: {}: {rule}: {detail}", escaped(location))?;
        }
        match (&outcome.statistics, outcome.findings.len() + outcome.findings_omitted) {
            (None, _) => {
                out.flush()?;
                eprintln!("{path}: not verified: {}", outcome.error.as_deref().unwrap_or_default());
            }
            (Some(Statistics { functions, reads, checks, .. }), 0) => {
                writeln!(
                    out,
                    "{path}: passed (functions: {functions}, reads: {reads}, checks: {checks})"
                )?;
            }
            (Some(_), findings) => writeln!(out, "{path}: failed (findings: {findings})")?,
        }
    }
    Ok(())
}
