// SPDX-License-Identifier: GPL-2.0-only
//! Whether a host is protected, and what stands in the way. Verifies no module.

use krx_host::boot::{self, NextBoot};
use krx_host::gate::{self, Gate, LoadedModule};
use krx_host::policy::HostPolicy;
use krx_host::toolchain::{self, Toolchain};
use krx_host::{Root, kernel};
use krx_policy::{Digest, Expiry, Mistake, Mode, Requirement};
use krx_text::rfc3339;
use krx_verifier::Scheme;
use serde::Serialize;

use crate::output::{count, some_of};
use crate::returns;

const HELPER: &str = "/usr/sbin/krx-modtool";

/// An enumeration whose variants have one name each, in text and in JSON.
macro_rules! named {
    ($type:ident { $($(#[$doc:meta])* $variant:ident = $name:literal,)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
        pub enum $type { $($(#[$doc])* #[serde(rename = $name)] $variant,)* }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }
        }
    };
}
pub(crate) use named;

named!(State {
    /// A kR^X kernel enforces, and every loaded module is proven.
    Protected = "protected",
    /// A kR^X kernel runs, but does not enforce or has loaded an unproven module.
    Degraded = "degraded",
    /// A stock kernel runs.
    Unprotected = "unprotected",
    /// An image: nothing runs.
    Offline = "offline",
});

#[derive(Serialize)]
pub struct Status {
    pub host: String,
    pub state: State,
    /// What an admin should act on, each with its remedy.
    pub concerns: Vec<String>,
    pub running: Option<Running>,
    pub next_boot: Option<NextBoot>,
    pub policy: PolicyStatus,
    pub exceptions: Vec<ExceptionStatus>,
    pub unprotected_modules: Vec<LoadedModule>,
    pub toolchain: Option<Toolchain>,
}

#[derive(Serialize)]
pub struct Running {
    pub release: String,
    pub krx: bool,
    pub mode: Option<Mode>,
    pub backend: Option<String>,
    pub violations: Option<u64>,
    pub refusals: Option<u64>,
    pub locked: Option<bool>,
    #[serde(serialize_with = "returns::by_name")]
    pub return_scheme: Option<Scheme>,
}

#[derive(Serialize)]
pub struct PolicyStatus {
    pub error: Option<String>,
    pub mode: Option<Mode>,
    pub required: Option<Requirement>,
    /// Whether the kernel holds what the files say. `None` if we cannot tell.
    pub in_force: Option<bool>,
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct ExceptionStatus {
    pub subject: String,
    pub reason: String,
    pub source: String,
    pub expires: Option<String>,
    #[serde(skip)]
    pub expiry: Expiry,
    pub expired: bool,
    pub hashes: Vec<Digest>,
    /// The loaded modules that it admitted.
    pub used_by: Vec<String>,
}

impl ExceptionStatus {
    pub fn all(
        policy: &HostPolicy,
        release: Option<&str>,
        loaded: &[LoadedModule],
        now: u64,
    ) -> Vec<Self> {
        let describe = |exception| {
            let hashes = policy.hashes(exception, release);
            let users = loaded.iter().filter(|module| {
                module.state == "excepted"
                    && module.sha256.is_some_and(|digest| hashes.contains(&digest))
            });
            Self {
                subject: exception.subject.to_string(),
                reason: exception.reason.clone(),
                source: exception.place.to_string(),
                expires: exception.expires.seconds().map(rfc3339),
                expiry: exception.expires,
                expired: exception.expires.has_passed(now),
                used_by: users.map(|module| module.name.clone()).collect(),
                hashes,
            }
        };
        policy.policy.exceptions.iter().map(describe).collect()
    }

    pub fn summary(&self) -> String {
        let term = match (&self.expires, self.expired) {
            (None, _) => "no expiry".to_owned(),
            (Some(time), false) => format!("until {time}"),
            (Some(time), true) => format!("expired {time}"),
        };
        let usage = match (self.used_by.is_empty(), self.hashes.is_empty()) {
            (false, _) => format!(", in use by {}", some_of(&self.used_by)),
            (true, true) => ", matches no built module".to_owned(),
            (true, false) => String::new(),
        };
        format!("{} ({term}{usage}): {}", self.subject, self.reason)
    }
}

impl Status {
    pub fn read(root: &Root, policy: &Result<HostPolicy, Mistake>, now: u64) -> Self {
        let gate = Gate::read(root);
        let running =
            kernel::running(root).map(|release| Running::new(root, release, gate.as_ref()));
        let next_boot = boot::next(root);
        let mut unprotected = gate::loaded_modules(root);
        unprotected.retain(|module| !module.is_protected());

        let running_kernel = running.as_ref().map(|running| (&running.release, running.krx));
        let next_kernel = next_boot.as_ref().map(|next| (&next.release, next.krx));
        let release = running_kernel.or(next_kernel).map(|kernel| kernel.0.as_str());
        let builds_for =
            [next_kernel, running_kernel].into_iter().flatten().find(|kernel| kernel.1);
        let wanted =
            policy.as_ref().map_err(Clone::clone).and_then(|policy| policy.compile(release));
        let held = gate.and_then(|gate| gate.policy);

        let mut status = Self {
            host: root.host_name(),
            state: match &running {
                None => State::Offline,
                Some(Running { krx: false, .. }) => State::Unprotected,
                Some(Running { mode: Some(Mode::Enforce), .. }) if unprotected.is_empty() => {
                    State::Protected
                }
                Some(_) => State::Degraded,
            },
            concerns: Vec::new(),
            policy: PolicyStatus {
                error: wanted.as_ref().err().map(Mistake::to_string),
                mode: wanted.as_ref().ok().map(|wanted| wanted.mode),
                required: wanted.as_ref().ok().and_then(|wanted| wanted.required),
                in_force: held.zip(wanted.ok()).map(|(held, wanted)| held.fulfils(&wanted)),
                warnings: policy.iter().flat_map(|policy| policy.warnings.clone()).collect(),
            },
            exceptions: (policy.iter())
                .flat_map(|policy| ExceptionStatus::all(policy, release, &unprotected, now))
                .collect(),
            toolchain: builds_for.map(|kernel| toolchain::inspect(root, kernel.0, root.is_live())),
            unprotected_modules: unprotected,
            running,
            next_boot,
        };
        status.concerns = [status.kernel_concerns(), status.setup_concerns(root)].concat();
        status
    }

    /// The kR^X kernel that runs, or else the one that will.
    pub fn krx_release(&self) -> Option<&str> {
        let running = self.running.iter().filter(|running| running.krx).map(|it| &it.release);
        let next = self.next_boot.iter().filter(|next| next.krx).map(|it| &it.release);
        running.chain(next).next().map(String::as_str)
    }

    fn kernel_concerns(&self) -> Vec<String> {
        let mut concerns = Vec::new();
        match &self.running {
            None => {}
            Some(Running { krx: false, release, .. }) => {
                concerns.push(format!("{release} is a stock kernel; boot a kR^X kernel"));
            }
            Some(Running { mode, violations, .. }) => {
                if *mode != Some(Mode::Enforce) {
                    concerns.push(format!(
                        "the module gate's mode is {}, not enforce; see the policy, and krx.modules= \
                         on the kernel's command line",
                        mode.map_or("unknown", Mode::name)
                    ));
                }
                if let Some(violations @ 1..) = violations {
                    let reads = count(*violations as usize, "read");
                    concerns
                        .push(format!("the kernel has stopped {reads} of its code; see its log"));
                }
            }
        }
        concerns.extend(self.unprotected_modules.iter().map(
            |LoadedModule { name, state, .. }| {
                format!(
                    "{name} is loaded without proof ({state}); run 'krx-modtool explain {name}'"
                )
            },
        ));
        if let Some(NextBoot { krx: false, release, .. }) = &self.next_boot {
            if self.state != State::Unprotected {
                concerns.push(format!("the next boot starts the stock kernel {release}; change the boot loader's default"));
            }
        }
        concerns
    }

    fn setup_concerns(&self, root: &Root) -> Vec<String> {
        let mut concerns = Vec::from_iter(self.policy.error.clone());
        if self.policy.in_force == Some(false) {
            let locked = self.running.as_ref().is_some_and(|running| running.locked == Some(true));
            let remedy =
                if locked { "it is locked, so reboot" } else { "run 'krx-modtool policy apply'" };
            concerns.push(format!("the kernel's policy differs from /etc/krx; {remedy}"));
        }
        if let (State::Offline, Some(mode @ (Mode::Audit | Mode::Off))) =
            (self.state, self.policy.mode)
        {
            concerns.push(format!("the policy's mode is {}, not enforce", mode.name()));
        }
        // There is a toolchain exactly when a kR^X kernel runs or will run.
        let Some(Toolchain { state, release, .. }) = &self.toolchain else {
            return concerns;
        };
        if !root.exists(HELPER) {
            concerns.push(format!(
                "{HELPER} is missing, so the kernel cannot verify modules; install it"
            ));
        }
        let remedy = match state {
            toolchain::State::Mismatch => "rebuild the plugin with the installed compiler",
            toolchain::State::NoPlugin => "install the plugin",
            toolchain::State::NoCompiler => "install the compiler that built it",
            _ => return concerns,
        };
        concerns.push(format!("no driver can be built for {release}; {remedy}"));
        concerns
    }
}

impl Running {
    fn new(root: &Root, release: String, gate: Option<&Gate>) -> Self {
        Self {
            return_scheme: gate.and_then(|_| returns::of_kernel(root, &release)),
            release,
            krx: gate.is_some(),
            mode: gate.and_then(|gate| gate.mode),
            backend: gate.and_then(|gate| gate.backend.clone()),
            violations: gate.and_then(|gate| gate.violations),
            refusals: gate.and_then(|gate| gate.refusals),
            locked: gate.and_then(|gate| gate.policy.as_ref()).map(|policy| policy.locked),
        }
    }
}
