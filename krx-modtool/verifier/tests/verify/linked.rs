// SPDX-License-Identifier: GPL-2.0-only
//! Linked images, whose addresses are final and whose relocations are gone.

use krx_verifier::Rule::{self, BadControlFlow, FixedReadOfCode, UncheckedRead};
use krx_verifier::{Error, verify};

use crate::support::{binutils, function, refuse, rules};

pub const LAYOUT: [&str; 8] = [
    "-ef",
    "--section-start=.krx.checks=0xffffffff81500000",
    "-Tdata=0xffffffff81000000",
    "-Tbss=0xffffffff81100000",
    "-Ttext=0xffffffff82200000",
    "--section-start=__ex_table=0xffffffff81200000",
    "--defsym=_krx_percpu_limit=0xffffffff81300000",
    "--defsym=_krx_edata=0xffffffff82000000",
];

#[track_caller]
pub fn expect(expected: &[Rule], body: &str) {
    assert_eq!(rules(&binutils("ld", &LAYOUT, &function(body))), expected, "{body}");
}

#[test]
fn checks_compare_with_the_limits_value() {
    expect(&[], "check %rdi; mov (%rdi), %eax; check_percpu %rsi; mov %gs:(%rsi), %eax");
    expect(&[UncheckedRead], "cmp $_krx_edata+8, %rdi; jae trap; mov (%rdi), %eax");
}

#[test]
fn fixed_addresses_are_judged_by_their_value() {
    expect(
        &[],
        "mov table(%rip), %eax; movzbl %al, %eax; mov table(,%rax,8), %eax; mov _krx_edata-8, %rax",
    );
    expect(&[FixedReadOfCode], "mov f(%rip), %eax");
    expect(&[UncheckedRead], "mov $f, %rax; mov (%rax), %eax");
}

#[test]
fn entry_points_are_found_without_relocations() {
    for entry in [
        "mov $1f, %rax",
        "add $1f, %rax",
        "push $1f",
        "lea 1f(%rip), %rax",
        ".pushsection .data; .quad 1f; .popsection",
    ] {
        expect(&[UncheckedRead], &format!("{entry}; check %rdi; 1: mov (%rdi), %eax"));
    }
    let local = "check %rdi; jmp g; .type g, @function; g: mov (%rdi), %eax";
    expect(&[], local);
    expect(&[UncheckedRead], &format!("{local}; .pushsection .data; .long 0, g - .; .popsection"));
    expect(&[UncheckedRead], &format!("{local}; .globl g"));
    expect(&[], "check %rdi; .type f.cold, @function; f.cold: mov (%rdi), %eax");
    expect(&[BadControlFlow], "call table");
}

#[test]
fn a_number_that_looks_like_code_is_no_entry_point() {
    expect(
        &[],
        "test $1f, %rax; add $1f+1, %rsi; lea 1f+1(%rsi), %rsi; check %rdi; 1: mov (%rdi), %eax",
    );
    expect(&[BadControlFlow], "mov $1f+1, %rsi; check %rdi; 1: mov (%rdi), %eax");
}

#[test]
fn a_pci_quirk_names_its_hook_and_no_other_entry_point() {
    let layout = [&LAYOUT[..], &["--section-start=.pci_fixup=0xffffffff81400000"]].concat();
    let with_quirk = |row| {
        let body = format!(
            "check %rdi; jmp g; .type g, @function; g: mov (%rdi), %eax; 1: mov 8(%rdi), %eax
             .pushsection .pci_fixup, \"a\"; {row}; .popsection"
        );
        rules(&binutils("ld", &layout, &function(&body)))
    };
    assert_eq!(with_quirk(".quad 1b"), []);
    assert!(with_quirk(".long 0, 0, 0, g - .").contains(&UncheckedRead));
}

#[test]
fn a_return_thunk_may_lie_inside_its_untraining_instruction() {
    for thunk in
        [".byte 0xf6; 1: ret; int3", ".byte 0x48, 0xb8; 1: lea 8(%rsp), %rsp; ret; int3; int3"]
    {
        expect(&[], &format!("check %rdi; {thunk}; mov (%rdi), %eax; call 1b"));
        expect(&[UncheckedRead], &format!("{thunk}; mov (%rdi), %eax; call 1b"));
        expect(&[UncheckedRead], &format!("check %rax; {thunk}; mov (%rax), %eax"));
        let stale_flags = format!("cmp $_krx_edata, %rdi; {thunk}; jae trap; mov (%rdi), %eax");
        expect(&[UncheckedRead], &stale_flags);
        refuse(BadControlFlow, &format!("{thunk}; bad: call 1b"));
    }
    expect(&[BadControlFlow], ".byte 0xf6; 1: ret; nop; call 1b");
}

#[test]
fn tables_are_read_by_value_and_between_their_symbols() {
    expect(&[UncheckedRead], "1: rdmsr; extable 1b, 2f; check %rdi; 2: mov (%rdi), %eax");
    expect(
        &[UncheckedRead],
        "1: nop5; check %rdi; 2: mov (%rdi), %eax
         .pushsection .data; __start___jump_table: .long 1b-., 2b-., 0, 0; __stop___jump_table: .popsection",
    );
}

#[test]
fn a_constant_that_is_set_at_boot_bounds_nothing() {
    let shift = "shr $60, %rax; 1: mov table(,%rax,8), %eax";
    expect(&[], shift);
    expect(&[UncheckedRead], &format!("{shift}; site runtime_shift_x, 1b-1"));
}

#[test]
fn an_image_without_the_limit_is_not_verified() {
    assert_eq!(verify(&binutils("ld", &LAYOUT[..7], &function("nop"))), Err(Error::NoLimit));
}
