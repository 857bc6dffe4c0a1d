// SPDX-License-Identifier: GPL-2.0-only
//! `krx-modtool policy`

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::PathBuf;

use krx_host::gate::{self, Gate};
use krx_host::policy::{HostPolicy, STORED_HASHES, unreadable};
use krx_host::{Root, journal, kernel};
use krx_policy::{KernelPolicy, MAX_FILE_SIZE, Mistake, Subject};

use crate::args::{Change, PolicyAction};
use crate::output::{Exit, Outcome, Text, count, event, now, warn};
use crate::status::ExceptionStatus;

const LOCKED: &str = "the kernel's policy is locked; a change takes effect at the next boot";

enum Failure {
    Mistake(Mistake),
    Kernel(String),
}

impl From<Mistake> for Failure {
    fn from(mistake: Mistake) -> Self {
        Self::Mistake(mistake)
    }
}

/// What an action has done.
enum Done {
    Nothing(String),
    Wrote(journal::Kind, KernelPolicy),
}

pub fn run(action: &PolicyAction, text: &mut Text) -> Outcome {
    match action {
        PolicyAction::Check { target, files } => Ok(match check(&target.root()?, files, text) {
            Ok(()) => Exit::Success,
            Err(mistake) => {
                warn(mistake);
                Exit::Findings
            }
        }),
        PolicyAction::Apply { change: options, no_lock } => change(options, text, |root| {
            let mut host = load(root)?;
            host.policy.lock &= !no_lock;
            apply(root, &host)
        }),
        PolicyAction::Lock(options) => change(options, text, lock),
        PolicyAction::Refresh(options) => change(options, text, refresh),
    }
}

fn load(root: &Root) -> Result<HostPolicy, Mistake> {
    HostPolicy::load(root).inspect(|policy| policy.warnings.iter().for_each(warn))
}

fn load_files(root: &Root, files: &[PathBuf]) -> Result<HostPolicy, Mistake> {
    let mut policy = HostPolicy::default();
    for path in files {
        let (name, mut content) = (path.display().to_string(), Vec::new());
        let read = File::open(path)
            .and_then(|file| file.take(MAX_FILE_SIZE as u64 + 1).read_to_end(&mut content));
        read.map_err(|error| unreadable(&name, &error))?;
        policy.add_file(&name, &content)?;
    }
    policy.resolve_dkms(root);
    policy.warnings.iter().for_each(warn);
    Ok(policy)
}

fn check(root: &Root, files: &[PathBuf], text: &mut Text) -> Result<(), Mistake> {
    let policy = if files.is_empty() { load(root)? } else { load_files(root, files)? };
    let release = kernel::running(root);
    let compiled = policy.compile(release.as_deref())?;
    text.field("Mode:", compiled.mode.name());
    text.field("Lock:", if compiled.locked { "yes" } else { "no" });
    if let Some(required) = compiled.required {
        text.field("Required:", required.summary());
    }
    for exception in ExceptionStatus::all(&policy, release.as_deref(), &[], now()) {
        text.field("Exception:", exception.summary());
    }
    Ok(())
}

/// Runs an action and tells the terminal or the journal how it went.
fn change(
    options: &Change,
    text: &mut Text,
    action: impl Fn(&Root) -> Result<Done, Failure>,
) -> Outcome {
    let root = options.target.root()?;
    let (exit, message, fields) = match action(&root) {
        Ok(Done::Nothing(message)) => {
            text.line(message);
            return Ok(Exit::Success);
        }
        Ok(Done::Wrote(kind, policy)) => {
            let (mode, hashes) = (policy.mode.name(), policy.allowed.len());
            let lock = if policy.locked { ", locked until reboot" } else { "" };
            let message =
                format!("policy in force: mode {mode}, {} excepted{lock}", count(hashes, "module"));
            let locked = u8::from(policy.locked).to_string();
            if options.journal {
                event(
                    &root,
                    kind,
                    &message,
                    &[("MODE", mode.into()), ("HASHES", hashes.to_string()), ("LOCKED", locked)],
                );
            } else {
                text.line(message);
            }
            return Ok(Exit::Success);
        }
        Err(Failure::Mistake(mistake)) => {
            let line = mistake.place.line.map(|line| line.to_string()).unwrap_or_default();
            let message = format!("{mistake} (the policy in force stays)");
            (Exit::Findings, message, vec![("FILE", mistake.place.file), ("LINE", line)])
        }
        Err(Failure::Kernel(message)) => (Exit::Unverified, message, Vec::new()),
    };
    if options.journal {
        event(&root, journal::POLICY_REFUSED, &message, &fields);
    } else {
        warn(message);
    }
    Ok(exit)
}

fn running_gate(root: &Root) -> Result<Gate, Failure> {
    let absent = "no kR^X kernel is running; 'krx-modtool policy check' works without one";
    Gate::read(root).ok_or_else(|| Failure::Kernel(absent.into()))
}

fn write(root: &Root, kind: journal::Kind, policy: KernelPolicy) -> Result<Done, Failure> {
    gate::write_policy(root, &policy).map_err(|error| {
        let remedy = match error.kind() {
            ErrorKind::PermissionDenied => "; it takes root",
            ErrorKind::InvalidInput if policy.required.is_some() => {
                "; this kernel cannot require diversity, so upgrade it, or remove min_entropy_bits \
                 and require_movable"
            }
            _ => "",
        };
        Failure::Kernel(format!("cannot write {}: {error}{remedy}", gate::POLICY))
    })?;
    Ok(Done::Wrote(kind, policy))
}

fn apply(root: &Root, policy: &HostPolicy) -> Result<Done, Failure> {
    let wanted = policy.compile(kernel::running(root).as_deref())?;
    match running_gate(root)?.policy.filter(|held| held.locked) {
        Some(held) if held.fulfils(&wanted) => {
            return Ok(Done::Nothing("the policy is already in force, and locked".into()));
        }
        Some(_) => return Err(Failure::Kernel(LOCKED.into())),
        None => {}
    }
    let mode = wanted.mode;
    let done = write(root, journal::POLICY_APPLIED, wanted)?;
    if let Some(effective) = running_gate(root)?.mode.filter(|&effective| effective != mode) {
        warn(format_args!(
            "krx.modules={} on the kernel's command line overrides the mode",
            effective.name()
        ));
    }
    Ok(done)
}

fn lock(root: &Root) -> Result<Done, Failure> {
    match running_gate(root)?.policy {
        None => Err(Failure::Kernel(format!("cannot read {}; it takes root", gate::POLICY))),
        Some(KernelPolicy { locked: true, .. }) => {
            Ok(Done::Nothing("the policy is already locked".into()))
        }
        Some(held) => write(root, journal::POLICY_LOCKED, KernelPolicy { locked: true, ..held }),
    }
}

/// Runs whenever DKMS may have built something, so it leaves the kernel alone unless it must not.
fn refresh(root: &Root) -> Result<Done, Failure> {
    let policy = load(root)?;
    let stored = (policy.store_dkms(root))
        .map_err(|error| Failure::Kernel(format!("cannot write {STORED_HASHES}: {error}")))?;
    let stored = format!("{} excepted", count(stored, "DKMS module"));

    let Some(held) = Gate::read(root).and_then(|gate| gate.policy) else {
        return Ok(Done::Nothing(stored));
    };
    let release = kernel::running(root);
    let mut built = (policy.policy.exceptions.iter())
        .filter(|exception| matches!(exception.subject, Subject::Dkms { .. }))
        .flat_map(|exception| policy.hashes(exception, release.as_deref()));
    if built.all(|digest| held.allowed.contains_key(&digest)) {
        Ok(Done::Nothing(stored))
    } else if held.locked {
        Ok(Done::Nothing(format!("{stored}; {LOCKED}")))
    } else {
        apply(root, &policy)
    }
}
