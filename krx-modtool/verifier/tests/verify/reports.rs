// SPDX-License-Identifier: GPL-2.0-only
//! What a report says besides its verdict.

use krx_verifier::{Error, MAX_FINDINGS, Rule, Statistics, disassemble, modinfo, verify};

use crate::support::{binutils, function, report};

#[test]
fn a_finding_names_its_function_and_offset() {
    let findings =
        report("ret; .type g, @function; g: nop; inner: nop; mov (%rdi), %eax; .size g, . - g")
            .findings;
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    assert_eq!(
        (finding.location(), &*finding.section, finding.offset),
        ("g+0x2".to_owned(), ".text", 3)
    );
    let nameless = report(r#".pushsection .other, "ax"; nop; mov (%rdi), %eax; ret; .popsection"#);
    assert_eq!(nameless.findings[0].location(), ".other+0x1");
}

#[test]
fn imports_are_reported_only_if_a_proof_takes_them_for_data() {
    for (body, expected) in [
        ("mov a(%rip), %eax; mov $b, %rax; mov 8(%rax), %eax", &["a", "b"][..]),
        ("movzbl %al, %eax; mov a(,%rax,8), %eax", &["a"]),
        (
            "mov $a, %rax; je 1f; mov $b, %rax; 1: mov $c, %rcx; cmove %rcx, %rax; mov (%rax), %eax",
            &["a", "b", "c"],
        ),
        (
            "mov $a, %rax; 1: mov (%rax), %ecx; mov $b, %rax; je 1b; mov $c, %rax; jmp 1b",
            &["a", "b", "c"],
        ),
        ("mov $a, %rax; movq $0, (%rax); mov (%rax), %eax", &["a"]),
        ("mov $a, %rsp; call g", &["a"]),
        ("mov $a, %rdi; call g; mov %rax, b(%rip); mov %gs:c(%rip), %rax", &[]),
        ("mov $a, %rax; check %rax; mov (%rax), %eax", &[]),
        ("mov $a, %rax; mov $b, %rcx; je 1f; mov (%rcx), %edx; mov %rcx, %rax; 1:", &["b"]),
    ] {
        let report = report(body);
        assert_eq!(
            (report.passed(), report.data_imports),
            (true, expected.iter().map(|&name| name.to_owned()).collect()),
            "{body}"
        );
    }
}

#[test]
fn statistics_count_what_was_verified() {
    let expected =
        Statistics { code_bytes: 17, functions: 1, instructions: 7, reads: 2, checks: 1 };
    assert_eq!(report("check %rdi; mov (%rdi), %eax; push %rax; pop %rax").statistics, expected);
}

#[test]
fn modinfo_keeps_its_order_and_repeats() {
    let file = function(
        r#".pushsection .modinfo, "a"; .asciz "name=demo", "alias=a=b", "", "alias=c"; .popsection"#,
    );
    let fields = [("name", "demo"), ("alias", "a=b"), ("alias", "c")]
        .map(|(key, value)| (key.to_owned(), value.to_owned()));
    assert_eq!(modinfo(&file).unwrap(), fields);
    assert_eq!(verify(&file).unwrap().modinfo_field("alias"), Some("a=b"));
}

#[test]
fn stripping_and_signing_change_nothing() {
    let file = function("check %rdi; mov (%rdi), %eax; mov (%rsi), %eax");
    let mut shipped = binutils("strip", &["-g"], &file);
    shipped.extend(b"\x30\x82 not quite a signature ~Module signature appended~\n");
    assert_eq!(verify(&shipped), verify(&file));
}

#[test]
fn findings_past_the_limit_are_counted() {
    let report = report(&format!(".rept {}; mov (%rdi), %eax; .endr", MAX_FINDINGS + 7));
    assert_eq!((report.findings.len(), report.findings_omitted), (MAX_FINDINGS, 7));
}

#[test]
fn the_disassembly_surrounds_the_finding() {
    let file = function("nop; check %rdi; mov 8(%rsi), %eax; mov table+16(%rip), %ecx; nop");
    let lines = disassemble(&file, &verify(&file).unwrap().findings[0], 2, 1).unwrap();
    let shown: Vec<_> =
        lines.iter().map(|line| (line.offset, line.references.concat(), line.is_finding)).collect();
    let expected =
        [(1, "_krx_edata", false), (8, "", false), (10, "", true), (13, ".bss+0x10", false)];
    assert_eq!(
        shown,
        expected.map(|(offset, reference, is_finding)| (offset, reference.to_owned(), is_finding))
    );
    assert_eq!((&*lines[2].text, &*lines[2].bytes), ("mov    8(%rsi),%eax", &[0x8b, 0x46, 8][..]));

    let file = function(".weak _krx_edata; check %rdi");
    assert_eq!(
        disassemble(&file, &verify(&file).unwrap().findings[0], 2, 1),
        Err(Error::NoCodeThere)
    );
}

#[test]
fn the_catalogue_is_the_contracts() {
    let contract = include_str!("../../../../docs/contract.md");
    let table = contract.split("## Findings").nth(1).unwrap().lines();
    let names = table.filter_map(|line| line.strip_prefix("| `")?.split('`').next());
    assert_eq!(names.map(Rule::from_name).collect::<Vec<_>>(), Rule::ALL.map(Some));
    assert!(contract.contains(&format!("Contract version {}.", krx_verifier::CONTRACT_VERSION)));
}
