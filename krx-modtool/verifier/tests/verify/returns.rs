// SPDX-License-Identifier: GPL-2.0-only
//! Each function hides its return address, wipes behind its calls and restores on every way out.

use krx_verifier::Rule::{
    self, BadReturnSite, MissingTripwire, PlainReturnAddress, StaleReview, UnbalancedReturn,
    UnwipedReturnAddress,
};
use krx_verifier::{Returns, Scheme, verify};

use crate::linked::LAYOUT;
use crate::support::{accept, binutils, elsewhere, function, refuse, report, rules};

/// How each scheme hides, and restores before a return and before a tail call.
const SCHEMES: [(&str, &str, &str); 4] = [
    ("encrypt", "decrypt", "decrypt"),
    ("encrypt ODD", "decrypt ODD", "decrypt ODD"),
    ("pair", "unpair", "hand_on"),
    ("pair ODD", "unpair ODD", "hand_on ODD"),
];

/// Each kind of edge, to the label 9.
const EDGES: [&str; 7] = [
    "jne 9f",
    "1: nop5; jump_entry 1b, 9f",
    "1: nop5; jump_entry 1b, 9f; pointer .rodata, 9f",
    r#"alt "nop", "jmp 9f""#,
    "1: rdmsr; extable 1b, 9f",
    "jne 2f; 1: ud2; bug_entry 1b; jmp 9f; 2:",
    "jne 2f; 1: rdmsr; extable 1b, 3f; jmp 2f; 3: jmp 9f; 2:",
];

/// Asserts that the snippet passes with `step` in place of `STEP`, and fails without.
#[track_caller]
fn needs(step: &str, rule: Rule, body: &str) {
    accept(&body.replace("STEP", step));
    refuse(rule, &body.replace("STEP", ""));
}

/// A file whose `f` is in assembly, beside a function that hides.
fn beside_hiding(body: &str) -> String {
    format!("{} {body}", elsewhere("hiding", "encrypt ODD; decrypt ODD; ret"))
}

#[test]
fn every_exit_needs_the_restoring_sequence() {
    let others = elsewhere("assembly", "ret");
    for (hide, restore, hand_on) in SCHEMES {
        for exit in ["ret", "jmp __x86_return_thunk"] {
            let body = format!("{hide}; jne 1f; STEP; bad: {exit}; 1: {restore}");
            needs(restore, UnbalancedReturn, &body);
        }
        for exit in [
            "jmp imported",
            "jmp f",
            "jmp assembly",
            "jmp *%rax",
            "jmp *table(%rip)",
            "jmp __x86_indirect_thunk_rax",
            "jmp __SCT__g; static_call_site bad",
            "jne imported; jmp trap",
        ] {
            let body = format!("{others} {hide}; jne 1f; STEP; bad: {exit}; 1: {restore}");
            needs(hand_on, UnbalancedReturn, &body);
        }
    }
}

#[test]
fn the_state_follows_every_edge_into_a_cold_part() {
    for (hide, restore, _) in SCHEMES {
        for edge in EDGES {
            let cold = elsewhere("f.cold", "9: STEP; bad: ret");
            needs(restore, UnbalancedReturn, &format!("{hide}; {edge}; {cold} {restore}"));
        }
    }
}

#[test]
fn a_site_has_its_functions_number() {
    for body in [
        "encrypt; bad: decrypt ODD",
        "pair; bad: unpair EVEN+2",
        "pair; jne 1f; hand_on EVEN+2; jmp g; 1: unpair",
        "encrypt; bad: return_site 3, ODD, xor $ODD-(1<<32), %rax; decrypt",
        "nop; bad: decrypt",
        "decrypt",
    ] {
        refuse(UnbalancedReturn, body);
    }
}

#[test]
fn the_sequence_is_whole_and_directly_before_the_exit() {
    for body in [
        "encrypt; decrypt; bad: nop; int3; decrypt",
        "encrypt; decrypt; bad: call g; int3; decrypt",
        "encrypt; decrypt; bad: jmp 1f; 1: nop; int3; decrypt",
        "encrypt; decrypt; jne g; bad: nop; int3; decrypt",
        "encrypt; jne 1f; decrypt; 1: bad:",
        "encrypt; pointer .rodata, 1f; decrypt; 1: bad:",
        "encrypt; decrypt; bad: ret; alt_entry bad, f, 1, 0; int3; decrypt",
        "pair; jne 1f; unpair; bad: jmp g; 1: unpair",
        "pair; unpair EVEN, nop",
        "pair; hand_on EVEN, nop",
        r#"pair; jne 1f; unpair EVEN, "1:""#,
        r#"pair; jne 1f; hand_on EVEN, "1:""#,
        "pair; 1: unpair; alt_entry 1b+5, f, 5, 0",
        "push %rax; pair_site 4, EVEN, 0x89, 0; unpair",
        "pushq (%rsp); 1: pair_site 4, EVEN, 0x89, 0; jne 1b; unpair",
    ] {
        refuse(UnbalancedReturn, body);
    }
    accept("encrypt; jne 1f; nop; 1: decrypt; jne g");
    accept("pair; hand_on");
}

#[test]
fn hiding_comes_first_and_once() {
    for (hide, restore, _) in SCHEMES {
        for start in ["", "endbr64", "call __fentry__", "endbr64; call __fentry__", "endbr64; nop5"]
        {
            accept(&format!("{start}; {hide}; 1: jne 1b; {restore}"));
            refuse(UnbalancedReturn, &format!("{start}; 1: {hide}; bad: jne 1b; {restore}"));
        }
        for start in ["push %rbx", "nop5; endbr64", "nop5; nop5", "jmp 1f; 1:"] {
            refuse(PlainReturnAddress, &format!("{start}; {hide}; {restore}"));
        }
        let nameless = format!(r#".pushsection .text.weak, "ax"; marker: int3; {hide}; STEP; ret"#);
        needs(restore, UnbalancedReturn, &format!("{nameless}; .popsection"));
    }
}

#[test]
fn no_other_code_joins_a_function_that_hides() {
    for other in ["jmp 1f", "encrypt ODD; jmp 1f", "call 1f; ret"] {
        let body = format!("{} encrypt; nop; 1: nop; decrypt", elsewhere("g", other));
        refuse(UnbalancedReturn, &body);
    }
    accept(&format!("{} encrypt; decrypt", elsewhere("g", "jmp f")));
}

#[test]
fn a_taken_label_has_its_functions_state() {
    for (hide, restore, _) in SCHEMES {
        for goto in ["jmp *%rax", "jmp __x86_indirect_thunk_rax"] {
            let start = format!("{hide}; pointer .rodata, 9f; {goto}");
            needs(restore, UnbalancedReturn, &format!("{start}; 9: STEP; bad:"));
            let cold = elsewhere("f.cold", "9: STEP; bad: ret");
            needs(restore, UnbalancedReturn, &format!("{start}; {cold} {restore}"));
        }
        // A function that only logs its own address has no computed goto.
        let logs = format!("{hide}; lea 0(%rip), %rdi; jne 1f; bad: jmp *%rax; 1: {restore}");
        refuse(UnbalancedReturn, &logs);
        needs(restore, UnbalancedReturn, &format!("{hide}; .globl inner; inner: STEP; bad:"));
    }
}

#[test]
fn a_call_is_wiped_before_the_stack_moves_or_the_function_ends() {
    for call in ["call g", "call *%rax", r#"alt "nop", "call g""#] {
        for wipe in ["wipe", "movq $0, -8(%rsp)", "push %rax", "jne 1f; nop; 1: call g; wipe"] {
            for next in ["", "pop %rbx", "add $8, %rsp", "sub $8, %rsp", "and $-16, %rsp"] {
                let body = format!("encrypt; {call}; STEP; bad: {next}; decrypt");
                needs(wipe, UnwipedReturnAddress, &body);
            }
        }
    }
    for no_wipe in [
        "movl $0, -8(%rsp)",
        "mov %rsp, -16(%rsp)",
        "mov %rsp, %gs:-8(%rsp)",
        "orq $0, -8(%rsp)",
        "jne 1f; wipe; 1:",
        "1: wipe; 2: extable 1b, 2b",
        r#"alt "wipe", "nop""#,
    ] {
        refuse(UnwipedReturnAddress, &format!("encrypt; call g; {no_wipe}; bad: decrypt"));
    }
    let goto = "encrypt; pointer .rodata, 1f; call g; STEP; bad: jmp *%rax; 1: decrypt";
    needs("wipe", UnwipedReturnAddress, goto);
    needs("wipe", UnwipedReturnAddress, "pair; tripwire; call g; STEP; bad: unpair");
    accept("encrypt; jne 1f; call panic; int3; 1: decrypt");
}

#[test]
fn the_need_for_a_wipe_follows_every_edge() {
    for edge in EDGES {
        let cold = elsewhere("f.cold", "9: STEP; bad: decrypt; ret");
        let body = format!("encrypt; call g; {edge}; {cold} wipe; decrypt");
        needs("wipe", UnwipedReturnAddress, &body);
    }
}

#[test]
fn each_call_passes_a_tripwire() {
    for before in [
        "STEP",
        "tripwire; call g; STEP",
        "tripwire; mov %rax, %r11; STEP",
        "tripwire; inc %r11b; STEP",
        "jne 1f; tripwire; 1: STEP",
        "tripwire; pointer .rodata, 1f; 1: STEP",
        "tripwire; 1: rdmsr; 2: extable 1b, 2b; STEP",
        "lea 1f(%rip), %r11; nop; 1: STEP",
    ] {
        needs("tripwire", MissingTripwire, &format!("pair; {before}; bad: call g; wipe; unpair"));
    }
    accept(
        "call __fentry__; pair; lea 1f+17(%rip), %r11; call g
         1: movq $0, -8(%rsp); movabs $0xcccccccccccccccc, %r11; unpair",
    );
    accept(r#"pair; tripwire; mov %rax, %rdi; alt "call *%rax", "call g"; wipe; unpair"#);
}

#[test]
fn assembly_calls_only_its_own_kind() {
    let leaf = elsewhere("leaf", "jmp __x86_return_thunk");
    for body in ["call leaf", "call __fentry__", "jne imported", "jne hiding", "jmp *%rax"] {
        accept(&beside_hiding(&format!("{leaf} {body}")));
    }
    for body in [
        "bad: call imported",
        "bad: call hiding",
        "bad: call *%rax",
        "bad: call __x86_indirect_thunk_rax",
        "bad: call leaf; static_call_site bad",
        "call 1f; ret; 1: bad: jmp imported",
        "call 1f; ret; 1: bad: jmp hiding",
    ] {
        refuse(PlainReturnAddress, &beside_hiding(&format!("{leaf} {body}")));
        accept(&format!("{leaf} {} {body}", elsewhere("hiding", "ret")));
    }
}

#[test]
fn the_function_of_a_unit_hides() {
    let body = |entry| format!("unit f, 1f, {entry}; bad: ret; 1:");
    accept(&beside_hiding(&body("0xffff")));
    refuse(PlainReturnAddress, &beside_hiding(&body("0")));
    accept("unit f, 1f, 0; endbr64; encrypt; decrypt; ret; 1: decrypt");
}

#[test]
fn the_report_names_the_scheme_and_counts_the_functions() {
    for (body, scheme, suits_any_scheme, hiding_functions, plain_functions) in [
        (beside_hiding("nop"), Scheme::Xor, false, 1, 1),
        ("pair; unpair".into(), Scheme::Decoy, false, 1, 0),
        ("jne imported".into(), Scheme::Off, true, 0, 1),
        ("call imported".into(), Scheme::Off, false, 0, 1),
        ("unit f, 1f, 0; ret; 1:".into(), Scheme::Off, false, 0, 1),
    ] {
        let report = report(&body);
        let expected = Returns { scheme, suits_any_scheme, hiding_functions, plain_functions };
        assert_eq!((report.passed(), report.returns), (true, expected), "{body}");
        let suited = Scheme::ALL.iter().filter(|&&scheme| expected.suit(scheme)).count();
        assert_eq!(suited, if suits_any_scheme { 3 } else { 1 });
    }
}

/// Links as the kernel does, which keeps both tables out of the image.
fn image(body: &str, reviewed: &str) -> Vec<u8> {
    let script =
        format!("{}/tables-{:?}.ld", env!("CARGO_TARGET_TMPDIR"), std::thread::current().id());
    let table = |name| format!("{name} 0 (INFO) : {{ *({name}) }}");
    let tables = [".krx.units", ".krx.returns"].map(table).join(" ");
    std::fs::write(&script, format!("SECTIONS {{ {tables} }} INSERT AFTER .comment")).unwrap();
    let list = format!("krx-reviewed 1\n{reviewed}");
    let others = elsewhere("g", "call 1f; 1: call *%rax; ret")
        + &elsewhere("__fentry__", "ret")
        + &elsewhere("__x86_return_thunk", ".globl __x86_return_thunk; ret");
    let object = function(&format!(
        "{others} .pushsection .krx.reviewed; .ascii {list:?}; .popsection; {body}"
    ));
    binutils("ld", &[&LAYOUT[..], &["-T", &script]].concat(), &object)
}

#[test]
fn a_linked_image_is_proven_and_its_assembly_is_free() {
    let cases: [(&str, &[Rule]); 8] = [
        ("unit f, trap, 0; endbr64; nop5; encrypt; call g; wipe; decrypt", &[]),
        ("call __fentry__; pair; tripwire; call g; wipe; jne 1f; hand_on; jmp g; 1: unpair", &[]),
        ("pair; jne 1f; unpair; jmp __x86_return_thunk; 1: unpair", &[]),
        ("encrypt; jne __x86_return_thunk; decrypt", &[UnbalancedReturn]),
        ("encrypt; call g; decrypt", &[UnwipedReturnAddress]),
        ("pair; call g; wipe; unpair", &[MissingTripwire]),
        (&beside_hiding("unit f, trap, 0"), &[PlainReturnAddress]),
        ("encrypt; 1: nop; return_row 1b, 3, 1; decrypt", &[BadReturnSite]),
    ];
    for (body, expected) in cases {
        assert_eq!(rules(&image(body, "")), expected, "{body}");
        for rule in expected.iter().filter(|&&rule| rule != BadReturnSite) {
            assert_eq!(rules(&image(body, &format!("f {rule}=1: Why."))), [], "{body}");
            assert!(rules(&image(body, &format!("f {rule}=2: Why."))).contains(&StaleReview));
        }
    }
    assert!(verify(&image("nop", "f bad-return-site=1: Why.")).is_err());
    let returns = |body| verify(&image(body, "")).unwrap().returns;
    assert!(returns("pair; unpair").suit(Scheme::Decoy));
    assert!(!returns("nop").suit(Scheme::Decoy));
}

#[test]
fn an_image_does_not_load_the_table() {
    let layout = [&LAYOUT[..], &["--section-start=.krx.returns=0xffffffff81400000"]].concat();
    assert_eq!(rules(&binutils("ld", &layout, &function("encrypt; decrypt"))), [BadReturnSite]);
}
