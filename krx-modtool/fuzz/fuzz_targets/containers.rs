// SPDX-License-Identifier: GPL-2.0-only
//! Any bytes unpack to modules or to an error, without a panic or a hang.
#![no_main]

use krx_containers::{read_module, walk};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let _ = walk(&mut { file }, &mut |entry| {
        if let Ok(module) = read_module(entry.content, entry.budget, &mut || ()) {
            assert!(!module.bytes.is_empty());
        }
    });
});
