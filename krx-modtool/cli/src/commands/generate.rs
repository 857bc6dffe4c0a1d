// SPDX-License-Identifier: GPL-2.0-only
//! Man pages and completions, for `make install`.

use std::path::Path;
use std::{env, fs, io};

use clap::{Command, CommandFactory};
use clap_complete::Shell;
use krx_text::rfc3339;

use crate::args::Arguments;
use crate::output::{Exit, Outcome, now};

pub fn run(directory: &Path) -> Outcome {
    write_all(directory)
        .map_err(|error| format!("cannot write to {}: {error}", directory.display()))?;
    Ok(Exit::Success)
}

fn write_all(directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    let full = Arguments::command();
    // The completion scripts would offer hidden subcommands too.
    let visible = full.get_subcommands().filter(|command| !command.is_hide_set()).cloned();
    let mut offered =
        Command::new("krx-modtool").version(env!("CARGO_PKG_VERSION")).subcommands(visible);
    offered = offered.disable_help_subcommand(true);
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(shell, &mut offered, "krx-modtool", directory)?;
    }
    // clap_complete spells the hyphen in our name in two ways, so that its own cases never match.
    let bash = directory.join("krx-modtool.bash");
    fs::write(&bash, fs::read_to_string(&bash)?.replace("krx__subcmd__modtool", "krx__modtool"))?;
    let mut built = full;
    built.build();
    write_pages(&built, directory)
}

fn write_pages(command: &Command, directory: &Path) -> io::Result<()> {
    let source = concat!("krx-modtool ", env!("CARGO_PKG_VERSION"));
    let page = clap_mangen::Man::new(command.clone()).section("8").source(source).manual("kR^X");
    let made = env::var("SOURCE_DATE_EPOCH").ok().and_then(|seconds| seconds.parse().ok());
    let page = page.date(&rfc3339(made.unwrap_or_else(now))[.."YYYY-MM-DD".len()]);
    let mut roff = Vec::new();
    page.render(&mut roff)?;
    // Our closing text is always the exit status.
    let roff =
        String::from_utf8_lossy(&roff).replace(".SH EXTRA\nExit status: ", ".SH \"EXIT STATUS\"\n");
    fs::write(directory.join(page.get_filename()), roff)?;
    let mut visible = command.get_subcommands().filter(|command| !command.is_hide_set());
    visible.try_for_each(|command| write_pages(command, directory))
}
