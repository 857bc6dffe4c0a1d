// SPDX-License-Identifier: GPL-2.0-only
//! The verdict, and how places in the file get their names.

use crate::elf::{Anchor, Image, Place, Units, text};
use crate::{Diversity, MAX_FINDINGS, Returns, Reviewed, Rule};

/// What [`crate::verify`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    /// The reasons to refuse the file, in the order of sections and offsets.
    pub findings: Vec<Finding>,
    /// How many findings beyond [`MAX_FINDINGS`] are not listed.
    pub findings_omitted: usize,
    /// The functions of a `vmlinux` whose findings its reviewed list accounts for.
    pub reviewed: Vec<Reviewed>,
    pub statistics: Statistics,
    pub diversity: Diversity,
    pub returns: Returns,
    /// The fields of `.modinfo`, in file order. A key may repeat.
    pub modinfo: Vec<(String, String)>,
    /// The imports that the proof takes for data, sorted. It holds only if each of them resolves
    /// below the limit.
    pub data_imports: Vec<String>,
}

/// One breach of the contract.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub rule: Rule,
    /// The name of the section, which is empty for a finding about an import.
    pub section: String,
    /// The ELF index of the section, since names may repeat.
    pub section_index: usize,
    /// The offset in the section.
    pub offset: u64,
    /// The function around the place. For an alternative, the one that it is patched into.
    pub function: Option<String>,
    /// The offset in the function, or in the section if there is no function.
    pub function_offset: u64,
    /// What is wrong here, in a few words.
    pub detail: String,
    /// Whether the plugin compiled some of this module's code, and not this.
    pub is_foreign: bool,
}

/// The size of what was verified.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub code_bytes: usize,
    /// Function symbols, less padding symbols and `.cold` parts.
    pub functions: usize,
    pub instructions: usize,
    /// Instructions that read memory, other than returns.
    pub reads: usize,
    /// Compares with one of the two limits.
    pub checks: usize,
}

impl Report {
    /// Whether the file keeps the contract.
    pub fn passed(&self) -> bool {
        self.findings.is_empty()
    }

    /// The first `.modinfo` field with this key, such as `name` or `vermagic`.
    pub fn modinfo_field(&self, key: &str) -> Option<&str> {
        let field = self.modinfo.iter().find(|(name, _)| name == key)?;
        Some(&field.1)
    }

    pub(crate) fn new(
        image: &Image,
        units: &Units,
        faults: Faults,
        statistics: Statistics,
        diversity: Diversity,
        returns: Returns,
        imports: &[Anchor],
    ) -> Self {
        let mut listed = faults.listed;
        listed.sort_unstable();
        listed.dedup();
        let mut data_imports: Vec<_> =
            imports.iter().map(|&anchor| text(image.anchor_name(anchor))).collect();
        data_imports.sort_unstable();
        data_imports.dedup();
        let has_compiled_code = units.listed.iter().any(|unit| unit.entry.is_some());
        let named = |fault: &Fault| {
            let mut finding = fault.named(image);
            finding.is_foreign = has_compiled_code
                && finding.function.is_some()
                && finding.rule != Rule::BadUnit
                && units.listed_around(fault.runs_at).is_none();
            finding
        };
        Self {
            findings: listed.iter().map(named).collect(),
            findings_omitted: faults.omitted,
            reviewed: Vec::new(),
            statistics,
            diversity,
            returns,
            modinfo: image.modinfo(),
            data_imports,
        }
    }
}

impl Finding {
    /// `function+0xoffset`, or `section+0xoffset` outside any function. The name is not escaped.
    pub fn location(&self) -> String {
        match &self.function {
            None if self.section.is_empty() => "(imports)".to_owned(),
            name => {
                format!("{}+{:#x}", name.as_ref().unwrap_or(&self.section), self.function_offset)
            }
        }
    }
}

/// A finding before names are looked up.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fault {
    place: Place,
    runs_at: Place,
    rule: Rule,
    detail: &'static str,
}

impl Fault {
    fn named(&self, image: &Image) -> Finding {
        let function = image.function_around(self.runs_at);
        let mut detail = self.detail.to_owned();
        if self.place != self.runs_at {
            detail.push_str(", in an alternative");
        }
        Finding {
            rule: self.rule,
            section: text(image.sections[self.place.section].name),
            section_index: self.place.section,
            offset: self.place.offset,
            function: function.map(|function| text(image.label_name(function))),
            function_offset: function
                .map_or(self.place.offset, |function| self.runs_at.offset - function.place.offset),
            detail,
            is_foreign: false,
        }
    }
}

/// Collects findings up to the limit.
#[derive(Default)]
pub(crate) struct Faults {
    listed: Vec<Fault>,
    omitted: usize,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// Whether a finding under the rule is listed, or may be among those left out.
    pub fn may_hold(&self, rule: Rule) -> bool {
        self.omitted > 0 || self.listed.iter().any(|fault| fault.rule == rule)
    }

    pub fn add(&mut self, rule: Rule, place: Place, detail: &'static str) {
        self.add_moved(rule, place, place, detail);
    }

    /// Adds a finding about code that is stored at `place` and may be copied to `runs_at`.
    #[cold]
    pub fn add_moved(&mut self, rule: Rule, place: Place, runs_at: Place, detail: &'static str) {
        if self.listed.len() < MAX_FINDINGS {
            self.listed.push(Fault { place, runs_at, rule, detail });
        } else {
            self.omitted += 1;
        }
    }
}
