// SPDX-License-Identifier: GPL-2.0-only
//! The krx-modtool command.

mod check;
mod terminal;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Verifies that kernel modules cannot read code.
#[derive(Parser)]
#[command(name = "krx-modtool", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Prove that every read in each file is safe
    ///
    /// Exits with 0 if all files pass, 1 if there are findings, and 2 if a file could not be
    /// verified.
    Check(check::Args),
}

fn main() -> ExitCode {
    match Cli::parse().command {
        Command::Check(args) => check::run(&args),
    }
}
