// SPDX-License-Identifier: GPL-2.0-only
//! The rules for `%rsp`.

use krx_verifier::Rule::{UnknownInstruction, UnprovenStackPointer};

use crate::support::{accept, needs, refuse, unchecked};

#[test]
fn constant_steps_keep_the_stack_proven() {
    accept(
        "push %rbx; sub $0x100000, %rsp; and $-64, %rsp; mov 8(%rsp), %rax; call g; lea 0x100000(%rsp), %rsp; pop %rbx",
    );
    accept("1: push %rax; jne 1b; pushq 8(%rsp); popq 8(%rsp); pushf; popf");
    unchecked("bad: mov 0x100000(%rsp), %rax");
    unchecked("bad: mov (%rsp,%rdi), %rax");
    needs("check %rdi", "pushq (%rdi)");
}

#[test]
fn any_other_write_needs_a_proof() {
    for write in [
        "mov %rdi, %rsp",
        "sub %rax, %rsp",
        "add $0x100001, %rsp",
        "mov (%rsp), %rsp",
        "pop %rsp",
        "xchg %rax, %rsp",
        "lea -16(%rbp), %rsp",
        "and $-0x400000, %rsp",
        "mov %ax, %sp",
        "cmove %rax, %rsp",
    ] {
        for user in [
            "pop %rax",
            "popf",
            "mov 8(%rsp), %rax",
            "ret",
            "call g",
            "jmp g",
            "jmp f",
            "jmp *%rax",
            "jmp __x86_return_thunk",
        ] {
            refuse(UnprovenStackPointer, &format!("{write}; bad: {user}"));
        }
        refuse(UnprovenStackPointer, &format!("{write}; bad: je g; check %rsp"));
        accept(&format!("{write}; push %rax; check %rsp; pop %rax"));
    }
    accept("check %rdi; mov %rdi, %rsp; pop %rax");
}

#[test]
fn falling_into_an_entry_point_hands_over_the_stack() {
    refuse(UnprovenStackPointer, "bad: mov %rdi, %rsp; .globl next; next: nop");
}

#[test]
fn the_frame_pointer_is_an_ordinary_register() {
    accept("push %rbp; mov %rsp, %rbp; sub $32, %rsp; mov -8(%rbp), %rax; leave");
    accept("push %rbp; mov %rsp, %rbp; call g; check %rbp; leave");
    refuse(UnprovenStackPointer, "push %rbp; mov %rsp, %rbp; call g; bad: leave");
    unchecked("mov %rsp, %rbp; call g; bad: mov -8(%rbp), %rax");
    unchecked("mov %rsp, %rbp; leave; bad: mov (%rbp), %rax");
}

#[test]
fn unmodelled_stack_instructions_are_refused() {
    for instruction in [
        "enter $16, $3",
        "iretq",
        "lretq",
        "ret $8",
        "popw %ax",
        "pushw %ax",
        "popfw",
        "leavew",
        "pop %gs",
        "sysretq",
    ] {
        refuse(UnknownInstruction, &format!("bad: {instruction}"));
    }
}
