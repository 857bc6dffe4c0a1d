// SPDX-License-Identifier: GPL-2.0-only
//! `krx-modtool report`

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use krx_fleet::{Audit, Fleet, Host, MAX_FILE_SIZE, Unreadable};

use crate::args;
use crate::output::{self, Exit, Outcome, Text, count, some_of, warn};

pub fn run(options: &args::Report, text: &mut Text) -> Outcome {
    let (mut audits, mut unreadable) = (Vec::new(), Vec::new());
    let mut give_up = |path: &Path, error| {
        unreadable.push(Unreadable { path: path.display().to_string(), error })
    };
    for argument in &options.audits {
        match files(argument) {
            Err(error) => give_up(argument, error.to_string()),
            Ok(files) => {
                for path in files {
                    read(&path)
                        .map_or_else(|error| give_up(&path, error), |found| audits.extend(found));
                }
            }
        }
    }
    let fleet = Fleet::merge(audits, unreadable);
    for file in &fleet.unreadable {
        warn(format_args!("{}: {}", file.path, file.error));
    }
    if options.format.json {
        text.json("krx-fleet", &fleet);
    } else {
        describe(&fleet, text);
    }
    // A mistyped path must not replace a good page with an empty one.
    if let Some(path) = options.html.as_ref().filter(|_| !fleet.hosts.is_empty()) {
        output::save(path, &fleet.to_html())?;
    }
    Ok(if !fleet.unreadable.is_empty() {
        Exit::Unverified
    } else if fleet.hosts.iter().any(Host::needs_attention) {
        Exit::Findings
    } else {
        Exit::Success
    })
}

fn files(argument: &Path) -> io::Result<Vec<PathBuf>> {
    if !argument.is_dir() {
        return Ok(vec![argument.to_owned()]);
    }
    let mut files =
        fs::read_dir(argument)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    files.retain(|path| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
    });
    files.sort();
    if files.is_empty() {
        Err(io::Error::other("the directory holds no *.json file"))
    } else {
        Ok(files)
    }
}

fn read(path: &Path) -> Result<Vec<Audit>, String> {
    let mut content = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(MAX_FILE_SIZE as u64 + 1).read_to_end(&mut content));
    read.map_err(|error| format!("cannot be read: {error}"))?;
    krx_fleet::parse(&content).map_err(|error| error.to_string())
}

fn describe(fleet: &Fleet, text: &mut Text) {
    if !fleet.hosts.is_empty() {
        let rows = fleet.hosts.iter().map(|host| {
            [
                host.host.clone(),
                host.state.clone(),
                host.kernel.clone(),
                host.mode.clone().unwrap_or_default(),
                host.refused.len().to_string(),
                host.excepted.len().to_string(),
                host.concerns.len().to_string(),
                host.audited.clone(),
            ]
        });
        text.table(
            ["HOST", "STATE", "KERNEL", "MODE", "REFUSED", "EXCEPTED", "CONCERNS", "AUDITED"],
            rows,
        );
        text.line("");
    }
    if !fleet.modules.is_empty() {
        let rows = fleet.modules.iter().map(|module| {
            let (rules, packages, hosts) =
                (some_of(&module.rules), some_of(&module.packages), some_of(&module.hosts));
            [module.name.clone(), module.verdict.clone(), rules, packages, hosts]
        });
        text.table(["MODULE", "VERDICT", "RULES", "PACKAGE", "HOSTS"], rows);
        text.line("");
    }
    text.line(fleet.headline());
    if fleet.superseded > 0 {
        text.line(format_args!(
            "{} left out for a newer one of the same host and kernel",
            count(fleet.superseded, "audit")
        ));
    }
}
