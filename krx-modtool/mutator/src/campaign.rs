// SPDX-License-Identifier: GPL-2.0-only
//! Makes mutants of one module, and judges the verifier's answer to each.

use std::collections::{BTreeMap, HashMap};

use iced_x86::{OpKind, Register};
use krx_verifier::{Finding, Rule, verify};
use object::LittleEndian as Le;
use object::elf;
use serde::Serialize;

use crate::listing::{CHECK_TABLE, Listing, Node};
use crate::module::{Module, Place};
use crate::mutation::{Check, Kind};
use crate::returns::Mutant;
use crate::walker::Walker;

#[derive(Default, Serialize)]
pub struct Tally {
    mutants: usize,
    /// Refused under the expected rule, at a place that the mutation bears on.
    refused: usize,
    /// Of those, how many the walker would have let pass. It shows that the walker can say no.
    refused_but_shown_safe: usize,
    /// Accepted, and the walker shows why that is right.
    shown_safe: usize,
    /// Checks whose shape does not allow the mutation.
    not_applicable: usize,
}

#[derive(Default, Serialize)]
pub struct Results {
    pub checks: usize,
    /// Instructions of the unchanged modules that the walker cannot show safe.
    pub beyond_the_walker: Vec<String>,
    pub kinds: BTreeMap<Kind, Tally>,
    pub failures: Vec<String>,
}

pub struct Campaign<'a> {
    pub name: &'a str,
    pub module: &'a Module,
    pub listing: &'a Listing,
    pub results: &'a mut Results,
    pub random: &'a mut fastrand::Rng,
}

fn findings(module: &Module) -> Result<Vec<Finding>, String> {
    verify(&module.write()).map(|report| report.findings).map_err(|error| error.to_string())
}

/// The rule that an instruction breaks if it loses its proof.
fn expected_rule(node: &Node) -> Rule {
    let instruction = &node.instruction;
    let has_operand = instruction.op_kinds().any(|kind| kind == OpKind::Memory);
    match (instruction.memory_base(), instruction.memory_index()) {
        _ if instruction.is_string_instruction() => Rule::UncheckedRead,
        (Register::RSP, Register::None) => Rule::UnprovenStackPointer,
        _ if !has_operand => Rule::UnprovenStackPointer,
        (Register::None | Register::RIP, Register::None) => Rule::FixedReadOfCode,
        _ => Rule::UncheckedRead,
    }
}

impl Campaign<'_> {
    fn describe(&self, (section, offset): Place) -> String {
        let section = self.module.sections.get(section).map_or("(added)", |section| &section.name);
        format!("{}: {section}+{offset:#x}", self.name)
    }

    pub fn second_opinion(&mut self) {
        let mut walker = Walker::new(self.listing);
        for (index, node) in self.listing.nodes.iter().enumerate() {
            if !walker.is_safe(index) {
                self.results.beyond_the_walker.push(self.describe(node.place));
            }
        }
    }

    /// Sorts checks into rounds. Those of one round bear on no common instruction, so that one
    /// run of the verifier judges each of them as if it were alone.
    pub fn rounds(&self, checks: &[usize], alone: bool) -> Vec<Vec<usize>> {
        let mut rounds: Vec<Vec<usize>> = Vec::new();
        let mut free_from = vec![0; self.listing.nodes.len()];
        for &check in checks {
            let reach = self.listing.reach(check);
            let round = if alone {
                rounds.len()
            } else {
                reach.iter().map(|&node| free_from[node]).max().unwrap_or(0)
            };
            reach.iter().for_each(|&node| free_from[node] = round + 1);
            rounds.resize_with(rounds.len().max(round + 1), Vec::new);
            rounds[round].push(check);
        }
        rounds
    }

    pub fn run_round(&mut self, kind: Kind, round: &[usize]) -> Result<(), String> {
        let mut module = self.module.clone();
        // No check needs a row, and a stale one must not be what gives a mutant away.
        if let Some(table) = module.named(CHECK_TABLE).filter(|_| kind != Kind::Moved) {
            module.empty(table);
        }
        let checks = round.iter().map(|&index| Check { listing: self.listing, index });
        let mutants: Vec<_> = checks
            .filter_map(|check| Some((check.mutate(kind, &mut module, self.random)?, check)))
            .collect();
        let mut found: HashMap<_, _> = findings(&module)?
            .into_iter()
            .map(|finding| ((finding.section_index, finding.offset), finding.rule))
            .collect();
        let listing = Listing::new(&module);
        let mut walker = Walker::new(&listing);
        let mut failures = Vec::new();
        let tally = self.results.kinds.entry(kind).or_default();
        tally.not_applicable += round.len() - mutants.len();
        for (place, check) in mutants {
            // A second entry cuts the path, so what lies behind it is reached from there.
            let starts = [place, check.compare().place, check.compare().end()]
                .into_iter()
                .filter_map(|place| listing.at(place));
            let mut reach: Vec<_> = starts.flat_map(|start| listing.reach(start)).collect();
            reach.sort_unstable();
            reach.dedup();
            let is_caught = kind != Kind::HiddenRead || found.contains_key(&place);
            let nodes = reach.iter().map(|&node| &listing.nodes[node]);
            let (rules, expected): (Vec<_>, Vec<_>) = nodes
                .filter_map(|node| Some((found.remove(&node.place)?, expected_rule(node))))
                .unzip();
            // The walker takes %rsp on trust, so it has nothing to say about a check of it.
            let doubt = reach
                .iter()
                .find(|&&node| !walker.is_safe(node))
                .map(|&node| listing.nodes[node].place);
            let is_safe = check.register() != Register::RSP && doubt.is_none();

            tally.mutants += 1;
            match (rules.is_empty(), kind == Kind::Moved) {
                (true, true) => tally.shown_safe += usize::from(is_safe),
                (true, false) if is_safe => tally.shown_safe += 1,
                (false, false) if is_caught && rules == expected => {
                    tally.refused += 1;
                    tally.refused_but_shown_safe += usize::from(is_safe);
                }
                _ => failures.push((
                    check.compare().place,
                    format!("{kind:?} gave {rules:?}; the walker doubts {doubt:x?}"),
                )),
            }
        }

        failures.extend(
            found.into_iter().map(|(place, rule)| (place, format!("{kind:?} gave a stray {rule}"))),
        );
        for (place, what) in failures {
            self.results.failures.push(format!("{}: {what}", self.describe(place)));
        }
        Ok(())
    }

    /// Such a mutant can change the verdict on a whole function, so each gets a file of its own.
    pub fn skip_step(&mut self, kind: Kind, mutant: &Mutant) -> Result<(), String> {
        let mut module = self.module.clone();
        mutant.apply(&mut module, self.listing);
        let rules: Vec<_> = findings(&module)?.iter().map(|finding| finding.rule).collect();
        let place = self.describe(self.listing.nodes[mutant.node].place);
        let tally = self.results.kinds.entry(kind).or_default();
        tally.mutants += 1;
        match mutant.breaks {
            Some(rule) if rules.contains(&rule) => tally.refused += 1,
            None if rules.is_empty() => tally.shown_safe += 1,
            expected => {
                self.results
                    .failures
                    .push(format!("{place}: {kind:?} gave {rules:?}, not {expected:?}"));
            }
        }
        Ok(())
    }

    /// Each flag that must not change, with the rule that guards it.
    pub fn flag_changes(&self) -> Vec<(usize, elf::SectionFlags, Rule)> {
        let mut changes = Vec::new();
        for (index, section) in self.module.sections.iter().enumerate() {
            let is_own_object = |symbol: &elf::Sym64<Le>| {
                usize::from(symbol.st_shndx.get(Le).0) == index
                    && symbol.st_type() == elf::STT_OBJECT
            };
            if section.has(elf::SHF_EXECINSTR) && !section.bytes.is_empty() {
                changes.push((index, elf::SHF_WRITE, Rule::WritableCode));
                changes.push((index, elf::SHF_EXECINSTR, Rule::BadControlFlow));
                changes.push((index, elf::SHF_ALLOC, Rule::BadControlFlow));
            } else if section.has(elf::SHF_ALLOC) && section.has(elf::SHF_WRITE) {
                changes.push((index, elf::SHF_EXECINSTR, Rule::WritableCode));
            } else if section.has(elf::SHF_ALLOC)
                && (section.name.starts_with(".rodata")
                    || self.module.symbols().iter().any(is_own_object))
            {
                changes.push((index, elf::SHF_EXECINSTR, Rule::DataInCode));
            }
        }
        changes
    }

    pub fn change_flag(
        &mut self,
        (section, flag, rule): (usize, elf::SectionFlags, Rule),
    ) -> Result<(), String> {
        let mut module = self.module.clone();
        let flags = &mut module.sections[section].header.sh_flags;
        flags.set(Le, flags.get(Le) ^ flag);
        let is_refused = findings(&module)?.iter().any(|finding| finding.rule == rule);
        if !is_refused {
            self.results
                .failures
                .push(format!("{}: flag {flag} gave no {rule}", self.describe((section, 0))));
        }
        let tally = self.results.kinds.entry(Kind::SectionFlags).or_default();
        tally.mutants += 1;
        tally.refused += usize::from(is_refused);
        Ok(())
    }
}
