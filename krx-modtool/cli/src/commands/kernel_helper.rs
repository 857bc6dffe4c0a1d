// SPDX-License-Identifier: GPL-2.0-only
//! The user-space half of the kernel's gate. docs/gate.md gives the protocol.
//!
//! It may run with no /proc, /dev or /etc. It opens no file, and of the policy knows only what the
//! request says.

use std::io::{self, BufRead, Read};

use krx_containers::{Error, MAX_MODULE_SIZE};
use krx_policy::Requirement;
use krx_verifier::{Report, Scheme};

use crate::examine::verify;
use crate::output::{Exit, Outcome, Text};
use crate::required::Required;
use crate::rules::UNVERIFIABLE;

const GREETING: &str = "krx-gate 1";
const FOREIGN_NOTE: &str = " (assembly or a prebuilt object)";
const MAX_REQUEST_LINE: u64 = 128;
const MAX_DETAIL: usize = 160;
const MAX_ANSWER: usize = 1 << 20;

struct Refusal {
    rule: &'static str,
    detail: String,
}

impl From<String> for Refusal {
    fn from(detail: String) -> Self {
        Self { rule: UNVERIFIABLE.name, detail }
    }
}

pub fn run(text: &mut Text) -> Outcome {
    let request = read_request(&mut io::stdin().lock()).map_err(Refusal::from);
    text.line(GREETING);
    match request.and_then(|(module, required)| admit(&verify(&module)?, required)) {
        Ok(lines) => lines.iter().for_each(|line| text.line(line)),
        Err(Refusal { rule, detail }) => {
            text.line(format_args!("refuse {rule} {}", ascii(&detail, MAX_DETAIL)))
        }
    }
    // The answer is the verdict. The status only says that one was given.
    Ok(Exit::Success)
}

fn read_request(input: &mut dyn BufRead) -> Result<(Vec<u8>, Required), String> {
    let unreadable = |error: io::Error| format!("cannot read the request: {error}");
    let mut line = Vec::new();
    input.take(MAX_REQUEST_LINE).read_until(b'\n', &mut line).map_err(unreadable)?;
    let (size, required) =
        parse_first_line(&line).ok_or("the request is not in protocol 1; upgrade krx-modtool")?;

    // The kernel reads the answer only when it has written all of its request.
    let mut content = input.take(size);
    if size > MAX_MODULE_SIZE {
        io::copy(&mut content, &mut io::sink()).map_err(unreadable)?;
        return Err(Error::TooLarge.to_string());
    }
    let mut module = Vec::with_capacity(size as usize);
    if content.read_to_end(&mut module).map_err(unreadable)? as u64 != size {
        return Err(format!("the request ends after {} of {size} bytes", module.len()));
    }
    Ok((module, required))
}

fn parse_first_line(line: &[u8]) -> Option<(u64, Required)> {
    let line = std::str::from_utf8(line).ok()?;
    let words = line.strip_prefix(GREETING)?.strip_prefix(' ')?.strip_suffix('\n')?;
    let (words, return_scheme) = match words.rsplit_once(" retaddr=") {
        Some((others, name)) => (others, Some(Scheme::from_name(name)?)),
        None => (words, None),
    };
    let (size, diversity) = match words.split_once(' ') {
        Some((size, required)) => (size, Requirement::parse(required)?),
        None => (words, Requirement::default()),
    };
    Some((size.parse().ok()?, Required { diversity, return_scheme }))
}

/// The lines that admit a module.
fn admit(report: &Report, required: Required) -> Result<Vec<String>, Refusal> {
    if let Some(first) = report.findings.first() {
        let more = match report.findings.len() - 1 + report.findings_omitted {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        let rest = format!("{}{more}", if first.is_foreign { FOREIGN_NOTE } else { "" });
        let detail = ascii(&first.location(), MAX_DETAIL - rest.len()) + &rest;
        return Err(Refusal { rule: first.rule.name(), detail });
    }
    if let Some(shortfall) = required.shortfalls(report).next() {
        return Err(Refusal { rule: shortfall.rule.name, detail: shortfall.cause });
    }
    let is_word =
        |name: &&String| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_graphic());
    if let Some(name) = report.data_imports.iter().find(|name| !is_word(name)) {
        return Err(format!("an import's name is not one word of ASCII: {name}").into());
    }
    let imports = report.data_imports.iter().map(|name| format!("data-import {name}"));
    let lines: Vec<String> = imports.chain(["pass".to_owned()]).collect();
    if GREETING.len() + 1 + lines.iter().map(|line| line.len() + 1).sum::<usize>() > MAX_ANSWER {
        return Err("the names of the data imports take more than 1 MiB".to_owned().into());
    }
    Ok(lines)
}

fn ascii(text: &str, limit: usize) -> String {
    let printable = |character: char| if matches!(character, ' '..='~') { character } else { '?' };
    text.chars().map(printable).take(limit).collect()
}
