// SPDX-License-Identifier: GPL-2.0-only
//! The command line. The man pages and the completions are made from it.

use std::num::NonZero;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueHint};
use krx_host::Root;
use krx_verifier::Scheme;

/// Verify and audit kernel modules for kR^X
///
/// A kR^X kernel keeps its code from being read, and so must every module that it loads.
/// krx-modtool proves that from a module's machine code, tells which modules of a host fail and
/// why, and gives the kernel the host's policy.
#[derive(Parser)]
#[command(name = "krx-modtool", version, disable_help_subcommand = true)]
#[command(
    after_long_help = "Exit status: 0 all is well, 1 findings, 2 could not verify or wrong usage."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Verify modules, or a vmlinux
    ///
    /// A module may be signed, compressed with xz, zstd or gzip, or inside an initramfs, a .deb or
    /// an .rpm. The policy plays no part.
    #[command(
        after_long_help = "Exit status: 0 all passed, 1 findings, 2 a file could not be verified."
    )]
    Check(Check),
    /// Verify every module of a kernel and of its initramfs
    ///
    /// Needs neither privilege nor a network. For a stock kernel it is a preflight, and tells
    /// which third-party modules a kR^X kernel would refuse.
    #[command(
        after_long_help = "Exit status: 0 every module passes or is excepted, 1 one is refused \
        or was loaded unverified, 2 something could not be verified."
    )]
    Audit(Audit),
    /// Explain why a module is refused, or what a rule means
    #[command(after_long_help = "Exit status: 0 a rule, or a module that passes, 1 findings, \
        2 not found or could not be verified.")]
    Explain(Explain),
    /// Show whether this host is protected, now and after its next boot
    #[command(after_long_help = "Exit status: 0 no concern, 1 at least one, 2 wrong usage.")]
    Status(Status),
    /// Merge the audits of many hosts into one view
    #[command(after_long_help = "Exit status: 0 no host needs attention, 1 one does, \
        2 a file could not be read.")]
    Report(Report),
    /// Check the policy in /etc/krx, apply it or lock it
    #[command(
        subcommand,
        after_long_help = "Exit status: 0 done, 1 the policy has a mistake, \
        2 it could not be applied. See krx-policy(5)."
    )]
    Policy(PolicyAction),
    /// Answer the kernel's module gate on standard input and output
    #[command(hide = true)]
    KernelHelper,
    /// Write the man pages and the shell completions
    #[command(hide = true)]
    Generate { directory: PathBuf },
}

#[derive(Args)]
pub struct Target {
    /// Take DIR for the root file system: a mounted image or a chroot
    #[arg(long, value_name = "DIR", default_value = "/", value_hint = ValueHint::DirPath)]
    root: PathBuf,
}

impl Target {
    pub fn root(&self) -> Result<Root, String> {
        Root::new(&self.root).map_err(|error| format!("--root {}: {error}", self.root.display()))
    }
}

#[derive(Args)]
pub struct Format {
    /// Print versioned JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Parallel {
    /// Verify N modules at a time [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub jobs: Option<NonZero<u16>>,
}

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub parallel: Parallel,
    /// List the functions whose order of blocks is worth fewer than BITS. The exit status stays
    #[arg(long, value_name = "BITS")]
    pub below_bits: Option<u16>,
    /// Fail a file that does not suit a kernel with this scheme for return addresses
    #[arg(long, value_name = "SCHEME", value_parser = scheme_parser())]
    pub retaddr: Option<Scheme>,
    /// Modules, archives or packages
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
}

fn scheme_parser() -> impl TypedValueParser<Value = Scheme> {
    PossibleValuesParser::new(Scheme::ALL.map(Scheme::name))
        .try_map(|name| Scheme::from_name(&name).ok_or("unknown scheme"))
}

#[derive(Args)]
pub struct Audit {
    #[command(flatten)]
    pub target: Target,
    /// Audit this installed kernel [default: the running one, or the one that an image boots]
    #[arg(long, value_name = "RELEASE")]
    pub kernel: Option<String>,
    /// List the modules that pass, too
    #[arg(long)]
    pub all: bool,
    #[command(flatten)]
    pub format: Format,
    /// Also write the JSON to FILE, in one step
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Also write Prometheus metrics to FILE, in one step
    #[arg(long, value_name = "FILE")]
    pub metrics: Option<PathBuf>,
    /// Also send events to the journal
    #[arg(long)]
    pub journal: bool,
    #[command(flatten)]
    pub parallel: Parallel,
}

#[derive(Args)]
pub struct Explain {
    /// A rule, an installed module's name, or a file [default: list the rules]
    #[arg(value_name = "RULE|MODULE|FILE", value_hint = ValueHint::FilePath)]
    pub subject: Option<String>,
    #[command(flatten)]
    pub target: Target,
    /// Look for the module in this kernel [default: the running one, or the one that an image boots]
    #[arg(long, value_name = "RELEASE")]
    pub kernel: Option<String>,
    /// Show only the findings in this function
    #[arg(long, value_name = "NAME")]
    pub function: Option<String>,
    /// Show at most N findings
    #[arg(long, value_name = "N", default_value_t = 3)]
    pub limit: usize,
}

#[derive(Args)]
pub struct Status {
    #[command(flatten)]
    pub target: Target,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Args)]
pub struct Report {
    #[command(flatten)]
    pub format: Format,
    /// Also write one self-contained page to FILE
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Files from 'krx-modtool audit --json', or directories of *.json files
    #[arg(required = true, value_name = "AUDIT")]
    pub audits: Vec<PathBuf>,
}

#[derive(Subcommand)]
pub enum PolicyAction {
    /// Look for mistakes and print the policy, without changing anything
    Check {
        #[command(flatten)]
        target: Target,
        /// Check these files, in this order, instead of those in /etc/krx
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
    },
    /// Give the policy to the running kernel. After a mistake, the one in force stays
    Apply {
        #[command(flatten)]
        change: Change,
        /// Ignore 'lock = true'. For an initramfs, whose copy of the policy may be out of date
        #[arg(long)]
        no_lock: bool,
    },
    /// Lock the policy in force until the next boot
    Lock(Change),
    /// Store the hashes of the DKMS exceptions, and apply the policy if the kernel lacks one
    Refresh(Change),
}

#[derive(Args)]
pub struct Change {
    #[command(flatten)]
    pub target: Target,
    /// Send the outcome to the journal instead of printing it
    #[arg(long)]
    pub journal: bool,
}
