// SPDX-License-Identifier: GPL-2.0-only
//! Any text is read as a GRUB configuration and its environment without a panic or a hang.
#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let text = String::from_utf8_lossy(file);
    let _ = krx_host::grub::default_image(&text, &text, &[]);
});
