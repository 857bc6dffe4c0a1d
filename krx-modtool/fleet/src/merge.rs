// SPDX-License-Identifier: GPL-2.0-only
//! The fleet, seen by host and by module.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::Audit;

/// The states of a host, worst first. One that we do not know sorts before them all.
const STATES: [&str; 4] = ["unprotected", "degraded", "offline", "protected"];

#[derive(Debug, Serialize)]
pub struct Fleet {
    /// The number of hosts in each state.
    pub states: BTreeMap<String, usize>,
    /// Worst first.
    pub hosts: Vec<Host>,
    /// The modules that do not pass, the most widespread first.
    pub modules: Vec<Module>,
    /// How many audits gave way to a newer one of the same host and kernel.
    pub superseded: usize,
    pub unreadable: Vec<Unreadable>,
}

#[derive(Debug, Serialize)]
pub struct Host {
    pub host: String,
    pub state: String,
    pub kernel: String,
    pub mode: Option<String>,
    pub violations: Option<u64>,
    pub audited: String,
    /// The names of the modules that the gate refuses when it enforces.
    pub refused: BTreeSet<String>,
    pub excepted: BTreeSet<String>,
    pub concerns: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Module {
    pub name: String,
    /// An audit's verdict, or the state of a loaded module that has no file.
    pub verdict: String,
    pub rules: BTreeSet<String>,
    pub packages: BTreeSet<String>,
    pub hosts: BTreeSet<String>,
}

/// A file that yielded no audit. It is shown, because a host that is missing looks like no host.
#[derive(Debug, Serialize)]
pub struct Unreadable {
    pub path: String,
    pub error: String,
}

impl Host {
    fn new(audit: &Audit) -> Self {
        let named = |wanted: fn(&str) -> bool| {
            let modules = audit.modules.iter().filter(|module| wanted(&module.verdict));
            modules.map(|module| module.name.clone()).collect()
        };
        let running = audit.status.running.as_ref();
        let problems =
            audit.problems.iter().map(|problem| format!("{}: {}", problem.path, problem.error));
        Self {
            host: audit.host.clone(),
            state: audit.status.state.clone(),
            kernel: audit.kernel.release.clone(),
            mode: running.and_then(|running| running.mode.clone()),
            violations: running.and_then(|running| running.violations),
            audited: krx_text::rfc3339(audit.time),
            refused: named(|verdict| verdict != "passed" && verdict != "excepted"),
            excepted: named(|verdict| verdict == "excepted"),
            concerns: audit.status.concerns.iter().cloned().chain(problems).collect(),
        }
    }

    #[must_use]
    pub fn needs_attention(&self) -> bool {
        let sound = self.state == "protected" || self.state == "offline";
        !(sound && self.refused.is_empty() && self.concerns.is_empty())
    }
}

impl Fleet {
    #[must_use]
    pub fn merge(mut audits: Vec<Audit>, unreadable: Vec<Unreadable>) -> Self {
        let given = audits.len();
        audits.sort_by_key(|audit| Reverse(audit.time));
        let mut seen = BTreeSet::new();
        audits.retain(|audit| {
            seen.insert((audit.host.clone(), audit.machine.clone(), audit.kernel.release.clone()))
        });

        let mut hosts: Vec<Host> = audits.iter().map(Host::new).collect();
        let mut states = BTreeMap::new();
        let mut counted = BTreeSet::new();
        // A host that was audited for several kernels counts once, in its latest state.
        for audit in audits.iter().filter(|audit| counted.insert((&audit.host, &audit.machine))) {
            *states.entry(audit.status.state.clone()).or_default() += 1;
        }
        hosts.sort_by_cached_key(|host| {
            let rank = STATES.iter().position(|&state| state == host.state);
            (rank, !host.needs_attention(), host.host.clone(), host.kernel.clone())
        });
        Self {
            states,
            hosts,
            modules: modules(&audits),
            superseded: given - audits.len(),
            unreadable,
        }
    }

    /// For example "3 hosts: 1 degraded, 2 protected".
    #[must_use]
    pub fn headline(&self) -> String {
        let total: usize = self.states.values().sum();
        let parts: Vec<_> =
            self.states.iter().map(|(state, count)| format!("{count} {state}")).collect();
        match total {
            0 => "no hosts".into(),
            1 => format!("1 host: {}", parts.join(", ")),
            _ => format!("{total} hosts: {}", parts.join(", ")),
        }
    }
}

fn modules(audits: &[Audit]) -> Vec<Module> {
    let mut merged = BTreeMap::new();
    for audit in audits {
        let mut add =
            |name: &String, verdict: &String, rules: &[String], package: Option<&String>| {
                let module =
                    merged.entry((name.clone(), verdict.clone())).or_insert_with(|| Module {
                        name: name.clone(),
                        verdict: verdict.clone(),
                        rules: BTreeSet::new(),
                        packages: BTreeSet::new(),
                        hosts: BTreeSet::new(),
                    });
                module.rules.extend(rules.iter().cloned());
                module.packages.extend(package.cloned());
                module.hosts.insert(audit.host.clone());
            };
        let mut failing = BTreeSet::new();
        for module in audit.modules.iter().filter(|module| module.verdict != "passed") {
            add(
                &module.name,
                &module.verdict,
                &module.rules,
                module.owner.as_ref().map(|owner| &owner.package),
            );
            failing.insert(&module.name);
        }
        for loaded in
            audit.status.unprotected_modules.iter().filter(|loaded| !failing.contains(&loaded.name))
        {
            add(&loaded.name, &loaded.state, &[], None);
        }
    }
    let mut modules: Vec<Module> = merged.into_values().collect();
    modules.sort_by_key(|module| Reverse(module.hosts.len()));
    modules
}
