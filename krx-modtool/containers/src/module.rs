// SPDX-License-Identifier: GPL-2.0-only
//! One module file, reduced to the bytes that the kernel's gate sees.

use std::io::Read;

use crate::declared::{self, SMALL_FILE};
use crate::{Budget, Codec, Error, codec, peek::Peek, signature};

/// The largest module, uncompressed. The largest real ones reach 200 MB.
pub const MAX_MODULE_SIZE: u64 = 256 << 20;
/// From this size on, a caller that works in parallel should hold one module at a time.
pub const LARGE_MODULE: u64 = 16 << 20;

#[derive(Debug, PartialEq, Eq)]
pub struct Module {
    /// Uncompressed and without the signature.
    pub bytes: Vec<u8>,
    /// Whether it had a signature, by any key. The signature is not checked.
    pub signed: bool,
}

/// The name that kmod gives the module at `path`, or `None` if that is not a module's file name.
#[must_use]
pub fn module_name(path: &str) -> Option<String> {
    let (stem, suffix) = path.rsplit('/').next()?.rsplit_once(".ko")?;
    let known = ["", ".xz", ".zst", ".gz"].contains(&suffix);
    (known && !stem.is_empty()).then(|| stem.replace('-', "_"))
}

/// Decompresses a module and removes its signature. Calls `on_large` before it holds more than
/// [`LARGE_MODULE`] bytes.
///
/// # Errors
/// If the content is not ELF, is damaged, is past a limit, or is large and foreign.
pub fn read_module(
    content: &mut dyn Read,
    budget: &Budget,
    on_large: &mut dyn FnMut(),
) -> Result<Module, Error> {
    let mut bytes = Vec::new();
    let mut source = Peek::new(content);
    declared::screen_head(source.peek(declared::HEAD_SIZE)?)?;
    codec::with_plain(&mut source, budget, |plain| {
        expect_elf(plain)?;
        if fill(&mut bytes, plain, SMALL_FILE)? {
            declared::screen_elf_header(&bytes)?;
            if fill(&mut bytes, plain, LARGE_MODULE)? {
                on_large();
                fill(&mut bytes, plain, MAX_MODULE_SIZE)?;
            }
        }
        if plain.peek(1)?.is_empty() { Ok(()) } else { Err(Error::TooLarge) }
    })?;
    let length = signature::unsigned_length(&bytes)?;
    let signed = length < bytes.len();
    bytes.truncate(length);
    Ok(Module { bytes, signed })
}

/// Reads until `bytes` has this length, and tells whether the stream lasted.
fn fill(bytes: &mut Vec<u8>, stream: &mut dyn Read, length: u64) -> Result<bool, Error> {
    stream.take(length - bytes.len() as u64).read_to_end(bytes)?;
    Ok(bytes.len() as u64 == length)
}

pub fn expect_elf(plain: &mut Peek<'_>) -> Result<(), Error> {
    match plain.peek(8)? {
        [] => Err(Error::Empty),
        [0x7f, b'E', b'L', b'F', ..] => Ok(()),
        head if Codec::detect(head)?.is_some() => Err(Error::CompressedTwice),
        _ => Err(Error::UnknownFormat),
    }
}
