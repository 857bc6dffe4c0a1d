// SPDX-License-Identifier: GPL-2.0-only
//! `.krx.returns`: the loader must patch exactly what the proof has seen.

use krx_verifier::Rule::{BadControlFlow, BadReturnSite};
use krx_verifier::{MAX_FUNCTIONS_PER_NUMBER, verify};

use crate::support::{
    accept, assemble, elsewhere, finds, function, refuse, report, rules, unchecked,
};

const COPY: &str = "xor $EVEN-(1<<32), %rbx";

#[track_caller]
fn bad_site(body: &str, detail: &str) {
    finds(BadReturnSite, body, detail);
}

#[test]
fn malformed_rows_are_refused() {
    let with = |rows: &str| format!("encrypt; one: {COPY}; {rows}; decrypt");
    accept(&with("return_row one, 3, 7"));
    for (rows, detail) in [
        ("return_row one, 3, 7, EVEN, 0, 2", "unknown version"),
        ("return_row one, 3, 7, EVEN, 1", "spare byte"),
        ("return_row one, 0, 7", "unknown kind"),
        ("return_row one, 8, 7", "unknown kind"),
        ("return_row one, 3, 7, 0x1234", "top bit"),
        ("return_row one, 3, 8", "not as long"),
        ("return_row one, 3, 7, ODD", "does not fit"),
        ("return_row one, 2, 7", "does not fit"),
        ("return_row one+1, 3, 6", "no instruction"),
        ("return_row table, 3, 7", "no instruction"),
        ("return_row imported, 3, 7", "no instruction"),
        ("return_row one, 3, 7; return_row one, 3, 7", "two rows"),
        ("return_site 7, EVEN, and $-1, %rax", "both schemes"),
        (".pushsection .krx.returns; .byte 0; .popsection", "within a row"),
        (".pushsection .krx.returns; .long 0, EVEN, 0x1000703; .popsection", "for each row"),
        (r#".pushsection .krx.returns, "a", @progbits, unique, 1; .popsection"#, "two tables"),
        ("pointer .rodata, .krx.returns", "never loaded"),
        ("mov .krx.returns+4(%rip), %eax", "never loaded"),
        ("", "has no row"),
    ] {
        bad_site(&with(rows), detail);
    }
    let unallocated = ".section .krx.returns; .long f - ., EVEN, 0x1000801; .text; f: ret";
    assert_eq!(rules(&assemble(unallocated)), [BadReturnSite]);
}

#[test]
fn the_placeholder_follows_from_the_number() {
    for (number, other, mask) in [("EVEN", "ODD", -1), ("ODD", "EVEN", 0)] {
        let with = |site: &str| format!("pair {number}; {site}; unpair {number}");
        accept(&with(&format!("return_site 7, {number}, and ${mask}, %r9")));
        bad_site(&with(&format!("and ${mask}, %r9")), "has no row");
        for site in [
            format!("return_site 7, {number}, and ${}, %r9", !mask),
            format!("return_site 7, {number}, and ${mask}, %r9d"),
            format!("return_site 7, {number}, and ${mask}, %rsp"),
            format!("pair_site 4, {number}, 0x89, {other}"),
            format!("pair_site 5, {number}, 0x31, {other}"),
            format!("pair_site 6, {number}, 0x8b, {number}"),
        ] {
            bad_site(&with(&site), "does not fit");
        }
    }
    for register in ["%rax", "%rbx", "%r12"] {
        accept(&format!("encrypt; return_site 3, EVEN, xor $EVEN-(1<<32), {register}; decrypt"));
    }
}

#[test]
fn nothing_else_patches_a_site() {
    for patch in [
        ".reloc one+3, R_X86_64_32S, table",
        "alt_entry one, f, 7, 0",
        "extable one, trap",
        "site runtime_shift_x, one+6",
    ] {
        let body = format!("encrypt; one: return_site 3, EVEN, {COPY}; {patch}; decrypt");
        bad_site(&body, "another table");
    }
}

#[test]
fn a_row_makes_no_entry_point() {
    accept(&format!("encrypt; check %rdi; return_site 3, EVEN, {COPY}; mov (%rdi), %eax; decrypt"));
}

#[test]
fn the_proof_of_reads_learns_nothing_from_a_placeholder() {
    for (number, mask, read) in [
        ("ODD", "and $0, %rax", "bad: mov table(%rax), %eax"),
        ("EVEN", "and $-1, %rdi", "bad: mov (%rdi), %eax"),
    ] {
        accept(&format!("check %rdi; {mask}; {read}"));
        unchecked(&format!(
            "pair {number}; check %rdi; return_site 7, {number}, {mask}; {read}; unpair {number}"
        ));
    }
}

#[test]
fn only_a_tripwire_may_be_named_inside_an_instruction() {
    for back in 8..=15 {
        accept(&format!("pair; tripwire {back}; unpair"));
    }
    for taken in [
        "tripwire 16",
        "movabs $0xcccccccccccccccc, %r11; lea -8(%rip), %r10",
        "movabs $0xcccccccc90cccccc, %r11; lea -8(%rip), %r11",
        "1: tripwire; .reloc 1b+2, R_X86_64_64, table",
        "1: tripwire; alt_entry 1b, f, 10, 0",
    ] {
        refuse(BadControlFlow, &format!("pair; {taken}; unpair"));
    }
}

#[test]
fn only_a_few_functions_may_share_a_number() {
    let sharing = |count: usize| {
        let function = |index| elsewhere(&format!("g{index}"), "encrypt; decrypt; ret");
        (0..count).map(function).collect::<String>()
    };
    accept(&sharing(MAX_FUNCTIONS_PER_NUMBER));
    bad_site(&sharing(MAX_FUNCTIONS_PER_NUMBER + 1), "share a secret");
}

#[test]
fn the_entry_jump_follows_the_hiding_step() {
    for (hide, restore) in [("encrypt", "decrypt"), ("pair", "unpair")] {
        let body = format!("endbr64; call __fentry__; {hide}; jmp 1f; phantom; 1: {restore}");
        let blocks = report(&body).diversity.functions[0].blocks;
        assert_eq!((blocks.has_entry_jump, blocks.real, blocks.phantom), (true, 1, 1), "{body}");
    }
}

#[test]
fn random_damage_never_panics() {
    let cold = elsewhere("f.cold", "2: tripwire; call g; wipe; jmp 1f");
    let sample = function(&format!(
        "pair; jne 2f; {cold}; pointer .rodata, 1f; jmp *%rax; 1: jne 3f; hand_on; jmp g; 3: unpair"
    ));
    assert_eq!(rules(&sample), []);
    let mut random = fastrand::Rng::with_seed(1);
    let is_refused = |_: &u32| {
        let mut file = sample.clone();
        for _ in 0..random.usize(1..4) {
            file[random.usize(..sample.len())] = random.u8(..);
        }
        verify(&file).is_ok_and(|report| !report.passed())
    };
    assert!((0..20_000).filter(is_refused).count() > 1000, "the damage missed");
}
