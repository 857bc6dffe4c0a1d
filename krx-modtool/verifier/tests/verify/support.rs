// SPDX-License-Identifier: GPL-2.0-only
//! Assembles snippets and asserts on the verdict.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use krx_verifier::{Report, Rule, verify};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};

/// Runs a tool of binutils as `tool ARGUMENTS -o OUTPUT INPUT`.
pub fn binutils(tool: &str, arguments: &[&str], input: &[u8]) -> Vec<u8> {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    let name = format!("{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
    let from = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(&name);
    let to = from.with_extension("out");
    std::fs::write(&from, input).unwrap();
    let run = Command::new(tool).args(arguments).arg("-o").arg(&to).arg(&from).output();
    let run = run.unwrap_or_else(|error| panic!("cannot run {tool}; install binutils: {error}"));
    assert!(run.status.success(), "{tool}: {}", String::from_utf8_lossy(&run.stderr));
    let output = std::fs::read(&to).unwrap();
    // The fuzzer starts from what the tests build.
    if let Some(directory) = std::env::var_os("KRX_KEEP_OBJECTS") {
        std::fs::write(PathBuf::from(directory).join(name), &output).unwrap();
    }
    std::fs::remove_file(from).and(std::fs::remove_file(to)).unwrap();
    output
}

pub fn assemble(source: &str) -> Vec<u8> {
    binutils("as", &["--64"], format!("{}\n{source}\n", include_str!("macros.s")).as_bytes())
}

/// An object whose function `f` runs the snippet and returns. It has a `trap`, and 4 KiB of data
/// at `table`.
pub fn function(body: &str) -> Vec<u8> {
    assemble(&format!(
        ".text; .globl f; .type f, @function; f:\n{body}\nret; trap: ud1 %eax, %eax; .size f, . - f
         .bss; table: .skip 4096"
    ))
}

pub fn report(body: &str) -> Report {
    verify(&function(body)).unwrap_or_else(|error| panic!("{error}: {body}"))
}

#[track_caller]
pub fn accept(body: &str) {
    assert_eq!(report(body).findings, [], "{body}");
}

/// Asserts that there are findings and that all are under `rule`. If the snippet has a label `bad`,
/// they must all be there.
#[track_caller]
pub fn refuse(rule: Rule, body: &str) {
    let file = function(body);
    let findings = verify(&file).unwrap().findings;
    assert!(!findings.is_empty(), "accepted: {body}");
    let parsed = ElfFile64::<LittleEndian>::parse(&*file).unwrap();
    let bad = parsed.symbol_by_name("bad");
    for finding in &findings {
        assert_eq!(finding.rule, rule, "{body}\n{findings:#?}");
        if let Some(bad) = &bad {
            let expected = (bad.section_index().unwrap().0, bad.address());
            assert_eq!((finding.section_index, finding.offset), expected, "{body}\n{findings:#?}");
        }
    }
}

/// Asserts that a finding has these words, and is under `rule`. There may be others.
#[track_caller]
pub fn finds(rule: Rule, body: &str, detail: &str) {
    let findings = report(body).findings;
    let found = findings.iter().find(|finding| finding.detail.contains(detail));
    assert_eq!(found.map(|finding| finding.rule), Some(rule), "{body}\n{findings:#?}");
}

#[track_caller]
pub fn unchecked(body: &str) {
    refuse(Rule::UncheckedRead, body);
}

/// Asserts that an instruction is refused alone and accepted after `checks`.
#[track_caller]
pub fn needs(checks: &str, instruction: &str) {
    unchecked(&format!("bad: {instruction}"));
    accept(&format!("{checks}; {instruction}"));
}

pub fn rules(file: &[u8]) -> Vec<Rule> {
    verify(file).unwrap().findings.iter().map(|finding| finding.rule).collect()
}

/// A local function or a `.cold` part, in a section of its own.
pub fn elsewhere(name: &str, body: &str) -> String {
    format!(
        ".pushsection .text.{name}, \"ax\"; .type {name}, @function; {name}: {body}
         .size {name}, . - {name}; .popsection;"
    )
}
