// SPDX-License-Identifier: GPL-2.0-only
//! Policy files, and the text that the kernel gets for them.

use krx_policy::{Digest, Expiry, KernelPolicy, MAX_FILE_SIZE, MAX_HASHES, Mistake, Mode, Policy};

const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn read(content: impl AsRef<[u8]>) -> Result<Policy, Mistake> {
    let mut policy = Policy::default();
    policy.add_file("p.toml", content.as_ref()).map(|()| policy)
}

fn exception(hash: impl std::fmt::Display, more: &str) -> String {
    format!("[[exception]]\nsha256 = \"{hash}\"\nreason = \"Café\"\n{more}\n")
}

fn compile(text: &str) -> Result<KernelPolicy, Mistake> {
    KernelPolicy::compile(&read(text)?, |_| Vec::new())
}

#[test]
fn the_digest_is_sha256() {
    assert_eq!(Digest::of(b"abc").to_string(), ABC);
    assert_eq!(Digest::from_hex(&ABC.to_uppercase()), Some(Digest::of(b"abc")));
    assert_eq!(Digest::from_hex(&"é".repeat(32)), None);
}

#[test]
fn the_kernel_gets_its_format_and_we_read_it_back() {
    let text = format!(
        "version = 1\nmode = 'audit'\nlock = true\n{}",
        exception(ABC, "expires = 2030-01-01")
    );
    let compiled = compile(&text).unwrap();
    let expected = format!("krx-policy 1\nmode audit\nallow {ABC} 1893456000\nlock\nend\n");
    assert_eq!(compiled.to_string(), expected);
    assert_eq!(KernelPolicy::parse(&expected), Some(compiled));
    assert!((0..expected.len()).all(|cut| KernelPolicy::parse(&expected[..cut]).is_none()));
    assert_eq!(compile("# nothing\n").unwrap().to_string(), "krx-policy 1\nmode enforce\nend\n");
}

#[test]
fn editors_change_nothing() {
    let clean = format!("version = 1\nmode = \"off\"\n{}", exception(ABC, "expires = 2030-01-01"));
    let expected = read(&clean).unwrap();
    let marked = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    for variant in [
        clean.trim_end().into(),
        clean.replace('\n', "\r").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into_bytes(),
    ] {
        assert_eq!(read(Vec::<u8>::as_slice(&variant)).unwrap(), expected);
    }
}

#[test]
fn a_moment_may_be_written_in_several_ways() {
    for moment in
        ["2030-01-01", "'2030-01-01'", "2030-01-01T00:00:00Z", "2030-01-01 02:30:00+02:30"]
    {
        let policy =
            read(format!("version = 1\n{}", exception(ABC, &format!("expires = {moment}"))));
        assert_eq!(policy.unwrap().exceptions[0].expires, Expiry::At(1_893_456_000), "{moment}");
    }
    assert!(Expiry::At(5).has_passed(5) && !Expiry::At(5).has_passed(4));
    assert!(!Expiry::Never.has_passed(u64::MAX));
}

#[test]
fn each_mistake_names_its_line() {
    let with = |more: &str| format!("version = 1\n{}", exception(ABC, more));
    for (text, line, words) in [
        ("\nmode = 'off'".into(), 2, "no version"),
        ("version = 2\nnovelty = 1".into(), 1, "newer krx-modtool"),
        ("version = 1\nmode = off".into(), 2, "not valid TOML"),
        ("version = 1\nmode = 'Off'".into(), 2, "mode must be"),
        ("version = 1\nmode = 'off'\nmode = 'off'".into(), 3, "duplicate"),
        ("version = 1\nlock = 'yes'".into(), 2, "true or false"),
        ("version = 1\nmin_entropy_bits = '30'".into(), 2, "from 0 to 1024, without quotes"),
        ("version = 1\nmin_entropy_bits = 1025".into(), 2, "from 0 to 1024"),
        ("version = 1\nmin_entropy_bits = -1".into(), 2, "from 0 to 1024"),
        ("version = 1\nmin_function_percent = 0.97".into(), 2, "whole number from 1 to 100"),
        ("version = 1\nmin_function_percent = 0".into(), 2, "from 1 to 100"),
        ("version = 1\nrequire_movable = 1".into(), 2, "true or false"),
        ("version = 1\n\nmdoe = 'off'".into(), 3, "unknown key \"mdoe\""),
        ("version = 1\n[exception]\nreason = 'x'".into(), 2, "two brackets"),
        ("version = 1\n[[exception]]\ndkms = 'zfs'".into(), 2, "needs a reason"),
        ("version = 1\n[[exception]]\ndkms = 'zfs'\nreason = ' '".into(), 4, "reason must be"),
        ("version = 1\n[[exception]]\nreason = 'x'".into(), 2, "exactly one"),
        ("version = 1\n[[exception]]\ndkms = '../x'".into(), 3, "dkms must be"),
        (format!("version = 1\n{}", exception(&ABC[1..], "")), 3, "64 hexadecimal"),
        (with("dkms = 'zfs'"), 2, "exactly one"),
        (with("mode = 'off'"), 5, "above the first"),
        (with("expires = '01/02/2030'"), 5, "expires must be"),
        (with("expires = 2030-01-01T00:00:00"), 5, "its zone"),
        // The kernel would take second 0 for "never".
        (with("expires = 1970-01-01"), 5, "after 1970"),
    ] {
        let mistake = read(&text).unwrap_err().to_string();
        assert!(
            mistake.starts_with(&format!("p.toml:{line}: ")) && mistake.contains(words),
            "{text}: {mistake}"
        );
    }
    assert!(
        read(b"version = 1\n# caf\xe9").unwrap_err().to_string().starts_with("p.toml:2: not UTF-8")
    );
}

#[test]
fn a_later_file_overrides_and_a_faulty_one_changes_nothing() {
    let mut policy =
        read(format!("version = 1\nmode = 'off'\nlock = true\n{}", exception(ABC, ""))).unwrap();
    policy
        .add_file("b", format!("version = 1\nmode = 'audit'\n{}", exception(ABC, "")).as_bytes())
        .unwrap();
    assert_eq!((policy.mode, policy.lock, policy.exceptions.len()), (Mode::Audit, true, 2));
    let before = policy.clone();
    assert!(policy.add_file("c", b"version = 1\nmode = 'off'\nlock = 1").is_err());
    assert_eq!(policy, before);
}

#[test]
fn a_requirement_is_overridden_key_by_key_and_reaches_the_kernel() {
    let mut policy = read("version = 1\nmin_entropy_bits = 30\nrequire_movable = true").unwrap();
    let mut text_after = |settings: &str| {
        policy.add_file("b", format!("version = 1\n{settings}").as_bytes()).unwrap();
        let compiled = KernelPolicy::compile(&policy, |_| Vec::new()).unwrap();
        assert_eq!(KernelPolicy::parse(&compiled.to_string()).as_ref(), Some(&compiled));
        compiled.to_string().replace("krx-policy 1\nmode enforce\n", "")
    };
    assert_eq!(text_after(""), "require bits=30 percent=100 movable=1\nend\n");
    assert_eq!(
        text_after("min_function_percent = 97"),
        "require bits=30 percent=97 movable=1\nend\n"
    );
    assert_eq!(text_after("min_entropy_bits = 0"), "require bits=0 percent=97 movable=1\nend\n");
    assert_eq!(text_after("require_movable = false"), "end\n");
}

#[test]
fn the_longer_of_two_exceptions_holds() {
    let (short, long) = (exception(ABC, "expires = 2030-01-01"), exception(ABC, ""));
    for text in [format!("version = 1\n{short}{long}"), format!("version = 1\n{long}{short}")] {
        assert_eq!(
            compile(&text).unwrap().allowed.into_values().collect::<Vec<_>>(),
            [Expiry::Never]
        );
    }
}

#[test]
fn limits_are_exact() {
    let many = |count: usize| {
        let exceptions: String = (0..count).map(|n| exception(format!("{n:064x}"), "")).collect();
        compile(&format!("version = 1\n{exceptions}"))
    };
    assert_eq!(many(MAX_HASHES).unwrap().allowed.len(), MAX_HASHES);
    assert_eq!(many(MAX_HASHES + 1).unwrap_err().place.line, Some(2 + 4 * MAX_HASHES));
    assert!(read("#".repeat(MAX_FILE_SIZE)).is_ok());
    assert!(read("#".repeat(MAX_FILE_SIZE + 1)).unwrap_err().message.contains("larger than"));
}
