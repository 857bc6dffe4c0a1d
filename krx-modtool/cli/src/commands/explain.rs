// SPDX-License-Identifier: GPL-2.0-only
//! `krx-modtool explain`

use std::collections::HashSet;
use std::fs::File;
use std::path::{self, Path};

use krx_containers::module_name;
use krx_host::policy::HostPolicy;
use krx_host::{Root, kernel};
use krx_verifier::{Finding, disassemble};

use crate::args;
use crate::audit::{Judge, Kernel, Record, Verdict};
use crate::examine::{Examination, Found};
use crate::output::{Exit, Outcome, Text, count, now, warn};
use crate::required::Required;
use crate::rules::{self, Explanation};

/// A check stands before its read, so more is shown before a finding than after it.
const LINES_BEFORE: usize = 6;
const LINES_AFTER: usize = 2;

pub fn run(options: &args::Explain, text: &mut Text) -> Outcome {
    let Some(subject) = &options.subject else {
        rules::all().for_each(|rule| describe_rule(rule, text));
        return Ok(Exit::Success);
    };
    if let Some(rule) = rules::find(subject) {
        describe_rule(rule, text);
        return Ok(Exit::Success);
    }
    let root = options.target.root()?;
    let kernel = Kernel::choose(&root, options.kernel.as_deref());
    let policy = HostPolicy::load(&root).inspect_err(|mistake| warn(mistake)).ok();
    let required = Required {
        diversity: policy.as_ref().map(|host| host.policy.required).unwrap_or_default(),
        return_scheme: kernel.as_ref().ok().and_then(|kernel| kernel.return_scheme),
    };
    let is_file =
        subject.contains('/') || module_name(subject).is_some() || Path::new(subject).is_file();
    let (kernel, (mut records, listings)) = match kernel {
        Ok(kernel) if !is_file => {
            let found = by_name(&root, &kernel.release, subject, options, required)?;
            (kernel, found)
        }
        Err(error) if !is_file || options.kernel.is_some() => return Err(error),
        // A file can be explained on a machine that has no kernel installed.
        kernel => (kernel.unwrap_or_default(), by_file(subject, options, required)?),
    };
    Judge::new(&root, &kernel, policy.as_ref(), now()).complete(&mut records);

    let mut seen = HashSet::new();
    for (record, listing) in records.iter().zip(listings) {
        if record.sha256.is_none() || seen.insert(record.sha256) {
            describe_module(record, listing, text);
        }
    }
    let broken = records.iter().flat_map(|record| &record.rules).collect::<HashSet<_>>();
    rules::all()
        .filter(|rule| broken.contains(&rule.name))
        .for_each(|rule| describe_rule(rule, text));
    if broken.is_empty() {
        text.line(
            "If the kernel refused it all the same, its log names the rule, such as helper-failed.",
        );
    }
    let exits = records.iter().map(|record| match record.verdict {
        Verdict::Passed => Exit::Success,
        _ if record.error.is_some() => Exit::Unverified,
        _ => Exit::Findings,
    });
    Ok(exits.max().unwrap_or(Exit::Unverified))
}

/// Each module, and the disassembly of its findings.
type Explained = (Vec<Record>, Vec<Vec<String>>);

/// Looks in the initramfs too: a module that was refused early in the boot came from there.
fn by_name(
    root: &Root,
    release: &str,
    name: &str,
    options: &args::Explain,
    required: Required,
) -> Result<Explained, String> {
    let wanted = |path: &str| module_name(path) == Some(name.replace('-', "_"));
    let mut paths = kernel::module_files(root, release).0;
    paths.retain(|path| wanted(path));
    let modules = paths.len();
    paths.extend(kernel::initramfs(root, release));
    let judge = |found: Found<'_>| match &found.module {
        Err(error) if found.file == modules && found.member.is_none() => {
            warn(format_args!("{} was not searched: {error}", paths[modules]));
            None
        }
        _ => Some(explain(&paths[found.file], &found, options, required)),
    };
    let open = |file: usize| root.open(&paths[file]);
    let examination =
        Examination { files: paths.len(), open: &open, wanted: &wanted, judge: &judge, jobs: None };
    let explained: Explained = examination.run().into_iter().flatten().unzip();
    if explained.0.is_empty() {
        return Err(format!(
            "{name} is neither a rule nor a module in {}; give the module's file, or another kernel \
             with --kernel. 'krx-modtool explain' lists the rules",
            kernel::directory(root, release)
        ));
    }
    Ok(explained)
}

fn by_file(path: &str, options: &args::Explain, required: Required) -> Result<Explained, String> {
    // Package databases know absolute paths.
    let absolute =
        path::absolute(path).map_or_else(|_| path.to_owned(), |path| path.display().to_string());
    let judge = |found: Found<'_>| explain(&absolute, &found, options, required);
    let examination = Examination {
        files: 1,
        open: &|_| File::open(path),
        wanted: &|_| true,
        judge: &judge,
        jobs: None,
    };
    let explained: Explained = examination.run().into_iter().unzip();
    if explained.0.is_empty() {
        Err(format!("{path} holds no kernel module"))
    } else {
        Ok(explained)
    }
}

fn explain(
    path: &str,
    found: &Found<'_>,
    options: &args::Explain,
    required: Required,
) -> (Record, Vec<String>) {
    let (record, report) = Record::new(path, found, required);
    let (Some(report), Ok(module)) = (report, &found.module) else {
        return (record, Vec::new());
    };
    let chosen =
        |finding: &&Finding| options.function.is_none() || finding.function == options.function;
    let shown: Vec<_> = report.findings.iter().filter(chosen).take(options.limit).collect();
    let mut listing: Vec<_> =
        shown.iter().flat_map(|finding| list_finding(module, finding)).collect();
    let findings = report.findings.len() + report.findings_omitted;
    if findings > shown.len() {
        let left_out = count(findings - shown.len(), "finding");
        listing
            .extend([format!("{left_out} not shown; see --limit and --function."), String::new()]);
    }
    (record, listing)
}

fn list_finding(module: &[u8], finding: &Finding) -> Vec<String> {
    let mut listing = vec![format!("{}: {}: {}", finding.location(), finding.rule, finding.detail)];
    // A finding about a section or an import has no instruction.
    for line in disassemble(module, finding, LINES_BEFORE, LINES_AFTER).unwrap_or_default() {
        let marker = if line.is_finding { "=>" } else { "" };
        let bytes: Vec<_> = line.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
        let comment = if line.references.is_empty() { "" } else { "  # " };
        let (bytes, references) = (bytes.join(" "), line.references.join(", "));
        listing.push(format!(
            "{marker:2} {:6x}:  {bytes:26} {}{comment}{references}",
            line.offset, line.text
        ));
    }
    listing.push(String::new());
    listing
}

fn describe_module(record: &Record, listing: Vec<String>, text: &mut Text) {
    text.field("Module:", &record.name);
    text.field("File:", record.place());
    record.sha256.iter().for_each(|digest| text.field("SHA-256:", digest));
    record.owner.iter().for_each(|owner| text.field("Package:", owner));
    text.field("Verdict:", record.verdict.name());
    record.exception.iter().for_each(|subject| text.field("Exception:", subject));
    record.diversity.iter().for_each(|diversity| text.field("Layout:", diversity));
    record.returns.iter().for_each(|returns| text.field("Returns:", returns));
    if let Some(advice) = &record.advice {
        text.field("Why:", record.cause());
        text.field("Fix:", advice);
    }
    text.line("");
    listing.into_iter().for_each(|line| text.line(line));
}

fn describe_rule(rule: Explanation, text: &mut Text) {
    text.field("Rule:", rule.name);
    text.paragraph("Meaning:", rule.meaning);
    text.paragraph("Fix:", rule.fix);
    text.line("");
}
