// SPDX-License-Identifier: GPL-2.0-only
//! `.krx.units`: the proof must hold wherever the loader puts each unit.

use krx_verifier::{Rule, verify};

use crate::support::{accept, assemble, refuse, report, rules, unchecked};

/// The snippet's code from `one` to `two` is a unit, and what lies around it are two more.
fn parted(body: &str) -> String {
    format!("unit one, two; {body}")
}

/// Asserts that only the table is at fault, and in the way named.
#[track_caller]
fn needs_one_piece(body: &str, detail: &str) {
    accept(body);
    bad_unit(&parted(body), detail);
}

#[track_caller]
fn bad_unit(body: &str, detail: &str) {
    refuse(Rule::BadUnit, body);
    let findings = report(body).findings;
    assert!(
        findings.iter().all(|finding| finding.detail.contains(detail)),
        "{body}\n{findings:#?}"
    );
}

#[test]
fn a_row_makes_no_entry_point() {
    let body = "cmp $_krx_edata, %rdi; jae 1f; far 0xe9, one; 1: int3
                one: bad: mov (%rdi), %eax; ret; two:";
    accept(&format!("unit one, two, 0; {body}"));
    unchecked(&format!("unit one, two, 0; pointer .rodata, one; {body}"));
}

#[test]
fn malformed_rows_are_refused() {
    let with =
        |rows: &str| format!("{rows}; ret; .balign 16, 0xcc; one: mov $1, %eax; ret; two: ret");
    accept(&with("unit_row two, 1, 0; unit_row one, 6, 5, 4"));
    for (rows, detail) in [
        ("unit_row one, 6, 0, 0, 2", "unknown version"),
        ("unit_row one, 6, 0, 0, 0", "unknown version"),
        ("unit_row one, 0", "empty"),
        ("unit_row one, 4096", "outside the code"),
        ("unit_row f-1, 2", "outside the code"),
        ("unit_row table, 6", "outside the code"),
        ("unit_row imported, 6", "outside the code"),
        ("unit_row one, 6, 0, 5", "misaligned"),
        ("unit_row f, 1, 0, 13", "misaligned"),
        ("unit_row one, 6, 6", "entry lies outside"),
        ("unit_row one, 6, 1", "entry lies inside an instruction"),
        ("unit_row one+1, 5", "inside an instruction"),
        ("unit_row one, 4", "inside an instruction"),
        ("unit_row one, 7; unit_row two, 1", "overlap"),
        ("unit one, two; unit one, two", "overlap"),
        (
            r#"unit one, two; .pushsection .krx.units; .reloc 0, R_X86_64_NONE, f; .popsection"#,
            "each row",
        ),
        ("unit_row one, imported", "one relative relocation"),
        (r#".pushsection .krx.units, "a"; .long 0, 6, 0x100ffff; .popsection"#, "one relative"),
        (r#".pushsection .krx.units, "a"; .long one, 6, 0x100ffff; .popsection"#, "one relative"),
        (r#".pushsection .krx.units, "a"; .long one - ., 6; .popsection"#, "within a row"),
        (r#".pushsection .krx.units, "aw"; .popsection"#, "writable"),
        (r#".pushsection .krx.units, ""; .popsection"#, "not allocated"),
        (
            r#"unit one, two; .pushsection .krx.units, "a", @progbits, unique, 1; .popsection"#,
            "two tables",
        ),
    ] {
        bad_unit(&with(rows), detail);
    }
}

#[test]
fn nothing_that_is_loaded_refers_to_the_table() {
    let table = r#".pushsection .krx.units, "a"; rows: .popsection"#;
    for reference in ["bad: mov $rows, %rax", "bad: movl $0, rows(%rip)", "pointer .rodata, rows"] {
        bad_unit(&format!("{table}; {reference}"), "never loaded");
    }
    accept(&format!(r#"{table}; .pushsection .debug_info, ""; .quad rows; .popsection"#));
}

#[test]
fn only_a_relocation_leads_out_of_a_unit() {
    for instruction in
        ["jmp two", "je two", "call two", "lea two(%rip), %rax", "movb $0, zero(%rip)"]
    {
        needs_one_piece(&format!("zero: ret; one: bad: {instruction}; ret; two:"), "no relocation");
    }
    needs_one_piece("bad: jmp one; one: ret; two:", "no relocation");
    accept(&parted("far 0xe9, one; one: je 1f; lea one(%rip), %rax; 1: far 0xe9, two; two:"));
}

#[test]
fn no_path_runs_into_the_next_unit() {
    for last in
        ["nop", "call g", "je one", "1: ud2; bug_entry 1b", "1: jmp one; jump_entry 1b, one"]
    {
        needs_one_piece(&format!("ret; one: push %rax; bad: {last}; two:"), "runs off");
    }
    needs_one_piece("call g; bad: nop; one: ret; two:", "runs off");
    needs_one_piece(r#"ret; one: alt "bad: ret", ""; two:"#, "runs off");
    accept(&parted("call g; nop; nop; int3; .nops 9; one: ret; nop; two:"));
}

#[test]
fn a_patch_stays_within_a_unit() {
    let replacement =
        r#".pushsection .altinstr_replacement, "ax"; new: ret; ret; end: int3; .popsection"#;
    let site = "ret; one: int3; two: int3";
    needs_one_piece(&format!("{replacement}; {site}; alt_entry one, new, 2, 2"), "site spans");
    let alternative = format!("{replacement}; 1: nop; nop; alt_entry 1b, new, 2, 2");
    accept(&format!("{alternative}; unit_row new, 3"));
    bad_unit(&format!("{alternative}; unit_row new, 1"), "replacement reaches");
    bad_unit(&format!("{alternative}; unit new, end"), "replacement reaches");
    let entered = |code: &str| format!("ret; one: {code}; ret; two: unit one, two, 0");
    accept(&entered("endbr64; alt nop, nop"));
    bad_unit(&entered(r#"alt "endbr64; nop", "mov $1, %eax""#), "halfway");
    let label = |nop: &str| format!("ret; one: bad: {nop}; jump_entry one, two; ret; two:");
    needs_one_piece(&label("xchg %ax, %ax"), "short jump label");
    accept(&parted(&label("nop5")));
}

#[test]
fn a_relocation_leads_into_the_unit_that_the_loader_follows() {
    let code = "ret; .globl one; one: ret; ret; two:";
    for (strays, stays) in [
        ("bad: call one+2", "call one+1"),
        ("bad: mov $one+2, %rax", "mov $two, %rax"),
        ("pointer .rodata, one+2", "pointer .rodata, two"),
        ("pointer .rodata, one-1", "pointer .rodata, one+1"),
    ] {
        needs_one_piece(&format!("{strays}; {code}"), "that the loader follows");
        accept(&parted(&format!("{stays}; {code}")));
    }
    // With an immediate behind the field, the addend is 5 short of the target and not 4.
    let store = |to: &str| {
        format!(
            r#".pushsection .text.other, "ax"; bad: movb $0, {to}(%rip); ret; .popsection; {code}"#
        )
    };
    needs_one_piece(&store("two"), "that the loader follows");
    accept(&parted(&store("one")));
}

#[test]
fn a_section_keeps_its_end() {
    let ending_at = |end: &str| {
        assemble(&format!(
            ".text; one: ret; two: ret; end: unit one, two; pointer .orc_unwind_ip, {end}"
        ))
    };
    assert_eq!(rules(&ending_at("end")), []);
    assert_eq!(rules(&ending_at("end+1")), [Rule::BadUnit]);
}

#[test]
fn init_code_stays_in_one_piece() {
    let placed_in = |section: &str| {
        assemble(&format!(r#".section {section}, "ax"; one: jmp two; two: ret; unit one, two"#))
    };
    assert!(verify(&placed_in(".init.text")).unwrap().passed());
    assert_eq!(rules(&placed_in(".exit.text")), [Rule::BadUnit]);
}
