// SPDX-License-Identifier: GPL-2.0-only
//! Any bytes unpack to modules or to an error, without a panic or a hang. An outline refuses only
//! what would be refused without it.
#![no_main]

use krx_containers::{Module, Outline, read_module, walk};

fn unpack(mut file: &[u8], outline: Option<&Outline>) -> Option<Vec<Module>> {
    let mut modules = Vec::new();
    walk(&mut file, outline, &mut |entry| {
        let module = read_module(entry.content, entry.budget, &mut || ()).ok();
        assert!(module.as_ref().is_none_or(|module| !module.bytes.is_empty()));
        modules.push(module);
    })
    .ok()?;
    modules.into_iter().collect()
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let outline = Outline { length: file.len() as u64, tail: file.to_vec() };
    assert_eq!(unpack(file, Some(&outline)), unpack(file, None));
});
