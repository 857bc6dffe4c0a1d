// SPDX-License-Identifier: GPL-2.0-only
//! The tables through which the kernel changes code or control flow.

use krx_verifier::Rule::{BadControlFlow, BadRelocation, UnknownInstruction, UnprovenStackPointer};

use crate::support::{accept, refuse, report, unchecked};

#[test]
fn a_replacement_is_proven_with_the_facts_of_its_site() {
    accept(r#"check %rdi; alt nop, "mov (%rdi), %eax"; mov (%rdi), %ecx"#);
    unchecked(r#"check %rdi; alt nop, "bad: mov (%rsi), %eax""#);
    unchecked(r#"alt "bad: mov (%rsi), %eax", nop"#);
    refuse(UnknownInstruction, r#"alt nop, "bad: xlat""#);
}

#[test]
fn a_hidden_read_is_reported_at_its_site() {
    let findings = report(r#"nop; alt nop, "nop; mov (%rsi), %eax""#).findings;
    assert_eq!(
        (findings[0].location(), &*findings[0].section),
        ("f+0x2".to_owned(), ".altinstr_replacement")
    );
}

#[test]
fn facts_after_a_site_hold_for_every_alternative() {
    unchecked(r#"check %rdi; alt nop, "pop %rdi"; bad: mov (%rdi), %eax"#);
    unchecked(r#"check %rdi; alt nop, "call g"; bad: mov (%rdi), %eax"#);
    unchecked(r#"alt "check %rdi", ""; bad: mov (%rdi), %eax"#);
    unchecked(r#"cmp $_krx_edata, %rdi; alt nop, stc; jae trap; bad: mov (%rdi), %eax"#);
    accept(r#"alt "check %rdi", "mov $table, %rdi"; mov (%rdi), %eax"#);
}

#[test]
fn branches_in_a_replacement_are_followed() {
    accept(r#"check %rdi; alt "jmp 2f", "jmp 1f"; ret; 1: mov (%rdi), %eax; 2:"#);
    unchecked(r#"alt nop, "jmp bad"; check %rdi; bad: mov (%rdi), %eax"#);
    unchecked(r#"alt "check %rdi", "je 1f; check %rdi; 1:"; bad: mov (%rdi), %eax"#);
    accept(r#"alt nop, "call 1f; int3; 1: add $8, %rsp; dec %ecx; jne 1b""#);
    accept(
        r#"check %rdi; alt "jmp 3f", "jmp 1f"; 1: mov (%rdi), %eax
              .pushsection .altinstr_aux, "ax"; 3: testb $1, cpu(%rip); jmp 1b; .popsection"#,
    );
    accept(r#"check %rdi; alt nop, "jmp 1f"; 1: mov (%rdi), %eax"#);
    refuse(BadControlFlow, r#"alt nop, "bad: jmp 1f"; alt nop, "nop; 1: nop""#);
    refuse(BadControlFlow, r#"alt nop, "bad: jmp 1f+1; 1: mov $1, %eax""#);
}

#[test]
fn nothing_enters_a_site_or_a_replacement_halfway() {
    refuse(BadControlFlow, r#"bad: je 1f; alt "nop; 1: nop", "mov $0x9090078b, %eax""#);
    refuse(BadControlFlow, r#"pointer .rodata, 1f; alt "nop; 1: nop", "mov $0x9090078b, %eax""#);
    refuse(BadControlFlow, r#"bad: je 1f; alt nop, "1: nop""#);
    refuse(
        BadControlFlow,
        r#".pushsection .altinstr_replacement, "ax"; inc %eax; .popsection; alt nop, "bad: nop""#,
    );
    accept(r#"je 1f; 1: alt "je 2f; nop; 2: nop", lfence"#);
}

#[test]
fn alternatives_may_nest_but_not_overlap() {
    let sites = |entries: &str| {
        format!(
            r#"check %rdi; 1: nop; nop; nop; nop; bad: mov (%rdi), %eax; {entries}
           .pushsection .altinstr_replacement, "ax"; 2: mov %eax, %eax; 3: pop %rdi; 4: ret; .popsection"#
        )
    };
    let unlabelled = |entries| sites(entries).replace("bad:", "");
    accept(&sites("alt_entry 1b+1, 2f, 2, 2; alt_entry 1b, 2f, 4, 2"));
    accept(&sites("alt_entry 1b, 2f, 4, 2; alt_entry 1b, 2f, 2, 2"));
    unchecked(&sites("alt_entry 1b, 2f, 2, 2; alt_entry 1b, 3f, 4, 1"));
    for entries in [
        "alt_entry 1b, 2f, 4, 2; alt_entry 1b+1, 2f, 2, 2",
        "alt_entry 1b, 2f, 2, 2; alt_entry 1b+1, 2f, 2, 2",
        "alt_entry 1b, 2f, 1, 2",
        "alt_entry 1b, 2f, 5, 2",
        "alt_entry 1b, 2f, 4, 1",
        "alt_entry 1b, 2f+1, 4, 1",
        "alt_entry 1b, table, 4, 2",
        "alt_entry table, 2f, 4, 2",
        "alt_entry 1b, 2f, 255, 2",
        "alt_entry 1b, 2f, 4, 2, 4",
        "alt_entry 1b, 2f, 4, 2, 2",
        "alt_entry 2f, 2f, 2, 2",
    ] {
        refuse(BadControlFlow, &unlabelled(entries));
    }
}

#[test]
fn a_paravirtual_call_is_a_call() {
    let call = r#"alt "call *pv_ops+8(%rip)", "call BUG_func", 2"#;
    accept(call);
    unchecked(&format!("check %rdi; {call}; bad: mov (%rdi), %eax"));
}

#[test]
fn a_jump_label_has_both_edges() {
    for site in ["nop5", "xchg %ax, %ax", "jmp 2f", "{disp32} jmp 2f"] {
        accept(&format!(
            "check %rdi; 1: {site}; jump_entry 1b, 2f; mov (%rdi), %eax; ret; 2: mov (%rdi), %eax"
        ));
        unchecked(&format!("1: {site}; jump_entry 1b, 2f; check %rdi; 2: bad: mov (%rdi), %eax"));
        unchecked(&format!(
            "je 1f; check %rdi; jmp bad; 1: {site}; jump_entry 1b, 2f; bad: mov (%rdi), %eax; 2:"
        ));
    }
    for site in ["check %rdi", "nop", "jmp trap", "call 2f"] {
        refuse(BadControlFlow, &format!("bad: {site}; jump_entry bad, 2f; 2:"));
    }
    refuse(BadControlFlow, "bad: nop5; jump_entry bad, 2f+1; 2: mov $1, %eax");
    refuse(BadControlFlow, "bad: xchg %ax, %ax; jump_entry bad, 2f; .skip 128, 0x90; 2:");
    refuse(BadControlFlow, r#"alt "bad: nop5", lfence; jump_entry bad, 2f; 2:"#);
}

#[test]
fn an_exception_entry_ends_facts_on_both_edges() {
    accept(
        "cmp $_krx_edata, %rdi; jae 2f; 1: mov (%rdi), %eax; extable 1b, 2f; ret; 2: mov $-14, %eax; mov (%rsp), %rcx",
    );
    unchecked("bad: mov (%rdi), %eax; extable bad, 2f; 2:");
    unchecked(
        "check %rdi; check %rsi; 1: mov %eax, (%rdi); extable 1b, 2f; bad: mov (%rsi), %eax; 2:",
    );
    unchecked("check %rdi; 1: mov (%rdi), %eax; extable 1b, bad; ret; bad: mov (%rdi), %eax");
    unchecked("1: rdmsr; extable 1b, bad; check %rdi; bad: mov (%rdi), %eax");
    unchecked(
        r#"1: alt nop, "mov %eax, (%rsi); mov $table, %rdi; jmp 2f"; extable 1b, bad; ret; 2: bad: mov (%rdi), %eax"#,
    );
    unchecked(
        r#"check %rdi; 1: alt nop, "mov %eax, (%rsi); bad: mov (%rdi), %eax"; extable 1b, 2f; 2:"#,
    );
    // EX_TYPE_IMM_REG, with %rsp as its register.
    refuse(UnprovenStackPointer, "1: rdmsr; extable 1b, bad, 0x411; ret; bad: ret");
    refuse(BadControlFlow, "bad: rdmsr; extable bad, 2f+1; 2: mov $1, %eax");
    refuse(BadControlFlow, "bad: rdmsr; extable bad, 2f, 99; 2:");
    refuse(BadControlFlow, "1: rdmsr; extable 1b+1, 2f; 2:");
}

#[test]
fn each_patch_site_is_what_its_table_claims() {
    for (row, instruction) in [
        ("site .return_sites, bad", "jmp __x86_return_thunk"),
        ("site .retpoline_sites, bad", "cs call __x86_indirect_thunk_r11"),
        ("site .retpoline_sites, bad", "jne __x86_indirect_thunk_rax"),
        ("site .call_sites, bad", "call g"),
        ("site .ibt_endbr_seal, bad", "endbr64"),
        ("site .smp_locks, bad", "lock incl (%rsp)"),
        ("pointer __mcount_loc, bad", "call __fentry__"),
        ("pointer __mcount_loc, bad", "nop5"),
        ("site .smp_locks, bad", "lock incw (%rsp)"),
        ("static_call_site bad", "call __SCT__g"),
        ("static_call_site bad", "jmp __SCT__g"),
        ("bug_entry bad", "ud2"),
    ] {
        accept(&format!("bad: {instruction}; {row}"));
        refuse(BadControlFlow, &format!("bad: check %rdi; {row}"));
        refuse(BadControlFlow, &format!("1: {instruction}; {}", row.replace("bad", "1b+1")));
        refuse(BadControlFlow, &row.replace("bad", "table"));
    }
    for row in [
        "site .return_sites, bad",
        "site .retpoline_sites, bad",
        "site .call_sites, bad",
        "site .cfi_sites, bad",
    ] {
        refuse(BadControlFlow, &format!("bad: jmp g; {row}"));
    }
    refuse(BadControlFlow, "bad: call g; pointer __mcount_loc, bad");
}

#[test]
fn what_may_become_a_call_is_one() {
    unchecked("check %rdi; 1: nop5; pointer __mcount_loc, 1b; bad: mov (%rdi), %eax");
    refuse(
        UnprovenStackPointer,
        "mov %rdi, %rsp; bad: {disp32} jmp 1f; static_call_site bad; 1: check %rsp",
    );
    accept(
        r#".pushsection .static_call.text, "ax"; .globl __SCT__g; __SCT__g: jmp f; .byte 0x0f, 0xb9, 0xcc; .popsection"#,
    );
}

#[test]
fn a_runtime_constant_has_no_known_value() {
    let constant = "check %rdi; movabs $0x1000, %rax; 1: mov (%rdi), %ecx";
    accept(&format!("{constant}; site runtime_ptr_x, 1b-8"));
    unchecked(&format!("{constant}; site runtime_ptr_x, 1b-8; bad: mov (%rax), %ecx"));
}

#[test]
fn a_table_is_read_as_the_kernel_will_read_it() {
    let table = |flags: &str, rows: &str| {
        format!("1: rdmsr; 2: .pushsection __ex_table, {flags}; {rows}; .popsection")
    };
    accept(&table(r#""a""#, ".long 1b-., 2b-., 1"));
    for rows in [".long 1b-., 0, 1", ".long 1b, 2b, 1", ".long 1b-., 2b-., import"] {
        refuse(BadRelocation, &table(r#""a""#, rows));
    }
    refuse(BadControlFlow, &table(r#""a""#, ".long 1b-., 2b-."));
    refuse(BadControlFlow, &table(r#""""#, ".long 1b-., 2b-., 1"));
    refuse(
        BadControlFlow,
        &(table(r#""a", @progbits, unique, 1"#, ".long 1b-., 2b-., 1") + "; extable 1b, 2b"),
    );
}
