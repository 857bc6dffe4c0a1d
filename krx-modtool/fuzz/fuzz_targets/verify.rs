// SPDX-License-Identifier: GPL-2.0-only
//! Any bytes get a verdict or an error, without a panic or a hang.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Ok(report) = krx_verifier::verify(file) {
        for finding in report.findings.iter().take(2) {
            let _ = krx_verifier::disassemble(file, finding, 3, 3);
        }
    }
});
