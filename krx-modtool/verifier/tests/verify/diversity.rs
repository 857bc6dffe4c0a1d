// SPDX-License-Identifier: GPL-2.0-only
//! Blocks, phantoms and movable functions, as the code itself shows them.

use krx_verifier::{Blocks, Diversity, verify};

use crate::linked::LAYOUT;
use crate::support::{assemble, binutils, function};

fn symbol(name: &str, body: &str) -> String {
    format!(".type {name}, @function; {name}: {body}\n.size {name}, . - {name}\n")
}

fn diversity(source: &str) -> Diversity {
    verify(&assemble(source)).unwrap().diversity
}

fn names(diversity: &Diversity) -> Vec<String> {
    diversity.functions.iter().map(|function| diversity.name(function)).collect()
}

/// Whether there is an entry jump, and the real and the phantom blocks.
#[track_caller]
fn expect(body: &str, (has_entry_jump, real, phantom): (bool, u32, u32)) {
    let report = verify(&assemble(&format!(".globl f; {} int3", symbol("f", body)))).unwrap();
    assert_eq!(report.findings, [], "{body}");
    assert_eq!(
        report.diversity.functions[0].blocks,
        Blocks { has_entry_jump, real, phantom },
        "{body}"
    );
}

#[test]
fn the_figures_are_logarithms_of_factorials() {
    let bits = |has_entry_jump, real, phantom| {
        let blocks = Blocks { has_entry_jump, real, phantom };
        [blocks.bits(), blocks.distinct_bits()].map(|bits| bits.exp2().round() as u64)
    };
    assert_eq!(bits(true, 13, 0), [6_227_020_800; 2]);
    assert_eq!(bits(true, 2, 11), [6_227_020_800, 13 * 12]);
    assert_eq!(bits(true, 1, 0), [1, 1]);
    assert_eq!(bits(false, 13, 5), [1, 1]);
}

#[test]
fn an_entry_jump_leads_into_its_own_function() {
    for start in ["", "endbr64", "call __fentry__", "endbr64; call __fentry__", "endbr64; nop5"] {
        expect(&format!("{start}; jmp 1f; 1: ret"), (true, 1, 0));
    }
    for start in
        ["push %rbp; jmp 1f", "call g; jmp 1f", "jmp g", "jmp f", r#"alt "jmp 1f", ""; ret"#]
    {
        expect(&format!("{start}; 1: ret"), (false, 2, 0));
    }
    expect("0: jmp 1f; jump_entry 0b, 1f; 1: ret", (false, 1, 0));
}

#[test]
fn a_block_starts_where_nothing_falls_in() {
    for (first, real) in [
        ("ret", 2),
        ("ret; int3", 2),
        ("jmp __x86_return_thunk", 2),
        ("jmp *%rax", 2),
        ("call panic; int3", 2),
        ("ud2", 2),
        ("0: ud2; bug_entry 0b; int3", 2),
        ("ret; .nops 7", 2),
        ("check %rdi; ret; trap: ud1 %eax, %eax", 2),
        ("je 0f; ret; 0: int3", 3),
        ("call g", 1),
        ("0: ud2; bug_entry 0b", 1),
        ("0: jmp 2f; jump_entry 0b, 2f", 1),
        (r#"alt "jmp 2f", """#, 1),
    ] {
        expect(&format!("jmp 1f; 1: je 2f; {first}; 2: ret"), (true, real, 0));
    }
}

#[test]
fn a_phantom_is_a_nop_and_a_few_traps_that_nothing_reaches() {
    expect(
        "jmp 1f; phantom 5; phantom; 1: ret; int3; phantom 2; ud1 %eax, %eax; phantom 5",
        (true, 1, 4),
    );
    for other in ["phantom 6", "nop", "int3", "xchg %ax, %ax; int3"] {
        expect(&format!("jmp 1f; {other}; 1: ret"), (true, 1, 0));
    }
    expect("jmp 1f; 1: call g; phantom", (true, 1, 0));
    expect("jmp 1f; 0: phantom; 1: je 0b; ret", (true, 2, 0));
    expect("jmp 1f; 0: phantom; 1: mov $0b, %rax; ret", (true, 2, 0));
}

#[test]
fn facts_pass_over_phantoms() {
    let body = "jmp 1f; phantom; 2: mov (%rdi), %eax; ret; phantom; trap: ud1 %eax, %eax
                1: check %rdi; jmp 2b";
    expect(body, (true, 2, 2));
}

#[test]
fn each_function_counts_once_and_stripping_hides_none() {
    let source = [
        &symbol("__pfx_f", "nop"),
        &symbol("f", "ret"),
        ".globl alias; .set alias, f\n",
        &symbol("f.cold", "ret"),
        ".globl untyped; untyped: ret; 1: ret; pointer .rodata, 1b\n",
        ".section .static_call.text, \"ax\"\n",
        &symbol("__SCT__g", "jmp g"),
    ];
    assert_eq!(names(&diversity(&source.concat())), ["f", "untyped", ".text+0x4"]);
}

#[test]
fn a_function_is_movable_in_a_unit_of_its_own() {
    let source = |rows: &str| {
        let text = ["a", "b", "c", "d"].map(|name| symbol(name, "ret") + "int3\n").concat();
        format!("{text} .section .init.text, \"ax\"; {} {rows}", symbol("e", "ret"))
    };
    let moved = |rows: &str| {
        let diversity = diversity(&source(rows));
        let movable = diversity.functions.iter().filter(|function| function.is_movable);
        (
            movable.map(|function| diversity.name(function)).collect::<String>(),
            diversity.movable_bytes,
        )
    };
    let rows = "unit_row a, 2; unit_row b, 4; unit_row e, 1";
    assert_eq!(moved(rows), ("a".to_owned(), Some(6)));
    assert_eq!(moved(""), (String::new(), Some(0)));
    assert_eq!(moved(&format!("{rows}; unit_row d, 9")), (String::new(), Some(0)));
    let pinned = format!(".section .noinstr.text, \"ax\"; {} unit_row p, 1", symbol("p", "ret"));
    assert_eq!(moved(&pinned), (String::new(), Some(0)));
    let is_init = diversity(&source("")).functions.into_iter().map(|function| function.is_init);
    assert!(is_init.eq([false, false, false, false, true]));
}

#[test]
fn a_linked_image_is_measured_and_its_units_are_ignored() {
    let object = function("jmp 1f; phantom; 1: unit_row f, 1, 0, 0, 9");
    let report = verify(&binutils("ld", &LAYOUT, &object)).unwrap();
    assert_eq!((report.passed(), report.diversity.movable_bytes), (true, None));
    assert_eq!(
        report.diversity.functions[0].blocks,
        Blocks { has_entry_jump: true, real: 1, phantom: 1 }
    );
}
