// SPDX-License-Identifier: GPL-2.0-only
//! Which instructions are allowed, and what each of them reads.

use krx_verifier::Rule::{UncheckedRead, UnknownInstruction};

use crate::linked::expect;
use crate::support::{accept, needs, refuse, unchecked};

#[test]
fn explicit_reads_need_a_check() {
    for read in [
        "movzbl (%rdi), %eax",
        "movslq (%rdi), %rax",
        "cmp %eax, (%rdi)",
        "testb $1, (%rdi)",
        "add (%rdi), %eax",
        "addl $1, (%rdi)",
        "incq (%rdi)",
        "shlq $1, (%rdi)",
        "notl (%rdi)",
        "xchg %eax, (%rdi)",
        "lock cmpxchg %ecx, (%rdi)",
        "cmpxchg16b (%rdi)",
        "cmovne (%rdi), %eax",
        "imul $3, (%rdi), %eax",
        "divq (%rdi)",
        "call *(%rdi)",
        "jmp *8(%rdi)",
        "btl $3, (%rdi)",
        "crc32q (%rdi), %rax",
        "movbe (%rdi), %eax",
        "movdqa (%rdi), %xmm0",
        "aesenc (%rdi), %xmm0",
        "vpxord (%rdi){1to16}, %zmm0, %zmm0",
        "kmovw (%rdi), %k1",
        "fldl (%rdi)",
        "fldcw (%rdi)",
        "fisubl (%rdi)",
        "ldmxcsr (%rdi)",
        "xrstors (%rdi)",
        "xsave (%rdi)",
        "lgdt (%rdi)",
        "verw (%rdi)",
        "mov (%rdi), %ds",
        "invpcid (%rdi), %rax",
        "vmptrld (%rdi)",
        "movdir64b (%rdi), %rax",
        "enqcmds (%rdi), %rax",
    ] {
        needs("check %rdi", read);
    }
    unchecked("check %rax; bad: movdir64b (%rdi), %rax");
}

#[test]
fn the_instructions_of_an_snp_host_read_one_entry_and_return_a_status() {
    needs("check %rcx", "rmpupdate");
    accept("psmash");
    for instruction in ["rmpupdate", "psmash"] {
        unchecked(&format!("check %rcx; check %rax; {instruction}; bad: mov (%rax), %eax"));
    }
}

#[test]
fn string_instructions_are_proven_by_their_first_address() {
    for read in ["movsb", "rep movsq", "lodsw", "rep outsb", "movsl"] {
        needs("check %rsi", read);
    }
    needs("check %rdi", "repne scasb");
    for compare in ["cmpsb", "repe cmpsq", "cmpsl"] {
        needs("check %rsi; check %rdi", compare);
        unchecked(&format!("check %rsi; bad: {compare}"));
        unchecked(&format!("check %rdi; bad: {compare}"));
    }
    unchecked("xor %ecx, %ecx; bad: rep movsb");
}

#[test]
fn a_bit_offset_in_a_register_must_be_a_number() {
    for test in ["bt", "lock bts", "btr", "btc"] {
        unchecked(&format!("check %rdi; bad: {test} %rsi, (%rdi)"));
        unchecked(&format!("check %rdi; mov %esi, %esi; bad: {test} %esi, (%rdi)"));
        unchecked(&format!("and $63, %esi; bad: {test} %rsi, (%rdi)"));
        accept(&format!("check %rdi; and $63, %esi; {test} %rsi, (%rdi)"));
    }
    unchecked("bad: bt %rsi, table(%rip)");
    unchecked("check %rdi; and $0x800000, %esi; bad: bt %rsi, (%rdi)");
    unchecked("check %rdi; movzwl %si, %esi; bad: bt %si, (%rdi)");
    accept("bt %rsi, %rdi");
}

#[test]
fn stores_and_hints_are_not_reads() {
    accept(
        "mov %rax, (%rdi); movb $0, (%rdi,%rsi); sete (%rdi); movups %xmm0, (%rdi); movnti %rax, (%rdi); fstpt (%rdi)
         rep stosb; rep insb; sidt (%rdi); mov %rax, %fs:(%rdi); lea (%rdi), %rax; nopw %cs:(%rax,%rax)
         prefetcht0 (%rdi); prefetchw (%rdi); clflush (%rdi); clflushopt (%rdi); clwb (%rdi); invlpg (%rdi); monitor",
    );
}

#[test]
fn a_store_to_a_shadow_stack_neither_needs_nor_gives_a_fact() {
    accept("wrussq %rax, (%rdi); wrussd %eax, (%rdi)");
    unchecked("wrussq %rax, (%rdi); bad: mov (%rdi), %rax");
}

#[test]
fn what_drivers_use_is_allowed() {
    accept(
        "endbr64; cli; sti; hlt; pause; lfence; mfence; sfence; serialize; stac; clac; cld; wbinvd; cpuid; rdtsc; rdtscp
         rdmsr; wrmsr; rdpmc; rdpid %rax; rdpkru; xgetbv; in (%dx), %al; out %eax, $0x80; mov %cr4, %rax; mov %rax, %db7
         mov %ds, %eax; rdgsbase %rax; mwait; vmread %rax, %rcx; vmresume; vmmcall; popcnt %rax, %rax; tzcnt %eax, %eax
         rorx $3, %rax, %rax; rdrand %rax; vzeroupper; sha256rnds2 %xmm1, %xmm2; vpclmulqdq $0, %ymm0, %ymm1, %ymm2
         vpternlogd $1, %zmm0, %zmm1, %zmm2; fninit; fwait; fucomip; fcmovb %st(1), %st; emms; fsin",
    );
}

#[test]
fn a_vector_of_addresses_is_never_proven() {
    unchecked("check %rdi; bad: vpgatherdd %xmm2, (%rdi,%xmm1,4), %xmm0");
    unchecked("check %rdi; bad: vpgatherqq (%rdi,%zmm1), %zmm0{%k1}");
    unchecked("bad: vpgatherqq (%edi,%zmm1), %zmm0{%k1}");
}

#[test]
fn the_unknown_is_refused() {
    for instruction in [
        "xlat",
        "syscall",
        "sysenter",
        "ljmp *(%rsp)",
        "lcall *(%rsp)",
        "lss (%rsp), %eax",
        "xbegin f",
        "encls",
        "rsm",
        // bndldx, which newer assemblers know only on request.
        ".byte 0x0f, 0x1a, 0x04, 0x24",
        "xcryptecb",
        "tileloadd (%rsp,%rax), %tmm0",
        "rstorssp (%rsp)",
        "ud0 %eax, %eax",
        ".byte 0x06",
        ".byte 0x0f, 0x04",
    ] {
        refuse(UnknownInstruction, &format!("bad: {instruction}"));
    }
}

/// As bytes, since newer assemblers know MPX only on request.
#[test]
fn only_the_kernel_may_set_bounds() {
    const BNDMK: &str = ".byte 0xf3, 0x0f, 0x1b, 0x04, 0x25; .long 0x81ffffff";
    const COPY: &str = ".byte 0x66, 0x0f, 0x1a, 0xc1";
    const LOAD: &str = ".byte 0x66, 0x0f, 0x1a, 0x07";
    const STORE: &str = ".byte 0x66, 0x0f, 0x1b, 0x07";
    for instruction in [BNDMK, COPY, LOAD, STORE] {
        refuse(UnknownInstruction, &format!("check %rdi; bad: {instruction}"));
        expect(&[], &format!("check %rdi; {instruction}"));
    }
    // bndcl, bndcu, bndcn, bndldx, bndstx, and the reserved nop that bndmk is with a register.
    for bytes in [
        "0xf3, 0x0f, 0x1a, 0xc7",
        "0xf2, 0x0f, 0x1a, 0xc7",
        "0xf2, 0x0f, 0x1b, 0xc7",
        "0x0f, 0x1a, 0x04, 0x24",
        "0x0f, 0x1b, 0x04, 0x24",
        "0xf3, 0x0f, 0x1b, 0xc0",
    ] {
        refuse(UnknownInstruction, &format!("bad: .byte {bytes}"));
        expect(&[UnknownInstruction], &format!(".byte {bytes}"));
    }
    expect(&[], &format!(r#"alt "nop", "{BNDMK}"; .byte 0xf3, 0x0f, 0x1b, 0x07; {STORE}"#));
    expect(&[UncheckedRead], LOAD);

    // An access that may have been a nop says nothing about its address.
    let far =
        |access| format!("check %rsi; lea 0xf0000(%rsi), %rdi; {access}; mov 0xf0000(%rdi), %eax");
    expect(&[], &far("mov (%rdi), %eax"));
    expect(&[UncheckedRead], &far(LOAD));
    expect(&[UncheckedRead], &far(STORE));
}

#[test]
fn branches_on_which_processors_disagree_are_refused() {
    for bytes in [
        "0x66, 0xe9, 0, 0, 0, 0",
        "0x66, 0xeb, 0",
        "0x66, 0x2e, 0x73, 0",
        "0x66, 0xc3",
        "0x66, 0xff, 0xd0",
    ] {
        refuse(UnknownInstruction, &format!("bad: .byte {bytes}"));
    }
}
