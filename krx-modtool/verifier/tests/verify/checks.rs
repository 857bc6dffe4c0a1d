// SPDX-License-Identifier: GPL-2.0-only
//! What counts as a check, and how far it reaches.

use krx_verifier::Rule::{BadRelocation, FixedReadOfCode};

use crate::support::{accept, needs, refuse, unchecked};

#[test]
fn a_check_proves_its_register_only() {
    for reg in "rax rcx rdx rbx rbp rsi rdi r8 r9 r10 r11 r12 r13 r14 r15".split(' ') {
        needs(&format!("check %{reg}"), &format!("mov 0x154(%{reg}), %eax"));
    }
    unchecked("check %rsi; bad: mov (%rdi), %eax");
    unchecked("check %r8; bad: mov (%rax), %eax");
    unchecked("bad: mov (%rdi), %eax; check %rdi");
}

#[test]
fn only_the_edge_below_the_limit_gains() {
    accept("cmp $_krx_edata, %rdi; jb 1f; ret; 1: mov (%rdi), %eax");
    unchecked("cmp $_krx_edata, %rdi; jb trap; bad: mov (%rdi), %eax");
    unchecked("cmp $_krx_edata, %rdi; jae bad; ret; bad: mov (%rdi), %eax");
    unchecked("cmp $_krx_edata, %rdi; jae bad; bad: mov (%rdi), %eax");
    unchecked("cmp $_krx_edata, %rdi; jae 1f; bad: 2: mov (%rdi), %eax; ret; 1: jmp 2b");
}

#[test]
fn other_conditions_prove_nothing() {
    for branch in "jge jg jl jle ja jbe je jne js jns jo jno jp jnp".split(' ') {
        unchecked(&format!("cmp $_krx_edata, %rdi; {branch} trap; bad: mov (%rdi), %eax"));
        unchecked(&format!("cmp $_krx_edata, %rdi; {branch} bad; ret; bad: mov (%rdi), %eax"));
    }
}

#[test]
fn the_compare_must_be_with_the_limit_itself() {
    for compare in [
        "cmp $_krx_edata+1, %rdi",
        "cmp $_krx_edata-1, %rdi",
        "cmp $_krx_edata2, %rdi",
        "cmp $_krx_percpu_limit, %rdi",
        "cmp $-1, %rdi",
        "cmp $_krx_edata, %edi",
        "cmp _krx_edata(%rsp), %rdi",
        "test $_krx_edata, %rdi",
        "sub $_krx_edata, %rdi",
        "cmpq $_krx_edata, (%rsp)",
        ".byte 0x48, 0x81, 0xff; .reloc ., R_X86_64_PC32, _krx_edata; .long 0",
        ".byte 0x48, 0x81, 0xff; .reloc ., R_X86_64_32, _krx_edata; .long 0",
    ] {
        let report = crate::support::report(&format!("{compare}; jae trap; mov (%rdi), %eax"));
        assert_eq!(report.statistics.checks, 0, "{compare}");
        assert_eq!(report.findings.last().unwrap().rule.name(), "unchecked-read", "{compare}");
    }
    refuse(
        BadRelocation,
        "bad: .byte 0x48, 0x83, 0xff; .reloc ., R_X86_64_32S, _krx_edata; .byte 0; nop; nop; nop",
    );
}

#[test]
fn the_flags_and_the_register_must_last_until_the_branch() {
    let between =
        |what: &str| format!("cmp $_krx_edata, %rdi; {what}; jae trap; bad: mov (%rdi), %eax");
    for harmless in ["nop", "mov %rsi, %rax", "lea 8(%rsi), %rcx", "pushf", "pop %rax", "jne trap"]
    {
        accept(&between(harmless));
    }
    for clobber in [
        "stc",
        "cmc",
        "sahf",
        "popf",
        "test %eax, %eax",
        "add $1, %eax",
        "xor %eax, %eax",
        "bt $1, %eax",
        "shl $1, %eax",
        "neg %eax",
        "adcx %eax, %ecx",
        "ucomisd %xmm0, %xmm1",
        "fcomi",
        "rdrand %eax",
        "addl $0, (%rsp)",
        "call g",
        "int $2",
        "vmcall",
        "mov %rsi, %rdi",
        "mov $1, %dil",
        "pop %rdi",
        "xchg %rsi, %rdi",
        "cmovb %rsi, %rdi",
        "lea 0x400000(%rdi), %rdi",
        "cmp $_krx_edata, %rsi",
    ] {
        unchecked(&between(clobber));
    }
    unchecked("je 1f; cmp $_krx_edata, %rdi; 1: jae trap; bad: mov (%rdi), %eax");
    unchecked(
        "cmp $_krx_edata, %rsi; je 1f; cmp $_krx_edata, %rdi; 1: jae trap; bad: mov (%rdi), %eax",
    );
}

#[test]
fn flags_and_a_scratch_register_may_be_saved_around_a_check() {
    accept(
        "pushf; push %rax; lea 8(%rdi,%rsi,4), %rax; check %rax; pop %rax; popf; mov 8(%rdi,%rsi,4), %ecx",
    );
    accept("push %rax; lea 16(%rsp,%rsi), %rax; check %rax; pop %rax; mov 8(%rsp,%rsi), %ecx");
    accept(
        "push %rax; lea (%rdi,%rsi), %rax; cmp $_krx_edata, %rax; pop %rax; jae trap; mov (%rdi,%rsi), %cl",
    );
    unchecked("check %rdi; push %rdi; pop %rdi; bad: mov (%rdi), %eax");
}

#[test]
fn a_read_ends_within_one_mebibyte() {
    accept("check %rdi; mov 0xffff8(%rdi), %rax");
    unchecked("check %rdi; bad: mov 0xffff9(%rdi), %rax");
    accept("check %rdi; mov -0x100000(%rdi), %rax");
    unchecked("check %rdi; bad: mov -0x100001(%rdi), %al");
    accept("check %rdi; vmovdqu64 0xfffc0(%rdi), %zmm0");
    unchecked("check %rdi; bad: vmovdqu64 0xfffc1(%rdi), %zmm0");
    accept("check %rdi; xrstor (%rdi); fxrstor 0xffe00(%rdi)");
    unchecked("check %rdi; bad: xrstor 0xff000(%rdi)");
    unchecked("check %rdi; bad: fxrstor 0xffe01(%rdi)");
}

#[test]
fn an_index_a_symbol_or_a_large_displacement_needs_the_whole_address() {
    for address in [
        "(%rdi,%rsi,8)",
        "table(,%rsi,8)",
        "table(%rdi)",
        "import(%rdi)",
        "0x7fffff00(%rdi)",
        "-0x400000(%rdi)",
        "(,%rsi,2)",
    ] {
        unchecked(&format!("check %rdi; check %rsi; bad: mov {address}, %edx"));
        accept(&format!("lea {address}, %rax; check %rax; mov %r8, %rax; mov {address}, %edx; mov 8+{address}, %ecx").replace("+(", "("));
    }
    let checked = "lea table(%rdi,%rsi,4), %rax; check %rax";
    for other in [
        "table(%rdi,%rsi,8)",
        "table(%rsi,%rdi,4)",
        "import(%rdi,%rsi,4)",
        "(%rdi,%rsi,4)",
        "table(%rdi)",
        "%gs:table(%rdi,%rsi,4)",
    ] {
        unchecked(&format!("{checked}; bad: mov {other}, %edx"));
    }
    unchecked(&format!("{checked}; mov %r8, %rsi; bad: mov table(%rdi,%rsi,4), %edx"));
    unchecked("lea (%rdi,%rsi), %eax; check %rax; bad: mov (%rdi,%rsi), %edx");
    unchecked("lea (%edi,%esi), %rax; check %rax; bad: mov (%rdi,%rsi), %edx");
    unchecked("lea (%rdi,%rsi), %rdi; check %rdi; bad: mov (%rdi,%rsi), %edx");
}

#[test]
fn per_cpu_reads_have_their_own_limit() {
    needs("check_percpu %rbx", "mov %gs:8(%rbx), %rax");
    needs("lea counter(,%rbx,8), %rax; check_percpu %rax", "incq %gs:counter(,%rbx,8)");
    accept("mov %gs:0x28, %rax; mov %gs:counter(%rip), %rax; mov %gs:counter, %rax");
    accept("movzbl %dil, %eax; mov %gs:counter(,%rax,8), %rax");
    unchecked("check %rbx; bad: mov %gs:(%rbx), %rax");
    unchecked("check %rbx; mov (%rbx), %rax; bad: mov %gs:(%rbx), %rax");
    unchecked("check_percpu %rbx; mov %gs:(%rbx), %rax; bad: mov (%rbx), %rax");
    unchecked("mov %edi, %ebx; bad: mov %gs:(%rbx), %rax");
    accept("mov %edi, %ebx; check_percpu %rbx; mov %gs:(%rbx), %rax");
    for compare in [
        "cmp %rbx, _krx_percpu_limit(%rip)",
        "cmp _krx_percpu_limit(%rip), %ebx",
        "cmp _krx_percpu_limit+8(%rip), %rbx",
        "cmp %gs:_krx_percpu_limit(%rip), %rbx",
    ] {
        unchecked(&format!("{compare}; jae trap; bad: mov %gs:(%rbx), %rax"));
    }
    refuse(FixedReadOfCode, "bad: movabs %gs:0x7fffffff00000000, %rax");
}

#[test]
fn prefixes_change_the_address() {
    unchecked("check %rdi; bad: mov %fs:(%rdi), %eax");
    unchecked("bad: mov %fs:0x28, %rax");
    unchecked("check %rdi; bad: .byte 0x65, 0x3e; mov (%rdi), %eax");
    unchecked("check %rsi; bad: lods %fs:(%rsi), %al");
    unchecked("check_percpu %rdi; bad: mov %gs:(%edi), %eax");
    accept("check %rdi; mov %cs:(%rdi), %eax");
    // A 32-bit address is below 4 GiB, and says nothing of the upper half of its register.
    accept("mov 8(%edi,%esi,4), %eax; lods (%esi), %al");
    unchecked("mov (%edi), %eax; bad: mov (%rdi), %eax");
}

#[test]
fn fixed_addresses_must_be_data() {
    accept(
        "mov table(%rip), %rax; mov table+4088, %rax; mov import+8(%rip), %rax; mov 0x1000, %eax",
    );
    accept("movabs 0xffff888000000000, %rax; mov table+4096+0xffff8(%rip), %rax");
    accept("mov big+0x300000(%rip), %eax; .lcomm big, 0x400000");
    for address in [
        "f(%rip)",
        "f",
        "trap(%rip)",
        "0(%rip)",
        "0xffffffff81000000",
        "_krx_edata(%rip)",
        "table+0x200000(%rip)",
        "table-0x100001(%rip)",
        "import+0x100000(%rip)",
    ] {
        refuse(FixedReadOfCode, &format!("bad: mov {address}, %eax"));
    }
    refuse(FixedReadOfCode, "call g; bad: mov g(%rip), %eax");
    refuse(FixedReadOfCode, ".set where, 0xffffffff81000000; bad: movabs where, %rax");
    refuse(
        FixedReadOfCode,
        "bad: mov note(%rip), %eax; .pushsection .note, \"\"; note: .long 0; .popsection",
    );
    accept(
        "mov $import+0x200000, %rax; check %rax; xor %eax, %eax; mov import+0x200000(%rip), %eax",
    );
}
