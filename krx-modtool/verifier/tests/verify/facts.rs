// SPDX-License-Identifier: GPL-2.0-only
//! How facts pass from instruction to instruction, and what ends them.

use crate::support::{accept, unchecked};

#[test]
fn every_write_ends_a_fact() {
    for write in [
        "mov (%rax), %rax",
        "mov %rsi, %rax",
        "mov $1, %al",
        "mov $1, %ah",
        "mov $1, %ax",
        "sete %al",
        "not %rax",
        "neg %rax",
        "or $1, %rax",
        "xor %rsi, %rax",
        "xor %al, %al",
        "xor %ax, %ax",
        "add %rsi, %rax",
        "sub %rsi, %rax",
        "add (%rsp), %rax",
        "add $8, %al",
        "shl $1, %rax",
        "sar $1, %rax",
        "rol $1, %rax",
        "bswap %rax",
        "cltq",
        "xchg %rsi, %rax",
        "xadd %rax, %rsi",
        "cmpxchg %rsi, %rdx",
        "mul %rsi",
        "imul $3, %rax",
        "lahf",
        "movq %xmm0, %rax",
        "mov %cr3, %rax",
        "rdrand %rax",
        "fnstsw %ax",
        "in $1, %al",
        "bsf %esi, %eax",
        "lsl %esi, %eax",
        "cmove %rsi, %rax",
        "cmove %si, %ax",
        "cmove (%rsp), %rax",
        "lea (%rsi), %ax",
        "and $-4, %ax",
        "and %rsi, %rax",
        "bts $31, %rax",
        "pop %rax",
        "movzbw %sil, %ax",
        "mulx %rsi, %rax, %rcx",
        "cpuid",
        "rdtsc",
    ] {
        unchecked(&format!("check %rax; {write}; bad: mov (%rax), %ecx"));
    }
    unchecked("check %rcx; loop 1f; 1: bad: mov (%rcx), %eax");
    unchecked("check %rsi; check %rdi; rep movsb; bad: mov (%rsi), %eax");
    unchecked("check %rdi; rep stosq; bad: mov (%rdi), %eax");
    unchecked("check %rdx; cqo; bad: mov (%rdx), %eax");
}

#[test]
fn other_code_ends_all_facts() {
    for other in [
        "call g",
        "call f",
        "call *%rax",
        "cs call __x86_indirect_thunk_r11",
        "vmcall",
        "int $2",
        "swapgs",
    ] {
        unchecked(&format!("check %rbx; {other}; bad: mov (%rbx), %eax"));
        unchecked(&format!("mov %rbx, %r12; {other}; check %r12; bad: mov (%rbx), %eax"));
        unchecked(&format!(
            "lea (%rbx,%r12), %rax; check %rax; {other}; bad: mov (%rbx,%r12), %eax"
        ));
    }
}

#[test]
fn copy() {
    accept(
        "check %rdi; mov %rdi, %rax; lea 8(%rax), %rcx; add $8, %rcx; sub $-128, %rcx; inc %rcx; dec %rcx; mov (%rcx), %eax",
    );
    accept("check %rdi; check %rsi; cmove %rsi, %rdi; mov (%rdi), %eax");
    accept("check %rdi; add $0x400000, %rdi; sub $0x400000, %rdi; check %rdi; mov (%rdi), %eax");
    accept("check %rdi; and $-64, %rdi; mov (%rdi), %eax");
    unchecked("check %rdi; and $-0x400000, %rdi; bad: mov (%rdi), %eax");
    unchecked("check %rsi; cmove %rsi, %rdi; bad: mov (%rdi), %eax");
    unchecked("check %rdi; add $0x80000, %rdi; add $0x80000, %rdi; bad: mov (%rdi), %al");
    unchecked("check %rdi; check %rsi; add %rsi, %rdi; bad: mov (%rdi), %al");
    unchecked("check %rdi; add $import, %rdi; bad: mov (%rdi), %al");
}

#[test]
fn origin() {
    accept("mov %rdi, %rax; check %rax; mov (%rdi), %ecx");
    accept("mov %rdi, %rax; check %rdi; mov (%rax), %ecx");
    accept("mov %rdi, %rax; lea 8(%rdi), %rcx; mov %rsi, %rdi; check %rax; mov (%rcx), %ecx");
    accept("lea (%rdi,%rsi,8), %rax; lea 8(%rdi,%rsi,8), %rcx; check %rax; mov (%rcx), %ecx");
    accept(
        "lea (%rdi,%rsi,8), %rax; lea 16(%rax), %rcx; pop %rax; check %rcx; mov (%rdi,%rsi,8), %ecx",
    );
    accept("lea (%rdi,%rsi), %rax; check %rax; mov %rdi, %rdx; pop %rdi; mov (%rsi,%rdx), %ecx");
    accept(
        "lea (%rdi,%rsi,8), %rax; check %rax; add $0x100000, %rsi; mov -0x800000(%rdi,%rsi,8), %ecx",
    );
    unchecked(
        "lea (%rdi,%rsi,8), %rax; check %rax; add $0x40000, %rsi; bad: mov (%rdi,%rsi,8), %ecx",
    );
    unchecked(
        "lea (%rdi,%rsi,8), %rax; add $0x400000, %rax; check %rax; bad: mov (%rdi,%rsi,8), %ecx",
    );
    unchecked("lea (%rdi,%rsi,8), %rax; pop %rsi; check %rax; bad: mov (%rdi,%rsi,8), %ecx");
    unchecked("mov %rdi, %rax; pop %rdi; check %rax; bad: mov (%rdi), %ecx");
    unchecked("mov %edi, %eax; check %rax; bad: mov (%rdi), %ecx");
    unchecked("mov %rdi, %rax; add $0x400000, %rdi; check %rax; bad: mov (%rdi), %ecx");
    unchecked("mov %rdi, %rax; cmove %rsi, %rax; check %rax; bad: mov (%rdi), %ecx");
}

#[test]
fn known_address() {
    for address in [
        "mov $table, %rax",
        "mov $table, %eax",
        "lea table+8(%rip), %rax",
        "movabs $import, %rax",
        "lea 16(%rsp), %rax",
        "xor %eax, %eax",
        "movabs $0xffffffff7fffffff, %rax",
    ] {
        accept(&format!("{address}; mov 8(%rax), %ecx"));
    }
    for address in [
        "mov $f, %rax",
        "lea f(%rip), %rax",
        "mov $0xffffffff80000000, %rax",
        "mov $table+0x400000, %rax",
        "mov $_krx_edata, %rax",
    ] {
        unchecked(&format!("{address}; bad: mov 8(%rax), %ecx"));
    }
}

#[test]
fn completed_access() {
    let walk =
        |access: &str| format!("check %rdi; 1: bad: {access}; add $8, %rdi; dec %ecx; jne 1b");
    for plain in [
        "mov (%rdi), %rax",
        "cmpb $0, 8(%rdi)",
        "lock xadd %eax, (%rdi)",
        "movups (%rdi), %xmm0",
        "fldt (%rdi)",
        "cmove (%rdi), %eax",
    ] {
        accept(&walk(plain));
    }
    for masked in [
        "vmovdqu32 (%rdi), %zmm0{%k1}",
        "vmaskmovps (%rdi), %ymm1, %ymm0",
        "vpmaskmovd (%rdi), %ymm1, %ymm0",
        "vaddps (%rdi), %zmm1, %zmm0{%k1}",
    ] {
        unchecked(&walk(masked));
    }
    let after = |access: &str| {
        format!("check %rdi; 1: {access}; add $8, %rdi; dec %ecx; jne 1b; bad: mov (%rdi), %al")
    };
    accept(&after("movq $0, (%rdi)"));
    accept(&after("movups %xmm0, (%rdi)"));
    for idle in [
        "nop",
        "nopl (%rdi)",
        "prefetcht0 (%rdi)",
        "clflush (%rdi)",
        "lea (%rdi), %rax",
        "invlpg (%rdi)",
        "vmovdqu32 %zmm0, (%rdi){%k1}",
        "vmaskmovps %ymm0, %ymm1, (%rdi)",
        "movq $0, %gs:(%rdi)",
    ] {
        unchecked(&after(idle));
    }
    accept("lea (%rdi,%rsi,4), %rax; check %rax; 1: add (%rdi,%rsi,4), %edx; dec %rsi; jns 1b");
    unchecked("check %rdi; 1: bad: mov (%rdi), %eax; add $0x400000, %rdi; jmp 1b");
    unchecked("check %rdi; 1: je 2f; bad: mov (%rdi), %eax; 2: add $8, %rdi; jmp 1b");
    unchecked("check_percpu %rdi; 1: bad: mov %gs:(%rdi), %eax; add $8, %rdi; jmp 1b");
    unchecked("movq $0, (%rdi); bad: mov (%rdi), %eax");
}

#[test]
fn bounded_index() {
    let indexed = |number: &str| {
        format!("check %rdi; {number}; bad: mov (%rdi,%rax,8), %rcx; mov table(,%rax,8), %rcx")
    };
    for number in [
        "movzbl %sil, %eax",
        "movzwl (%rsp), %eax",
        "movzbl %dh, %eax",
        "and $0x1ffff, %eax",
        "and $63, %rax",
        "shr $47, %rax",
        "shr $15, %eax",
        "mov %esi, %eax; shr $15, %rax",
        "mov $5, %eax",
        "xor %eax, %eax",
        "and $7, %esi; mov %esi, %eax",
        "and $7, %esi; movslq %esi, %rax",
        "and $7, %eax; cltq",
        "and $7, %eax; shl $14, %rax",
        "and $7, %eax; add %eax, %eax",
        "and $7, %esi; lea 3(%rsi,%rsi,4), %eax",
        "and $7, %eax; sub $-128, %eax",
        "and $7, %eax; and $9, %esi; cmove %esi, %eax",
        "and $7, %eax; movzwl %ax, %eax; shl $8, %eax",
    ] {
        accept(&indexed(number));
    }
    for unbounded in [
        "mov %esi, %eax",
        "movsbq %sil, %rax",
        "movsbl %sil, %eax",
        "and $7, %al",
        "and $7, %ax",
        "and $-8, %eax",
        "and $-8, %rax",
        "and $0x20000, %eax",
        "shr $46, %rax",
        "shr $32, %eax",
        "shr $64, %rax",
        "shr %cl, %rax",
        "sar $60, %rax",
        "mov $-1, %eax",
        "movzbl %sil, %eax; movsbq %al, %rax",
        "movzwl %si, %eax; cwtl",
        "and $7, %eax; dec %eax",
        "and $7, %eax; shl $61, %rax",
        "and $7, %eax; shl %cl, %rax",
        "and $7, %eax; cmove %esi, %eax",
        "and $7, %eax; add $import, %eax",
        "and $import, %eax",
        "and $7, %edx; movzbl %dh, %eax; shl $12, %eax",
        "xor %eax, %eax; mov %sil, %al; shl $20, %eax",
    ] {
        unchecked(&format!("check %rdi; {unbounded}; bad: mov (%rdi,%rax,8), %rcx"));
    }
    accept(
        "check %rdi; movzbl %sil, %eax; mov (%rax,%rdi), %cl; mov table(%rax), %cl; add %rdi, %rax; mov (%rax), %cl",
    );
    unchecked("check %rdi; movzbl %sil, %eax; bad: mov (%rax,%rdi,2), %cl");
    // The product wraps round to an address in code.
    unchecked("shr $3, %rax; bad: mov (,%rax,8), %cl");
    unchecked("shr $1, %rax; shr $1, %rsi; bad: mov (%rax,%rsi), %cl");
}

#[test]
fn joins_keep_what_every_path_has() {
    accept("je 1f; check %rdi; jmp 2f; 1: mov $table, %rdi; 2: mov (%rdi), %eax");
    accept("check %rdi; je 1f; xor %edi, %edi; 1: mov (%rdi), %eax");
    accept("mov %rdi, %rax; je 1f; inc %ecx; 1: check %rax; mov (%rdi), %eax");
    accept(
        "je 1f; lea (%rdi,%rsi), %rax; check %rax; mov %rdi, %rdx; jmp 2f; 1: lea (%rdx,%rsi), %rax; check %rax; 2: mov (%rdx,%rsi), %al",
    );
    unchecked("je 1f; check %rdi; 1: bad: mov (%rdi), %eax");
    unchecked("check %rdi; je 1f; add $0x100000, %rdi; 1: bad: mov (%rdi), %eax");
    unchecked("mov %rdi, %rax; je 1f; add $0x400000, %rdi; 1: check %rax; bad: mov (%rdi), %eax");
    unchecked(
        "lea (%rdi,%rsi), %rax; je 1f; lea (%rdi,%rdx), %rax; 1: check %rax; bad: mov (%rdi,%rsi), %al",
    );
    unchecked("je 1f; lea (%rdi,%rsi), %rax; check %rax; 1: bad: mov (%rdi,%rsi), %al");
    unchecked("check %rdi; 1: bad: mov (%rdi), %rdi; jmp 1b");
}

#[test]
fn loops_keep_bounds_that_settle() {
    accept("xor %eax, %eax; 1: mov table(,%rax,8), %rcx; inc %eax; and $0x1fff, %eax; jne 1b");
    accept(
        "xor %eax, %eax; 1: mov %rax, %rdx; shl $12, %rdx; mov table(%rdx), %cl; inc %eax; and $15, %eax; jne 1b",
    );
    accept(
        "check %rdi; 1: mov (%rdi), %al; 2: mov 0xfff0(%rdi), %al; add $0xfff0, %rdi; je 2b; sub $0xfff0, %rdi; jne 1b",
    );
    unchecked("xor %eax, %eax; 1: inc %eax; jne 1b; bad: mov table(,%rax,8), %rcx");
    unchecked("xor %eax, %eax; 1: dec %rax; jne 1b; bad: mov (%rax), %rcx");
}

#[test]
fn a_far_field_stays_proven_for_a_copy_that_moves_on() {
    let checked = "lea 0x180000(%rbp), %rax; check %rax";
    for start in [format!("mov %rbp, %rdx; {checked}"), format!("{checked}; mov %rbp, %rdx")] {
        let walk = "mov 0x180000(%rdx), %eax; add $4, %rdx; cmp %rdx, %rcx; jne 1b";
        accept(&format!("{start}; 1: {walk}"));
        let fork = |step| format!("{start}; test %esi, %esi; je 1f; add ${step}, %rdx; 1:");
        accept(&format!("{} mov 0x180000(%rdx), %eax", fork(8)));
        unchecked(&format!("{} bad: mov (%rdx), %eax", fork(8)));
        unchecked(&format!("{} bad: mov 0x180000(%rdx), %eax", fork(0x100000)));
        unchecked(&format!(
            "{start}; 1: add $4, %rdx; cmp %rdx, %rcx; jne 1b; bad: mov 0x180000(%rdx), %eax"
        ));
    }
}
