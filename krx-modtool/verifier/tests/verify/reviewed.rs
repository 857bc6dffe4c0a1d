// SPDX-License-Identifier: GPL-2.0-only
//! The reviewed list excuses exactly what it names, and only in a linked image.

use krx_verifier::Rule::{StaleReview, UncheckedRead};
use krx_verifier::{Error, MAX_REVIEWED, Reviewed, verify};

use crate::linked::LAYOUT;
use crate::support::{binutils, function, rules};

const TWO_READS: &str = "mov (%rdi), %eax; mov (%rsi), %eax";

fn object(body: &str, list: &str) -> Vec<u8> {
    function(&format!("{body}; .pushsection .krx.reviewed; .ascii {list:?}; .popsection"))
}

fn image(body: &str, entries: &str) -> Vec<u8> {
    binutils("ld", &LAYOUT, &object(body, &format!("krx-reviewed 1\n{entries}")))
}

#[test]
fn an_exact_entry_passes_and_is_reported() {
    let report = verify(&image(TWO_READS, "f unchecked-read=2: It runs at boot.\n")).unwrap();
    assert!(report.passed());
    assert_eq!(
        report.reviewed,
        [Reviewed {
            function: "f".into(),
            findings: [(UncheckedRead, 2)].into(),
            reason: "It runs at boot.".into()
        }]
    );
}

#[test]
fn any_other_count_excuses_nothing() {
    for entry in [
        "f unchecked-read=1: Too few.",
        "f unchecked-read=3: Too many.",
        "f unknown-instruction=2: Another rule.",
    ] {
        assert_eq!(rules(&image(TWO_READS, entry)), [UncheckedRead, StaleReview, UncheckedRead]);
    }
    assert_eq!(rules(&image("nop", "f unchecked-read=1: Mended since.")), [StaleReview]);
}

#[test]
fn an_entry_covers_one_function() {
    let other = ".pushsection .text.g, \"ax\"; .type g, @function; g: mov (%rdi), %eax; ret
                 .size g, . - g; .popsection";
    assert_eq!(
        rules(&image(&format!("{TWO_READS}; {other}"), "f unchecked-read=2: Why.")),
        [UncheckedRead]
    );
    for name in ["*", "f*", ".text", "absent"] {
        let found = rules(&image(TWO_READS, &format!("{name} unchecked-read=2: Why.")));
        assert_eq!(found, [UncheckedRead, UncheckedRead, StaleReview], "{name}");
    }
}

#[test]
fn a_name_that_two_functions_share_is_refused() {
    let mut twins = image(
        &format!("{TWO_READS}; ret; .type twin, @function; twin:"),
        "f unchecked-read=2: Why.",
    );
    let name = twins.windows(5).position(|bytes| bytes == b"twin\0").unwrap();
    twins[name..name + 2].copy_from_slice(b"f\0");
    assert_eq!(rules(&twins), [UncheckedRead, UncheckedRead, StaleReview]);
}

#[test]
fn a_module_cannot_excuse_itself() {
    let report = verify(&object(TWO_READS, "krx-reviewed 1\nf unchecked-read=2: Why.\n")).unwrap();
    assert_eq!((report.findings.len(), report.reviewed.len()), (2, 0));
}

#[test]
fn a_list_that_cannot_be_read_leaves_the_image_unverified() {
    let entry = |number| format!("f{number} unchecked-read=1: Why.\n");
    let long = (0..=MAX_REVIEWED).map(entry).collect::<Vec<_>>().concat();
    for entries in [
        "f unchecked-read=2",
        "f unchecked-read=2:  ",
        "f: Why.",
        "f bad-control-flow=2: Why.",
        "f unchecked-read=1 unchecked-read=1: Why.",
        "f unchecked-read=0: Why.",
        "f unchecked-read=many: Why.",
        "f unchecked-read=2: Why.\nf unchecked-read=2: Why.",
        &long,
    ] {
        let result = verify(&image(TWO_READS, entries));
        assert!(matches!(result, Err(Error::Malformed(_))), "{entries}");
    }
    let future = binutils("ld", &LAYOUT, &object(TWO_READS, "krx-reviewed 2\n"));
    assert_eq!(verify(&future), Err(Error::UnknownReviewFormat));
}
