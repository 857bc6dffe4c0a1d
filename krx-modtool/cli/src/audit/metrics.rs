// SPDX-License-Identifier: GPL-2.0-only
//! An audit in Prometheus's text format, for node-exporter's textfile collector.

use std::collections::BTreeMap;

use krx_host::toolchain;
use krx_policy::{Expiry, Mode};
use krx_text::printable;

use super::{Audit, Verdict};
use crate::status::{State, Status};

/// The most series that name a module, so that one bad build cannot flood the server.
const MAX_NAMED: usize = 100;

#[derive(Default)]
struct Metrics(String);

type Sample = (String, u64);

impl Metrics {
    /// A series that appears twice would cost the whole file, so the last one stands.
    fn family(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = Sample>) {
        let samples: BTreeMap<_, _> = samples.into_iter().collect();
        if !samples.is_empty() {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            self.0 += &format!("# HELP krx_{name} {help}\n# TYPE krx_{name} {kind}\n");
            self.0.extend(
                samples.iter().map(|(labels, value)| format!("krx_{name}{labels} {value}\n")),
            );
        }
    }

    /// What is unknown is left out, and never reported as zero.
    fn single(&mut self, name: &str, help: &str, value: Option<impl Into<u64>>) {
        self.family(name, help, value.map(|value| (String::new(), value.into())));
    }
}

fn sample(labels: &[(&str, &str)], value: impl Into<u64>) -> Sample {
    let pair = |(name, value): &(&str, &str)| {
        format!("{name}=\"{}\"", printable(value).replace('\\', r"\\").replace('"', "\\\""))
    };
    (format!("{{{}}}", labels.iter().map(pair).collect::<Vec<_>>().join(",")), value.into())
}

pub fn render(audit: &Audit) -> String {
    let mut metrics = Metrics::default();
    metrics.single("audit_timestamp_seconds", "When the audit ran.", Some(audit.seconds));
    metrics.single(
        "audit_problems",
        "Paths that could not be audited.",
        Some(audit.problems.len() as u64),
    );
    let verdicts = audit
        .summary
        .iter()
        .map(|(verdict, &number)| sample(&[("verdict", verdict.name())], number as u64));
    metrics.family("modules", "Installed modules, by verdict.", verdicts);
    let failing =
        audit.modules.iter().filter(|module| module.verdict != Verdict::Passed).take(MAX_NAMED);
    let failing = failing.map(|module| {
        sample(&[("module", &module.name), ("verdict", module.verdict.name())], true)
    });
    metrics.family("module_failing", "An installed module that does not pass.", failing);
    kernels(&audit.status, &mut metrics);
    policy(&audit.status, &mut metrics);
    metrics.0
}

fn kernels(status: &Status, metrics: &mut Metrics) {
    let states =
        State::ALL.iter().map(|&state| sample(&[("state", state.name())], state == status.state));
    metrics.family("host_state", "1 for the state that the host is in.", states);
    let next = status.next_boot.iter().map(|next| sample(&[("release", &next.release)], next.krx));
    metrics.family("next_boot_protected", "1 if the next boot starts a kR^X kernel.", next);
    let matches = status.toolchain.as_ref().and_then(|toolchain| match toolchain.state {
        toolchain::State::NoHeaders | toolchain::State::Untested => None,
        state => Some(state == toolchain::State::Match),
    });
    metrics.single("plugin_matches", "1 if the compiler loads the plugin.", matches);

    let Some(running) = &status.running else { return };
    let labels = [
        ("release", running.release.as_str()),
        ("backend", running.backend.as_deref().unwrap_or_default()),
    ];
    metrics.family(
        "kernel_protected",
        "1 if a kR^X kernel runs, 0 for a stock one.",
        [sample(&labels, running.krx)],
    );
    let modes = running
        .mode
        .iter()
        .flat_map(|&now| Mode::ALL.map(|mode| sample(&[("mode", mode.name())], mode == now)));
    metrics.family("gate_mode", "1 for the mode that the module gate is in.", modes);
    metrics.single(
        "violations_total",
        "Reads of code that the kernel has stopped.",
        running.violations,
    );
    metrics.single("refusals_total", "Module loads that the kernel has refused.", running.refusals);
    metrics.single("policy_locked", "1 if the kernel's policy is locked.", running.locked);
    let loaded = status.unprotected_modules.iter().take(MAX_NAMED);
    let loaded =
        loaded.map(|module| sample(&[("module", &module.name), ("state", &module.state)], true));
    metrics.family("module_unprotected", "A module that is loaded without proof.", loaded);
}

fn policy(status: &Status, metrics: &mut Metrics) {
    metrics.single(
        "policy_valid",
        "1 if the policy files have no mistake.",
        Some(status.policy.error.is_none()),
    );
    metrics.single(
        "policy_in_force",
        "1 if the kernel holds what the files say.",
        status.policy.in_force,
    );
    let required = status.policy.mode.map(|_| status.policy.required.unwrap_or_default());
    metrics.single(
        "policy_min_entropy",
        "The bits of entropy that the policy files ask of a module's functions.",
        required.map(|required| required.min_entropy_bits),
    );
    metrics.single(
        "policy_requires_movable",
        "1 if the policy files ask that a module's functions be movable.",
        required.map(|required| required.require_movable),
    );
    metrics.single("exceptions", "Exceptions in the policy.", Some(status.exceptions.len() as u64));
    // An exception that was renewed in another file ends with the later one.
    let mut ends = BTreeMap::<&str, Expiry>::new();
    for exception in &status.exceptions {
        let end = ends.entry(&exception.subject).or_insert(exception.expiry);
        *end = exception.expiry.max(*end);
    }
    let ends = ends
        .into_iter()
        .filter_map(|(subject, end)| Some(sample(&[("subject", subject)], end.seconds()?)));
    metrics.family("exception_expiry_timestamp_seconds", "When an exception ends.", ends);
}
