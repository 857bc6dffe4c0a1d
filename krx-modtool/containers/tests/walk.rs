// SPDX-License-Identifier: GPL-2.0-only
//! Containers built here byte by byte. tests/modtool has those that the real tools write.

use std::io::{self, Read, Write};

use krx_containers::{
    BOMB_GRACE, Codec, Error, LARGE_MODULE, MAX_MODULE_SIZE, MAX_MODULES, Outline, module_name,
    read_module, walk,
};

const MODULE: &[u8] = b"\x7fELF\x02\x01 for x86-64 \x3e\0 and the rest";
const CODECS: [Codec; 3] = [Codec::Gzip, Codec::Xz, Codec::Zstd];
type Found = Vec<(Option<String>, Vec<u8>)>;

fn unpack_stream(file: &mut dyn Read, outline: Option<&Outline>) -> Result<Found, Error> {
    let mut found = Vec::new();
    walk(file, outline, &mut |entry| {
        let module = read_module(entry.content, entry.budget, &mut || ());
        found.push(module.map(|module| (entry.member, module.bytes)));
    })?;
    found.into_iter().collect()
}

fn unpack(mut file: &[u8]) -> Result<Found, Error> {
    unpack_stream(&mut file, None)
}

fn outline(file: &[u8]) -> Outline {
    Outline { length: file.len() as u64, tail: file.to_vec() }
}

/// The error that comes before any module is visited.
fn early_error(mut file: &[u8], outline: &Outline) -> Option<Error> {
    let mut visited = false;
    walk(&mut file, Some(outline), &mut |_| visited = true).err().filter(|_| !visited)
}

fn members(paths: &[&str]) -> Result<Found, Error> {
    Ok(paths.iter().map(|&path| (Some(path.to_owned()), MODULE.to_vec())).collect())
}

fn compress(codec: Codec, plain: &[u8]) -> Vec<u8> {
    match codec {
        Codec::Gzip => {
            let mut encoder =
                flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(plain).unwrap();
            encoder.finish().unwrap()
        }
        Codec::Xz => liblzma::encode_all(plain, 0).unwrap(),
        Codec::Zstd => zstd::encode_all(plain, 1).unwrap(),
    }
}

fn sign(module: &[u8], claimed_length: u32) -> Vec<u8> {
    let descriptor = [0, 0, 2, 0, 0, 0, 0, 0];
    [module, b"pkcs7", &descriptor, &claimed_length.to_be_bytes(), b"~Module signature appended~\n"]
        .concat()
}

fn cpio_entry(name: &str, mode: usize, links: usize, content: &[u8]) -> Vec<u8> {
    let fields = [1, mode, 0, 0, links, 0, content.len(), 0, 0, 0, 0, name.len() + 1, 0];
    let mut entry =
        format!("070701{}{name}\0", fields.map(|field| format!("{field:08X}")).concat())
            .into_bytes();
    entry.resize(entry.len().next_multiple_of(4), 0);
    entry.extend(content);
    entry.resize(entry.len().next_multiple_of(4), 0);
    entry
}

fn cpio(files: &[(&str, &[u8])]) -> Vec<u8> {
    let entries = files.iter().flat_map(|(name, content)| cpio_entry(name, 0o100_644, 1, content));
    entries.chain(cpio_entry("TRAILER!!!", 0, 1, b"")).collect()
}

fn rpm(payload: &[u8]) -> Vec<u8> {
    let header = b"\x8e\xad\xe8\x01\0\0\0\0\0\0\0\x01\0\0\0\x03an index entry..abc";
    [b"\xed\xab\xee\xdb".as_slice(), &[0; 92], header, &[0; 5], header, payload].concat()
}

fn deb(codec: Codec, path: &str) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(MODULE.len() as u64);
    tar.append_data(&mut header, path, MODULE).unwrap();
    let data = compress(codec, &tar.into_inner().unwrap());
    let head = |name: &str, size: usize| format!("{name:<48}{size:<10}`\n");
    let start =
        format!("!<arch>\n{}2.0\n{}odd\n", head("debian-binary", 4), head("control.tar", 3));
    [start.as_bytes(), head("data.tar.any", data.len()).as_bytes(), &data].concat()
}

fn samples() -> Vec<Vec<u8>> {
    let each = |codec| {
        let archive = compress(codec, &cpio(&[("a.ko.xz", &compress(Codec::Xz, MODULE))]));
        [compress(codec, &sign(MODULE, 5)), rpm(&archive), archive, deb(codec, "a.ko")]
    };
    CODECS.into_iter().flat_map(each).chain([cpio(&[("a.ko", MODULE)])]).collect()
}

#[test]
fn a_module_reads_the_same_however_it_is_wrapped() {
    let expected = Ok(vec![(None, MODULE.to_vec())]);
    for plain in [MODULE.to_vec(), sign(MODULE, 5)] {
        assert_eq!(unpack(&plain), expected);
        for codec in CODECS {
            assert_eq!(unpack(&compress(codec, &plain)), expected);
            let (head, tail) = plain.split_at(2);
            assert_eq!(unpack(&[compress(codec, head), compress(codec, tail)].concat()), expected);
        }
    }
}

#[test]
fn only_the_outer_signature_is_removed() {
    assert_eq!(unpack(&sign(&sign(MODULE, 5), 5)), Ok(vec![(None, sign(MODULE, 5))]));
}

#[test]
fn a_signature_that_covers_the_whole_file_is_damage() {
    for length in [MODULE.len() as u32 + 5, u32::MAX] {
        assert!(matches!(unpack(&sign(MODULE, length)), Err(Error::Damaged(_))));
    }
}

#[test]
fn an_initramfs_is_any_sequence_of_archives() {
    let archive = |name| cpio(&[("init", b"#!/bin/sh"), (name, MODULE)]);
    let parts = [
        archive("./a.ko"),
        vec![0; 512],
        compress(Codec::Zstd, &[archive("b.ko"), archive("c.ko")].concat()),
        compress(Codec::Gzip, &archive("d.ko")),
        vec![0; 3],
        compress(Codec::Xz, &archive("e.ko")),
        archive("f.ko"),
    ];
    assert_eq!(unpack(&parts.concat()), members(&["a.ko", "b.ko", "c.ko", "d.ko", "e.ko", "f.ko"]));
    assert_eq!(unpack(&parts[2..].concat()), members(&["b.ko", "c.ko", "d.ko", "e.ko", "f.ko"]));
}

#[test]
fn links_are_not_modules() {
    let links =
        [cpio_entry("soft.ko", 0o120_777, 1, b"a.ko"), cpio_entry("hard.ko", 0o100_644, 2, b"")];
    assert_eq!(unpack(&[links.concat(), cpio(&[("a.ko", MODULE)])].concat()), members(&["a.ko"]));
    assert_eq!(unpack(&cpio(&[("empty.ko", b"")])), Err(Error::Empty));
}

#[test]
fn packages_keep_long_paths() {
    let path = format!("{}a.ko", "long/".repeat(40));
    for codec in CODECS {
        assert_eq!(unpack(&deb(codec, &path)), members(&[&path]));
        assert_eq!(unpack(&rpm(&compress(codec, &cpio(&[(&path, MODULE)])))), members(&[&path]));
    }
    assert!(matches!(unpack(&deb(Codec::Zstd, &"a/".repeat(3000))), Err(Error::Damaged(_))));
    assert!(matches!(unpack(&cpio(&[(&"a/".repeat(3000), MODULE)])), Err(Error::Damaged(_))));
}

#[test]
fn no_cut_goes_unnoticed() {
    for sample in samples() {
        assert_eq!(unpack(&sample).unwrap().len(), 1);
        for length in 0..sample.len() {
            assert!(unpack(&sample[..length]).is_err(), "{length} of {sample:x?}");
        }
    }
}

#[test]
fn a_pipe_that_gives_one_byte_at_a_time_reads_the_same() {
    struct Trickle<'a>(&'a [u8]);
    impl Read for Trickle<'_> {
        fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
            self.0.read(&mut buffer[..1])
        }
    }
    for sample in samples() {
        assert_eq!(unpack_stream(&mut Trickle(&sample), None), unpack(&sample));
    }
}

#[test]
fn nesting_has_an_end() {
    let inner = cpio(&[("a.ko", MODULE)]);
    assert_eq!(unpack(&cpio(&[("a.ko", &inner)])), Err(Error::UnknownFormat));
    let twice = compress(Codec::Gzip, &compress(Codec::Xz, MODULE));
    assert_eq!(unpack(&twice), Err(Error::CompressedTwice));
    assert_eq!(unpack(&cpio(&[("a.ko", &twice)])), Err(Error::CompressedTwice));
}

#[test]
fn bombs_share_one_allowance() {
    let mut half = MODULE.to_vec();
    half.resize(BOMB_GRACE as usize * 2 / 3, 0);
    let half = compress(Codec::Zstd, &half);
    assert!(unpack(&cpio(&[("a.ko", &half)])).is_ok());
    assert_eq!(unpack(&cpio(&[("a.ko", &half), ("b.ko", &half)])).err(), Some(Error::Bomb));
    assert_eq!(unpack(&[half.as_slice(), &half].concat()).err(), Some(Error::Bomb));
}

#[test]
fn the_size_limit_is_exact_and_large_modules_are_announced() {
    let read = |size: u64| {
        let mut announced = false;
        let mut file = MODULE.chain(io::repeat(0)).take(size);
        let module = read_module(&mut file, &Default::default(), &mut || announced = true);
        (module.map(|module| module.bytes.len() as u64), announced)
    };
    assert_eq!(read(LARGE_MODULE - 1), (Ok(LARGE_MODULE - 1), false));
    assert_eq!(read(MAX_MODULE_SIZE), (Ok(MAX_MODULE_SIZE), true));
    assert_eq!(read(MAX_MODULE_SIZE + 1), (Err(Error::TooLarge), true));
}

#[test]
fn an_outline_refuses_nothing_that_is_whole() {
    for sample in samples() {
        for padding in 0..20 {
            let file = [sample.clone(), vec![0; padding]].concat();
            assert_eq!(unpack_stream(&mut file.as_slice(), Some(&outline(&file))), unpack(&sample));
        }
    }
}

#[test]
fn a_declared_size_is_refused_from_one_byte_past_the_limit() {
    for (size, is_refused) in [(MAX_MODULE_SIZE, false), (MAX_MODULE_SIZE + 1, true)] {
        let expect = |error: Error| is_refused.then_some(error);
        let plain = Outline { length: size, tail: Vec::new() };
        assert_eq!(early_error(MODULE, &plain), expect(Error::TooLarge));

        let gzip = Outline { length: 0, tail: (size as u32).to_le_bytes().to_vec() };
        let error = early_error(&compress(Codec::Gzip, MODULE), &gzip);
        assert_eq!(error, expect(Error::TooLargeOrCutOff));

        // Two blocks, of 2^28 - 1 bytes and of the rest.
        let rest = (size - (1 << 28) + 1) as u8;
        let index = [0, 2, 9, 0xff, 0xff, 0xff, 0x7f, 9, rest, 0, 0, 0];
        let xz = outline(&[&index[..], b"crc.crc.\x03\0\0\0\0\0YZ\0\0\0\0"].concat());
        assert_eq!(early_error(&compress(Codec::Xz, MODULE), &xz), expect(Error::TooLarge));

        let frame = [b"\x28\xb5\x2f\xfd\x80\0", &(size as u32).to_le_bytes()[..]].concat();
        let zstd = [&frame[..], &(MODULE.len() << 3).to_le_bytes()[..3], MODULE].concat();
        for file in [cpio(&[("a.ko.zst", &zstd)]), zstd] {
            assert_eq!(unpack(&file) == Err(Error::TooLarge), is_refused);
        }

        let mut archive = cpio(&[("a.ko", MODULE)]);
        archive[54..62].copy_from_slice(format!("{size:08X}").as_bytes());
        let error = early_error(&archive, &outline(&archive));
        assert_eq!(error, expect(Error::MemberTooLarge("a.ko".to_owned())));
    }
}

#[test]
fn a_large_module_is_judged_by_its_header_before_it_is_held() {
    let read = |machine: u8, section_table: u64| {
        let mut module = MODULE.to_vec();
        module.resize(LARGE_MODULE as usize, 0);
        module[18] = machine;
        module[40..48].copy_from_slice(&section_table.to_le_bytes());
        let mut announced = false;
        let result = read_module(&mut &module[..], &Default::default(), &mut || announced = true);
        (result.err(), announced)
    };
    assert_eq!(read(62, MAX_MODULE_SIZE), (None, true));
    assert_eq!(read(62, MAX_MODULE_SIZE + 1), (Some(Error::TooLarge), false));
    assert_eq!(read(183, 0), (Some(Error::ForeignArchitecture), false));
}

#[test]
fn the_number_of_modules_is_limited() {
    let count =
        |modules| walk(&mut cpio(&vec![("a.ko", MODULE); modules]).as_slice(), None, &mut |_| ());
    assert_eq!(count(MAX_MODULES), Ok(()));
    assert_eq!(count(MAX_MODULES + 1), Err(Error::TooManyModules));
}

#[test]
fn names_follow_kmod() {
    assert_eq!(module_name("/lib/snd-hda.ko.zst").as_deref(), Some("snd_hda"));
    for other in ["a.ko.debug", "a.ko/b", ".ko", "a.kox"] {
        assert_eq!(module_name(other), None);
    }
}
