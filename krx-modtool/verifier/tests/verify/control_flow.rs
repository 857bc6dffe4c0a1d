// SPDX-License-Identifier: GPL-2.0-only
//! Branches, entry points and code that nothing reaches.

use krx_verifier::Rule::BadControlFlow;

use crate::support::{accept, assemble, refuse, rules, unchecked};

#[test]
fn a_branch_must_lead_to_an_instruction() {
    // The immediate hides `mov (%rdi), %eax`.
    for branch in ["jmp", "je", "call"] {
        refuse(BadControlFlow, &format!("bad: {branch} 1f+1; 1: mov $0x9090078b, %eax"));
        for destination in ["table", "g+1", "f-0x1000", "trap+3", "0x1000"] {
            refuse(BadControlFlow, &format!("bad: {branch} {destination}"));
        }
    }
}

#[test]
fn an_entry_point_must_be_an_instruction() {
    let hidden = "1: mov $0x9090078b, %eax";
    refuse(BadControlFlow, &format!("bad: lea 1f+1(%rip), %rax; {hidden}"));
    refuse(BadControlFlow, &format!("bad: mov $1f+1, %rax; {hidden}"));
    refuse(BadControlFlow, &format!("pointer .rodata, 1f+1; {hidden}"));
    refuse(BadControlFlow, &format!("{hidden}; .globl inner; .set inner, 1b+1"));
    refuse(BadControlFlow, "mov $f+0x1000, %rax");
}

#[test]
fn an_entry_point_has_no_facts() {
    let entered = |how: &str| format!("{how}; check %rdi; bad: mov (%rdi), %eax");
    for entry in [
        ".globl bad",
        ".weak bad",
        "call bad",
        "lea bad(%rip), %rax",
        "lea bad(,%rcx), %rax",
        "mov $bad, %rax",
        "mov $bad, %eax",
        "movq $bad, (%rsi)",
        "push $bad",
        "pointer .rodata, bad",
        "pointer .anything, bad",
        "site runtime_ops, bad",
        "pointer runtime_ptr_ops, bad",
        "site __ksymtab, bad",
    ] {
        unchecked(&entered(entry));
    }
    for description in [
        "site .orc_unwind_ip, bad",
        "pointer __patchable_function_entries, bad",
        ".pushsection .debug_line; .quad bad; .popsection",
    ] {
        accept(&entered(description));
    }
}

#[test]
fn jump_tables_are_entries() {
    let switch = |case: &str| {
        format!(
            "check %rdi; and $1, %eax; jmp *cases(,%rax,8); 1: ret; 2: {case}; .pushsection .rodata; cases: .quad 1b, 2b; .popsection"
        )
    };
    accept(&switch("check %rdi; mov (%rdi), %eax"));
    unchecked(&switch("bad: mov (%rdi), %eax"));
    refuse(
        BadControlFlow,
        "1: nop; nop; nop; nop; nop; .pushsection .rodata; 2: .long 1b-2b, 1b-2b; .popsection",
    );
}

#[test]
fn facts_follow_jumps_into_cold_parts_and_back() {
    let cold = |part: &str| {
        format!(
            "check %rdi; je f.cold; 1: bad: mov (%rdi), %eax; .pushsection .text.unlikely; .type f.cold, @function; f.cold: {part}; jmp 1b; .popsection"
        )
    };
    accept(&cold("mov 8(%rdi), %ecx"));
    unchecked(&cold("call g"));
}

#[test]
fn traps_and_exits_end_a_path() {
    for end in [
        "int3",
        "ud2",
        "ud1 %eax, %eax",
        "ret",
        "rep ret",
        "jmp __x86_return_thunk",
        "cs jmp __x86_indirect_thunk_r11",
        "jmp *%rax",
    ] {
        accept(&format!("check %rdi; je 1f; call g; {end}; 1: mov (%rdi), %eax"));
    }
    unchecked("check %rdi; je bad; call panic; bad: mov (%rdi), %eax");
}

#[test]
fn a_warning_resumes() {
    let warning = |before: &str| {
        format!("check %rdi; je bad; {before}; 1: ud2; bug_entry 1b; bad: mov (%rdi), %eax")
    };
    accept(&warning("nop"));
    unchecked(&warning("pop %rdi"));
    unchecked(
        "check %rdi; je bad; pop %rdi; 1: ud2; bad: mov (%rdi), %eax; .pushsection __bug_table, \"aw\"; .long 1b-., 1; .popsection",
    );
}

#[test]
fn no_path_runs_off_the_end() {
    for last in ["nop", "call g", "je f"] {
        assert_eq!(rules(&assemble(&format!(".globl f; f: {last}"))), [BadControlFlow], "{last}");
        assert_eq!(rules(&assemble(&format!(".globl f; f: {last}; int3; nop"))), [], "{last}");
    }
}

#[test]
fn code_that_nothing_reaches_has_no_facts() {
    unchecked("check %rdi; ret; bad: mov (%rdi), %eax");
    unchecked("ret; int3; nop; 1: bad: mov (%rdi), %eax; jmp 1b");
    accept("ret; check %rdi; mov (%rdi), %eax");
    unchecked("check %rdi; jmp bad; inc %eax; bad: mov (%rdi), %eax");
    accept("ret; 1: mov (%rdi), %eax; ret; check %rdi; jmp 1b");
}

#[test]
fn padding_does_not_fall_into_live_code() {
    accept("check %rdi; jmp 1f; int3; .p2align 6; 1: mov (%rdi), %eax");
    accept(
        "check %rdi; jmp g; .type __pfx_g, @function; __pfx_g: .skip 16, 0x90; .type g, @function; g: mov (%rdi), %eax",
    );
    unchecked("pointer .rodata, 1f; check %rdi; jmp bad; 1: nop; bad: mov (%rdi), %eax");
}

#[test]
fn every_executable_section_is_verified() {
    for name in [
        ".init.text",
        ".exit.text",
        ".text.unlikely",
        ".altinstr_aux",
        ".altinstr_replacement",
        ".static_call.text",
        ".whatever",
    ] {
        unchecked(&format!(".pushsection {name}, \"ax\"; bad: mov (%rdi), %eax; ret; .popsection"));
    }
}
