// SPDX-License-Identifier: GPL-2.0-only
//! Sections, symbols and relocations.

use krx_verifier::Rule::{
    BadControlFlow, BadRelocation, DataInCode, FixedReadOfCode, ForeignLimit, UncheckedRead,
    WritableCode,
};

use crate::support::{accept, assemble, refuse, rules};

#[test]
fn no_section_is_writable_and_executable() {
    refuse(WritableCode, r#".pushsection .patchable, "awx"; ret; .popsection"#);
}

#[test]
fn code_holds_no_data() {
    refuse(DataInCode, "ret; .type bad, @object; bad: .quad -1; .type g, @function; g:");
    refuse(DataInCode, r#".pushsection .constants, "axM", @progbits, 1; ret; .popsection"#);
    refuse(DataInCode, r#".pushsection .zeroes, "ax", @nobits; .skip 8; .popsection"#);
    refuse(DataInCode, r#".pushsection .smp_locks, "ax"; ret; .popsection"#);
}

#[test]
fn a_table_that_is_loaded_into_the_code_region_is_no_data() {
    let with = |section: &str, body: &str| {
        format!(r#"{body}; .pushsection {section}, "a"; row: .popsection"#)
    };
    for (rule, body) in [
        (FixedReadOfCode, "mov row(%rip), %eax"),
        (UncheckedRead, "mov $row, %rax; mov (%rax), %eax"),
    ] {
        accept(&with("__param", body));
        for table in ["__ksymtab", "__bug_table", "__mcount_loc", ".orc_unwind"] {
            refuse(rule, &with(table, body));
        }
    }
}

#[test]
fn a_function_lies_in_code() {
    refuse(
        BadControlFlow,
        r#".pushsection .hidden, "a"; .type bad, @function; bad: mov (%rdi), %eax; .popsection"#,
    );
}

#[test]
fn the_limits_are_the_kernels() {
    for limit in ["_krx_edata", "_krx_percpu_limit"] {
        let used = format!("mov ${limit}, %rax");
        accept(&used);
        refuse(ForeignLimit, &format!("{used}; .weak {limit}"));
        refuse(ForeignLimit, &format!("{used}; .globl {limit}; .set {limit}, -1"));
        refuse(
            ForeignLimit,
            &format!("{used}; .pushsection .data; {limit}: .quad -1; .popsection"),
        );
        refuse(ForeignLimit, &format!("{used}; .comm {limit}, 8"));
    }
}

#[test]
fn a_relocation_patches_one_whole_operand() {
    accept(
        "movq $table, import(%rip); movl $import, table+8; movabs $table, %rax; 1: nop; .reloc 1b, R_X86_64_NONE, import",
    );
    for (instruction, relocation) in [
        ("nop5", "bad, R_X86_64_32S"),
        ("nop5", "bad+1, R_X86_64_32S"),
        ("mov $0, %eax; nop", "bad+2, R_X86_64_32"),
        ("mov $0, %eax; nop5", "bad+1, R_X86_64_64"),
        ("movabs $0, %rax", "bad+2, R_X86_64_32"),
        ("mov 0x0, %eax", "bad+3, R_X86_64_PC32"),
        ("lea 0(%rip), %rax", "bad+3, R_X86_64_32S"),
        ("{disp32} jmp 1f; 1:", "bad+1, R_X86_64_32S"),
    ] {
        refuse(BadRelocation, &format!("bad: {instruction}; .reloc {relocation}, import"));
    }
}

#[test]
fn relocations_are_of_known_types_and_stay_apart() {
    refuse(BadRelocation, "mov $import, %al");
    refuse(BadRelocation, "lea import@GOTPCREL(%rip), %rax");
    refuse(BadRelocation, ".pushsection .data; .word import; .popsection");
    refuse(BadRelocation, "1: check %rdi; .reloc 1b+3, R_X86_64_32S, import");
    refuse(
        BadRelocation,
        ".pushsection .data; 1: .quad import, 0; .reloc 1b+4, R_X86_64_64, f; .popsection",
    );
}

#[test]
fn a_relocation_stays_in_its_section() {
    let mut file = assemble(".data; .skip 0x1234; .quad import");
    assert_eq!(rules(&file), []);
    let offset = file.windows(8).position(|bytes| bytes == 0x1234u64.to_le_bytes()).unwrap();
    for outside in [0x1235, u64::MAX - 3] {
        file[offset..offset + 8].copy_from_slice(&outside.to_le_bytes());
        assert_eq!(rules(&file), [BadRelocation]);
    }
}
