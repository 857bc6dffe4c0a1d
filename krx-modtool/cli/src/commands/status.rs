// SPDX-License-Identifier: GPL-2.0-only
//! `krx-modtool status`

use krx_host::boot::Source;
use krx_host::distribution::{self, NewerKernel};
use krx_host::policy::HostPolicy;
use krx_host::toolchain::{State, Toolchain};
use krx_policy::Mode;
use serde::Serialize;

use crate::args;
use crate::output::{Exit, Outcome, Text, now, warn};
use crate::status::{PolicyStatus, Running, Status};

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    status: &'a Status,
    newer_kernel: Option<NewerKernel>,
}

pub fn run(options: &args::Status, text: &mut Text) -> Outcome {
    let root = options.target.root()?;
    let status = Status::read(&root, &HostPolicy::load(&root), now());
    let newer_kernel =
        status.krx_release().and_then(|ours| distribution::newer_kernel(&root, ours));
    if options.format.json {
        text.json("krx-status", &Document { status: &status, newer_kernel });
    } else {
        status.policy.warnings.iter().for_each(warn);
        if let Some(NewerKernel { ours, distribution }) = newer_kernel {
            warn(format_args!(
                "the distribution has Linux {distribution}, whose fixes may be missing from this \
                 kR^X kernel, {ours}; install and boot a newer one"
            ));
        }
        describe(&status, text);
    }
    Ok(if status.concerns.is_empty() { Exit::Success } else { Exit::Findings })
}

fn describe(status: &Status, text: &mut Text) {
    text.field("Host:", &status.host);
    text.field("State:", status.state.name());
    if let Some(running) = &status.running {
        text.field("Running:", kernel(&running.release, running.krx));
    }
    let next_boot = status.next_boot.as_ref().map_or_else(
        || "unknown".to_owned(),
        |next| {
            let guess =
                if next.source == Source::Newest { ", guessed: it is the newest" } else { "" };
            kernel(&next.release, next.krx) + guess
        },
    );
    text.field("Next boot:", next_boot);
    if let Some(running) = status.running.as_ref().filter(|running| running.krx) {
        describe_gate(running, text);
    }
    text.field("Policy:", policy(&status.policy));
    if let Some(required) = status.policy.required {
        text.field("Required:", required.summary());
    }
    for exception in &status.exceptions {
        text.field("Exception:", exception.summary());
    }
    if let Some(toolchain) = &status.toolchain {
        text.field("Plugin:", plugin(toolchain));
    }
    for concern in &status.concerns {
        text.field("Concern:", concern);
    }
}

pub fn kernel(release: &str, krx: bool) -> String {
    format!("{release} ({})", if krx { "kR^X" } else { "stock" })
}

fn describe_gate(running: &Running, text: &mut Text) {
    let number =
        |count: Option<u64>| count.map_or_else(|| "unknown".to_owned(), |count| count.to_string());
    let lock = if running.locked == Some(true) { ", locked until reboot" } else { "" };
    text.field("Mode:", format_args!("{}{lock}", running.mode.map_or("unknown", Mode::name)));
    text.field("Backend:", running.backend.as_deref().unwrap_or("unknown"));
    running.return_scheme.iter().for_each(|scheme| text.field("Returns:", scheme));
    text.field("Violations:", number(running.violations));
    text.field("Refusals:", number(running.refusals));
}

fn policy(policy: &PolicyStatus) -> String {
    match (policy.mode, policy.in_force) {
        (None, _) => "has a mistake".to_owned(),
        (Some(mode), None) => mode.name().to_owned(),
        (Some(mode), Some(true)) => format!("{}, in force", mode.name()),
        (Some(mode), Some(false)) => format!("{}, not in force", mode.name()),
    }
}

fn plugin(toolchain: &Toolchain) -> String {
    let [built_with, installed, error] =
        [&toolchain.built_with, &toolchain.installed, &toolchain.error]
            .map(|text| text.as_deref().unwrap_or("unknown"));
    match toolchain.state {
        State::Match => format!("matches {installed}"),
        State::Mismatch => format!("does not match {installed}: {error}"),
        State::NoHeaders => format!("no headers are installed for {}", toolchain.release),
        State::NoPlugin => format!("missing from the headers of {}", toolchain.release),
        State::NoCompiler => format!("needs {built_with}, which is not installed"),
        State::Untested => {
            format!("not tested in an image; the kernel was built with {built_with}")
        }
    }
}
