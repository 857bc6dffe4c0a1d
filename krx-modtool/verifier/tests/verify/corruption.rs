// SPDX-License-Identifier: GPL-2.0-only
//! Damaged and foreign files get an error or a verdict, never a panic.

use krx_verifier::{Error, MAX_FUNCTION_BLOCKS, MAX_INSTRUCTIONS, disassemble, verify};

use crate::support::{binutils, function};

fn sample() -> Vec<u8> {
    function(include_str!("sample.s"))
}

#[test]
fn the_sample_passes() {
    assert_eq!(verify(&sample()).unwrap().findings, []);
}

#[test]
fn foreign_files_are_named() {
    let changed = |offset: usize, byte| {
        let mut file = sample();
        file[offset] = byte;
        verify(&file)
    };
    assert_eq!(verify(b""), Err(Error::NotElf));
    assert_eq!(verify(b"#!/bin/sh\n"), Err(Error::NotElf));
    assert_eq!(changed(4, 1), Err(Error::ForeignArchitecture));
    assert_eq!(changed(5, 2), Err(Error::ForeignArchitecture));
    assert_eq!(changed(18, 183), Err(Error::ForeignArchitecture));
    assert_eq!(changed(16, 3), Err(Error::UnsupportedType));
    assert!(matches!(verify(&binutils("strip", &[], &sample())), Err(Error::Malformed(_))));
}

#[test]
fn every_cut_is_an_error() {
    let file = sample();
    for length in 0..file.len() {
        assert!(verify(&file[..length]).is_err(), "{length}");
    }
}

#[test]
fn no_section_shares_bytes_with_another_or_a_header() {
    let file = sample();
    let word = |at: usize| u64::from_le_bytes(file[at..at + 8].try_into().unwrap());
    let table = word(0x28);
    let offset_field = |section: usize| table as usize + 64 * section + 0x18;
    for start in [0, table, word(offset_field(2))] {
        let mut moved = file.clone();
        moved[offset_field(1)..][..8].copy_from_slice(&start.to_le_bytes());
        assert_eq!(verify(&moved), Err(Error::Malformed("sections overlap")), "{start}");
    }
}

#[test]
fn an_oversized_function_is_an_error() {
    let file = function(&format!(".fill {MAX_FUNCTION_BLOCKS}, 2, 0x74"));
    assert!(matches!(verify(&file), Err(Error::TooLarge { limit: MAX_FUNCTION_BLOCKS, .. })));
}

#[test]
fn too_many_instructions_are_an_error() {
    let file = function(&format!(".fill {MAX_INSTRUCTIONS}, 1, 0x90; nop"));
    assert!(matches!(verify(&file), Err(Error::TooLarge { limit: MAX_INSTRUCTIONS, .. })));
}

#[test]
fn a_proof_that_takes_too_long_is_an_error() {
    let form = |number| format!("lea s{number}(%rdi), %rax; check %rax; ");
    let forms = (0..64).map(form).collect::<Vec<_>>().concat();
    let joins =
        |count| verify(&function(&format!("{forms} .fill {count}, 2, 0x74; mov s63(%rdi), %eax")));
    assert_eq!(joins(100).unwrap().findings, []);
    assert_eq!(joins(100_000), Err(Error::TooComplex));
}

#[test]
fn random_damage_never_panics() {
    const EDGES: [u64; 8] = [0, 1, 0xff, 0xfff1, 0x7fff_ffff, 0xffff_ffff, 1 << 63, u64::MAX];
    let sample = sample();
    let mut random = fastrand::Rng::with_seed(1);
    let (mut errors, mut refusals) = (0, 0);
    for _ in 0..50_000 {
        let mut file = sample.clone();
        for _ in 0..random.usize(1..4) {
            let size = 1 << random.usize(..4);
            let offset = random.usize(..file.len() / size) * size;
            let value =
                if random.bool() { EDGES[random.usize(..EDGES.len())] } else { random.u64(..256) };
            file[offset..offset + size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
        match verify(&file).map(|report| report.findings.into_iter().next()) {
            Err(_) => errors += 1,
            Ok(Some(finding)) => {
                refusals += 1;
                assert!(disassemble(&file, &finding, 2, 2).map_or(true, |lines| lines.len() <= 5));
            }
            Ok(None) => {}
        }
    }
    assert!(
        errors > 1000 && refusals > 1000,
        "the damage missed: {errors} errors, {refusals} refusals"
    );
}
