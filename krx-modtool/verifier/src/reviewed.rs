// SPDX-License-Identifier: GPL-2.0-only
//! The reviewed list: the functions of a `vmlinux` that cannot be proven, and why that is safe.

use crate::elf::{Image, Place};
use crate::{Error, Finding, MAX_REVIEWED, Report, Rule};

const SECTION: &str = ".krx.reviewed";
const FORMAT: &str = "krx-reviewed 1";

/// A function whose findings do not count, as long as there are exactly so many.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reviewed {
    pub function: String,
    pub findings: usize,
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
        let found = report.findings.iter().filter(|finding| is_inside(finding)).count();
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
            (Some(label), None) => {
                (label.place, format!("{} findings were reviewed, not {found}", entry.findings))
            }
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
            .ok_or(Error::Malformed("a reviewed entry lacks its function, count or reason"))?;
        if entries.iter().any(|earlier| earlier.function == entry.function) {
            return Err(Error::Malformed("a function is in the reviewed list twice"));
        }
        entries.push(entry);
    }
    Ok(entries)
}

fn parse_entry(line: &str) -> Option<Reviewed> {
    let (function, rest) = line.split_once(' ')?;
    let (count, reason) = rest.split_once(' ')?;
    Some(Reviewed {
        function: function.to_owned(),
        findings: count.parse().ok().filter(|&count| count > 0)?,
        reason: Some(reason.trim()).filter(|reason| !reason.is_empty())?.to_owned(),
    })
}
