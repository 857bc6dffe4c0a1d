// SPDX-License-Identifier: GPL-2.0-only
//! The krx-modtool command.

// Rust's own start-up aborts if a standard descriptor is closed and /dev/null is missing, which
// is how the kernel may run its helper.
#![no_main]

mod args;
mod audit;
mod commands;
mod diversity;
mod examine;
mod output;
mod required;
mod returns;
mod rules;
mod status;

use std::ffi::c_int;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::{mem, panic};

use clap::Parser;

use args::{Arguments, Command};
use output::{Exit, Outcome, Text};

#[allow(unsafe_code, reason = "naming a symbol is unsafe; nothing else defines main")]
#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    occupy_standard_descriptors();
    let outcome = panic::catch_unwind(|| {
        let mut text = Text::default();
        let exit = run(Arguments::parse().command, &mut text);
        text.print().and(exit)
    });
    match outcome {
        Ok(Ok(exit)) => exit as c_int,
        Ok(Err(message)) => {
            output::warn(message);
            Exit::Unverified as c_int
        }
        Err(_) => Exit::Unverified as c_int,
    }
}

/// Keeps a file that we open later from becoming standard output or error.
fn occupy_standard_descriptors() {
    while let Some(filler) = File::open("/").ok().filter(|file| file.as_raw_fd() <= 2) {
        mem::forget(filler);
    }
}

fn run(command: Command, text: &mut Text) -> Outcome {
    match command {
        Command::Check(options) => commands::check::run(&options, text),
        Command::Audit(options) => commands::audit::run(&options, text),
        Command::Explain(options) => commands::explain::run(&options, text),
        Command::Status(options) => commands::status::run(&options, text),
        Command::Report(options) => commands::report::run(&options, text),
        Command::Policy(action) => commands::policy::run(&action, text),
        Command::KernelHelper => commands::kernel_helper::run(text),
        Command::Generate { directory } => commands::generate::run(&directory),
    }
}
