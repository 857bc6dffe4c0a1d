// SPDX-License-Identifier: GPL-2.0-only
//! An audit as events in the journal. docs/fleet.md lists the fields, which are stable.

use krx_host::{Root, journal};

use super::{Audit, Verdict};
use crate::output::event;

fn or_empty(value: Option<&impl ToString>) -> String {
    value.map(ToString::to_string).unwrap_or_default()
}

pub fn send(root: &Root, audit: &Audit) {
    let kernel = || ("KERNEL", audit.kernel.release.clone());
    for module in audit.modules.iter().filter(|module| module.verdict != Verdict::Passed) {
        let message =
            format!("module {} is {}: {}", module.name, module.verdict.name(), module.cause());
        let first_rule =
            module.findings.first().map(|finding| &finding.rule).or(module.rules.first());
        let fields = [
            kernel(),
            ("MODULE", module.name.clone()),
            ("PATH", module.place()),
            ("SHA256", or_empty(module.sha256.as_ref())),
            ("VERDICT", module.verdict.name().to_owned()),
            ("RULE", or_empty(first_rule)),
            ("PACKAGE", or_empty(module.owner.as_ref().map(|owner| &owner.package))),
        ];
        event(root, journal::MODULE_FAILED, &message, &fields);
    }
    for module in &audit.status.unprotected_modules {
        let message = format!("module {} is loaded without proof ({})", module.name, module.state);
        let fields = [
            ("MODULE", module.name.clone()),
            ("SHA256", or_empty(module.sha256.as_ref())),
            ("MODULE_STATE", module.state.clone()),
        ];
        event(root, journal::MODULE_UNPROTECTED, &message, &fields);
    }
    let state = audit.status.state.name();
    let number = |verdict| audit.summary[&verdict].to_string();
    let fields = [
        kernel(),
        ("STATE", state.to_owned()),
        ("PASSED", number(Verdict::Passed)),
        ("EXCEPTED", number(Verdict::Excepted)),
        ("REFUSED", number(Verdict::Refused)),
        ("UNVERIFIABLE", number(Verdict::Unverifiable)),
        ("PROBLEMS", audit.problems.len().to_string()),
    ];
    event(
        root,
        journal::AUDIT_FINISHED,
        &format!("the host is {state}; {}", audit.headline()),
        &fields,
    );
}
