// SPDX-License-Identifier: GPL-2.0-only
//! `.krx.checks`: the code must do the same once the kernel has rewritten each listed check.

use krx_verifier::Rule::{BadCheckSite, BadControlFlow, UncheckedRead};
use krx_verifier::verify;

use crate::linked::{LAYOUT, expect};
use crate::support::{accept, assemble, binutils, elsewhere, finds, function, refuse, rules};

const CHECK: &str = "one: cmp $_krx_edata, %rdi; two: jae trap";
/// The same, with no symbol at the branch.
const QUIET: &str = "one: cmp $_krx_edata, %rdi; .Ltwo: jae trap";

#[track_caller]
fn bad_site(body: &str, detail: &str) {
    finds(BadCheckSite, body, detail);
}

/// The code passes as long as it does not list the check at `one`.
#[track_caller]
fn bad_if_listed(body: &str, detail: &str) {
    accept(body);
    bad_site(&format!("{body}\ncheck_row one"), detail);
}

/// The instruction at `bad` may read the flags of a check in front of the code.
#[track_caller]
fn reads_flags(body: &str) {
    accept(&format!("check %rdi; {body}"));
    refuse(BadCheckSite, &format!("listed check %rdi; {body}"));
}

#[track_caller]
fn ends_flags(body: &str) {
    accept(&format!("listed check %rdi; {body}"));
}

#[test]
fn a_row_is_optional_and_makes_no_entry_point() {
    accept("check %rdi; listed check %rsi; check %rdx; mov (%rdi), %eax; mov (%rsi), %eax");
    accept(r#".pushsection .krx.checks, "a"; .popsection"#);
    refuse(UncheckedRead, "listed check %rsi; bad: mov (%rdi), %eax");
}

#[test]
fn malformed_tables_are_refused() {
    let with = |rest: &str| format!("{QUIET}; check_row one; {rest}");
    let row =
        |kind| format!(".pushsection .krx.checks; .reloc ., {kind}, one; .long 0; .popsection");
    accept(&with(""));
    for (rest, detail) in [
        ("check_row one", "two rows"),
        ("check_row one+1", "no instruction"),
        ("check_row table", "no instruction"),
        ("check_row imported", "no instruction"),
        (".pushsection .krx.checks; .byte 0; .popsection", "within a row"),
        (".pushsection .krx.checks; .long 0; .popsection", "for each row"),
        (".pushsection .krx.checks; .reloc .-4, R_X86_64_NONE; .popsection", "for each row"),
        (&row("R_X86_64_32S"), "at its start"),
        (&row("R_X86_64_NONE"), "at its start"),
        (r#".pushsection .krx.checks, "a", @progbits, unique, 1; .popsection"#, "two tables"),
        ("pointer .rodata, .krx.checks", "only the loader"),
        ("mov .krx.checks(%rip), %eax", "only the loader"),
    ] {
        bad_site(&with(rest), detail);
    }
    for (flags, is_sound) in [("a", true), ("", false), ("aw", false), ("ax", false)] {
        let source = format!(
            r#"{QUIET}; trap: ud1 %eax, %eax; .section .krx.checks, "{flags}"; .long one - ."#
        );
        assert_eq!(rules(&assemble(&source)).contains(&BadCheckSite), !is_sound, "{flags}");
    }
}

#[test]
fn every_encoding_that_the_kernel_knows_passes() {
    for register in "ax cx dx bx sp bp si di 8 9 10 11 12 13 14 15".split(' ') {
        accept(&format!("listed check %r{register}; listed check_percpu %r{register}"));
    }
    accept("listed .byte 0x48, 0x81, 0xf8; .reloc ., R_X86_64_32S, _krx_edata; .long 0; jae trap");
    accept("listed check %rdi; .fill 200, 1, 0x90");
    accept("listed cmp $_krx_edata, %rdi; .byte 0x0f; far 0x83, trap");
}

#[test]
fn any_other_compare_is_refused() {
    let with_limit = |bytes| format!(".byte {bytes}; .reloc ., R_X86_64_32S, _krx_edata; .long 0");
    for compare in [
        "nop",
        "cmp %rsi, %rdi",
        "cmp $0x1000, %rdi",
        "cmp $_krx_edata+8, %rdi",
        "cmp $_krx_edata, %edi",
        "cmp $imported, %rdi",
        "cmpq $_krx_edata, (%rsp)",
        "sub $_krx_edata, %rdi",
        "cmp imported(%rip), %rdi",
        "cmp _krx_percpu_limit+8(%rip), %rdi",
        "cmp _krx_percpu_limit(%rip), %edi",
        "cmp %rdi, _krx_percpu_limit(%rip)",
        "cmp _krx_percpu_limit, %rdi",
        "ds cmp _krx_percpu_limit(%rip), %rdi",
        "ds cmp $_krx_edata, %rdi",
        &with_limit("0x4a, 0x81, 0xff"),
        &with_limit("0x49, 0x3d"),
    ] {
        bad_if_listed(&format!("one: {compare}; jae trap"), "no compare with a limit");
    }
}

#[test]
fn a_plain_jae_to_a_trap_must_follow() {
    let with = |rest| format!("one: cmp $_krx_edata, %rdi; {rest}");
    for rest in ["", "nop; jae trap", "ja trap", "jb trap", ".byte 0x3e; jae trap", "jmp trap"] {
        bad_if_listed(&with(rest), "no plain jae");
    }
    for rest in [
        "jae 1f; 1:",
        "jae imported",
        "jae 1f; ret; 1: ud2",
        "jae 1f; ret; 1: int3",
        "jae 1f; ret; 1: ud1 %esp, %ecx",
        "jae 1f; ret; 1: nop; ud1 %eax, %eax",
        "jae 1f; ret; 1: ud1 %eax, %eax; extable 1b, 2f; 2:",
        r#"jae 1f; ret; 1: alt "ud1 %eax, %eax", "nop""#,
    ] {
        bad_if_listed(&with(rest), "not branch to a trap");
    }
    let last = "one: cmp $_krx_edata, %rdi; check_row one";
    assert!(rules(&assemble(last)).contains(&BadCheckSite));
}

#[test]
fn control_may_enter_only_at_the_compare() {
    for way_in in [
        "jne TO",
        "call TO",
        "lea TO(%rip), %rax",
        "pointer .rodata, TO",
        "1: rdmsr; extable 1b, TO",
        "1: nop5; jump_entry 1b, TO",
        r#"alt "nop", "jmp TO""#,
    ] {
        let to = |label| format!("{}; {QUIET}", way_in.replace("TO", label));
        accept(&format!("{}; check_row one", to("one")));
        bad_if_listed(&to(".Ltwo"), "may enter");
    }
    accept(&format!("{QUIET}; .globl one; check_row one"));
    bad_if_listed(&format!("{CHECK}; .globl two"), "may enter");
    bad_if_listed(CHECK, "a symbol lies inside");
}

#[test]
fn nothing_else_may_patch_the_check() {
    let long = "one: cmp $_krx_edata, %rdi; .Ltwo: {disp32} jae trap; .Lend:";
    let replaced = |site, length| format!("alt_entry {site}, f, {length}, 0");
    accept(&format!("{long}; {}; nop; check_row one", replaced(".Lend", 1)));
    for table in [
        "extable one, .Lend",
        "extable .Ltwo, .Lend",
        "static_call_site .Ltwo",
        &replaced("one", 7),
        &replaced("one", 13),
        &replaced(".Ltwo", 6),
        &replaced("one-1", 15),
        "site runtime_ptr_x, one+3",
        "site runtime_ptr_x, .Ltwo+2",
    ] {
        accept(&format!("nop; {long}; nop; {table}"));
        refuse(BadCheckSite, &format!("nop; bad: {long}; nop; {table}; check_row one"));
    }
    bad_if_listed(&format!(r#"alt "nop", "{QUIET}""#), "another table");
    // These tables name instructions of other kinds.
    for table in ["jump_entry .Ltwo, trap", "bug_entry one", "site .return_sites, .Ltwo"] {
        refuse(BadControlFlow, &format!("{long}; {table}; check_row one"));
    }
    let parted = "ret; one: cmp $_krx_edata, %rdi; .Ltwo: jae trap; check_row one";
    accept(&format!("{parted}; unit f, one"));
    bad_site(&format!("{parted}; unit f, .Ltwo"), "two units");
}

#[test]
fn a_reader_of_the_flags_is_refused_unless_they_are_set_again() {
    for reader in [
        "jb f",
        "jne f",
        "js imported",
        "seto %al",
        "setp %al",
        "cmovg %eax, %ecx",
        "adc $0, %eax",
        "sbb %eax, %eax",
        "adox %eax, %ecx",
        "rcl %eax",
        "cmc",
        "lahf",
        "loope .",
        "fcmovb %st(1), %st",
    ] {
        reads_flags(&format!("mov (%rdi), %eax; lea 1(%rax), %ecx; bad: {reader}"));
        for setter in ["test %eax, %eax", "neg %eax", "push $0; popf", "call imported"] {
            ends_flags(&format!("{setter}; {reader}"));
        }
    }
    ends_flags("pushf; pop %rax; cld; rep stosb; jrcxz .");
    ends_flags("listed check %rsi; check %rdx");
}

#[test]
fn each_flag_is_followed_by_itself() {
    for (partial, written, kept) in [
        ("inc %eax", "setz", "setc"),
        ("bt $1, %eax", "setc", "setz"),
        ("stc", "setc", "sets"),
        ("rol %eax", "seto", "setz"),
        ("sahf", "setbe", "setl"),
    ] {
        ends_flags(&format!("{partial}; {written} %al"));
        reads_flags(&format!("{partial}; bad: {kept} %al"));
    }
    ends_flags("inc %eax; stc; lahf");
    reads_flags("jrcxz 1f; inc %eax; jmp 2f; 1: stc; 2: bad: setz %al");
    reads_flags("jrcxz 1f; stc; jmp 2f; 1: inc %eax; 2: bad: setz %al");
}

#[test]
fn a_count_of_zero_keeps_the_flags() {
    for (certain, doubtful) in [
        ("shl $1, %eax", "shl %cl, %eax"),
        ("shr $3, %eax", "shr $32, %eax"),
        ("sar $3, %eax", "sar %cl, %eax"),
        ("ror $3, %eax", "ror %cl, %eax"),
        ("shld $3, %edx, %eax", "shld %cl, %edx, %eax"),
        ("scasb", "repne scasb"),
    ] {
        ends_flags(&format!("{certain}; setc %al"));
        reads_flags(&format!("{doubtful}; bad: setc %al"));
    }
}

#[test]
fn the_flags_are_followed_along_every_edge() {
    for path in [
        "jmp 2f",
        "jrcxz 2f",
        "1: nop5; jump_entry 1b, 2f",
        "1: {disp32} jmp 3f; jump_entry 1b, 3f; jmp 2f; 3:",
        "1: add (%rdi), %eax; extable 1b, 2f",
        "1: ud2; bug_entry 1b; jmp 2f",
        r#"alt "xor %eax, %eax", "jmp 2f""#,
        r#"alt "xor %eax, %eax", "nop"; jmp 2f"#,
        "1: loop 1b; jmp 2f",
        "pointer .rodata, 2f; jmp 2f",
        "pointer .rodata, 2f; jmp *%rax",
        "pointer .rodata, 2f; jmp __x86_indirect_thunk_rax",
    ] {
        reads_flags(&format!("{path}; ret; 2: bad: setc %al"));
        ends_flags(&format!("{path}; ret; 2: clc; setc %al"));
    }
    reads_flags(r#"alt "nop", "bad: setc %al""#);
    let cold = elsewhere("f.cold", "2: bad: setc %al; ret");
    reads_flags(&format!("{cold} jmp f.cold"));
    reads_flags(&format!("{cold} pointer .rodata, 2b; jmp *%rax"));
}

#[test]
fn the_flags_end_where_control_leaves_the_function() {
    let other = elsewhere("g", ".globl g; setc %al; 1: setz %al; pointer .rodata, 1b; ret");
    for exit in
        ["ret", "jmp __x86_return_thunk", "jmp imported", "jmp g", "jmp *%rax", "int3", "ud2"]
    {
        ends_flags(&format!("{other} {exit}; setc %al"));
    }
}

#[test]
fn the_proof_draws_no_fact_from_a_listed_compare_later_on() {
    reads_flags("bad: jae trap; mov (%rdi), %eax");
    // Facts pass into a function that is no entry point, and so do the flags.
    reads_flags(&format!("{} jmp g", elsewhere("g", "bad: jae trap; mov (%rdi), %eax; ret")));
}

#[test]
fn many_checks_that_share_a_long_path_are_followed_once() {
    // Searching from each check by itself would take 2^35 steps.
    let checks = ".rept 1 << 15; listed check %rdi; jmp 1f; .endr";
    refuse(BadCheckSite, &format!("{checks}; 1: .fill 1 << 20, 1, 0x90; bad: setc %al"));
}

#[test]
fn an_image_loads_the_table_and_is_read_by_value() {
    expect(&[], "check %rdi; listed check %rax; listed check_percpu %r9; mov (%rdi), %eax");
    // The rows are no pointers, though this one names a symbol.
    expect(&[], &format!("check %rsi; {QUIET}; check_row one; mov (%rsi), %eax"));
    for body in [
        "listed cmp $_krx_edata+8, %rdi; jae trap",
        "listed check %rdi; setc %al",
        "listed check %rdi; .pushsection .krx.checks; .long 0; .popsection",
        &format!("{QUIET}; check_row one; check_row one"),
        &format!("{QUIET}; check_row one; .pushsection .data; .quad .Ltwo; .popsection"),
    ] {
        expect(&[BadCheckSite], body);
    }
    let image = |body: &str| binutils("ld", &LAYOUT, &function(body));
    let unloaded = format!("{QUIET}; .pushsection .krx.checks; .long 0; .popsection");
    assert!(verify(&image(&unloaded)).unwrap().findings[0].detail.contains("not allocated"));
    let excuse = r#".ascii "krx-reviewed 1\nf bad-check-site=1: Why.""#;
    assert!(verify(&image(&format!(".pushsection .krx.reviewed; {excuse}; .popsection"))).is_err());
}
