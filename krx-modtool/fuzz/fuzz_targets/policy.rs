// SPDX-License-Identifier: GPL-2.0-only
//! Any bytes are a policy or a mistake, and a policy survives the trip through the kernel's text.
#![no_main]

use krx_policy::{KernelPolicy, Policy};

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let _ = KernelPolicy::parse(&String::from_utf8_lossy(file));
    let mut policy = Policy::default();
    match policy.add_file("file", file) {
        Err(mistake) => assert!(mistake.place.line.is_some()),
        Ok(()) => {
            if let Ok(compiled) = KernelPolicy::compile(&policy, |_| Vec::new()) {
                assert_eq!(KernelPolicy::parse(&compiled.to_string()), Some(compiled));
            }
        }
    }
});
