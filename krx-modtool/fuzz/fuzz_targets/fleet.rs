// SPDX-License-Identifier: GPL-2.0-only
//! Any bytes are audits or an error, and no audit adds a script to the page.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if let Ok(audits) = krx_fleet::parse(file) {
        let page = krx_fleet::Fleet::merge(audits, Vec::new()).to_html();
        assert_eq!(page.matches("<script").count(), 1);
    }
});
