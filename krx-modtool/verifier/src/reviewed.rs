// SPDX-License-Identifier: GPL-2.0-only
//! The reviewed list: the functions of a `vmlinux` that cannot be proven, and why that is safe.

use std::collections::BTreeMap;

use crate::elf::{Image, Place};
use crate::{Error, Finding, MAX_REVIEWED, Report, Rule};

const SECTION: &str = ".krx.reviewed";
const FORMAT: &str = "krx-reviewed 1";
/// After a finding under any other rule, the verifier may have missed whole paths, or the
/// loader would patch the wrong bytes.
const EXCUSABLE: [Rule; 8] = [
    Rule::UncheckedRead,
    Rule::FixedReadOfCode,
    Rule::UnprovenStackPointer,
    Rule::UnknownInstruction,
    Rule::PlainReturnAddress,
    Rule::UnbalancedReturn,
    Rule::UnwipedReturnAddress,
    Rule::MissingTripwire,
];

/// A function whose findings do not count, as long as each rule has exactly so many.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reviewed {
    pub function: String,
    pub findings: BTreeMap<Rule, usize>,
    pub reason: String,
}

/// Moves the findings that the image's list accounts for out of `report.findings`.
pub(crate) fn apply(image: &Image, report: &mut Report) -> Result<(), Error> {
    // A module cannot excuse itself, and counts mean nothing once findings have been left out.
    if !image.linked || report.findings_omitted != 0 {
        return Ok(());
    }
    let Some(index) = image.sections.iter().position(|section| section.name == SECTION.as_bytes())
    else {
        return Ok(());
    };
    for entry in parse(image.sections[index].bytes)? {
        let is_inside = |finding: &Finding| finding.function.as_ref() == Some(&entry.function);
        let mut found = BTreeMap::new();
        for finding in report.findings.iter().filter(|finding| is_inside(finding)) {
            *found.entry(finding.rule).or_default() += 1;
        }
        let mut namesakes = image
            .labels
            .iter()
            .filter(|label| image.label_name(label) == entry.function.as_bytes());
        let list = Place { section: index, offset: 0 };
        let (place, detail) = match (namesakes.next(), namesakes.next()) {
            (Some(_), None) if found == entry.findings => {
                report.findings.retain(|finding| !is_inside(finding));
                report.reviewed.push(entry);
                continue;
            }
            (Some(label), None) => (
                label.place,
                format!("reviewed with {}, but has {}", list_of(&entry.findings), list_of(&found)),
            ),
            (Some(_), Some(_)) => (list, "several functions have this name".to_owned()),
            (None, _) => (list, "no function has this name".to_owned()),
        };
        report.findings.push(Finding {
            rule: Rule::StaleReview,
            section: crate::elf::text(image.sections[place.section].name),
            section_index: place.section,
            offset: place.offset,
            function: Some(entry.function),
            function_offset: 0,
            detail,
            is_foreign: false,
        });
    }
    report.findings.sort_by_key(|finding| (finding.section_index, finding.offset));
    Ok(())
}

fn parse(list: &[u8]) -> Result<Vec<Reviewed>, Error> {
    let list = std::str::from_utf8(list).unwrap_or_default();
    let mut lines = list.lines();
    if lines.next() != Some(FORMAT) {
        return Err(Error::UnknownReviewFormat);
    }
    let mut entries: Vec<Reviewed> = Vec::new();
    for line in lines {
        if entries.len() == MAX_REVIEWED {
            return Err(Error::Malformed("the reviewed list is too long"));
        }
        let entry = parse_entry(line)
            .ok_or(Error::Malformed("a reviewed entry is not 'function rule=count: reason'"))?;
        if entries.iter().any(|earlier| earlier.function == entry.function) {
            return Err(Error::Malformed("a function is in the reviewed list twice"));
        }
        entries.push(entry);
    }
    Ok(entries)
}

/// `function rule=count ...: reason`
fn parse_entry(line: &str) -> Option<Reviewed> {
    let (subject, reason) = line.split_once(": ")?;
    let (function, counts) = subject.split_once(' ')?;
    let mut findings = BTreeMap::new();
    for field in counts.split(' ') {
        let (rule, count) = field.split_once('=')?;
        let rule = Rule::from_name(rule).filter(|rule| EXCUSABLE.contains(rule))?;
        if findings.insert(rule, count.parse().ok().filter(|&count| count > 0)?).is_some() {
            return None;
        }
    }
    let reason = Some(reason.trim()).filter(|reason| !reason.is_empty())?;
    Some(Reviewed { function: function.to_owned(), findings, reason: reason.to_owned() })
}

fn list_of(findings: &BTreeMap<Rule, usize>) -> String {
    let counts: Vec<_> = findings.iter().map(|(rule, count)| format!("{rule}={count}")).collect();
    if counts.is_empty() { "no finding".to_owned() } else { counts.join(" ") }
}
