// SPDX-License-Identifier: GPL-2.0-only
//! What a file says of its own size, so that a large one is refused before it is unpacked.
//!
//! A declaration only ever refuses. A file that understates its size meets the limit as it is read.

use std::fs::File;
use std::os::unix::fs::FileExt;

use crate::{Codec, Error, MAX_MODULE_SIZE};

/// Anything smaller is read to its end, which is quick and names the fault more exactly.
pub const SMALL_FILE: u64 = 1 << 20;
/// Room for an xz index of about 2,000 blocks.
const TAIL_SIZE: usize = 16 << 10;
/// The longest zstd frame header.
pub const HEAD_SIZE: usize = 18;

/// What is known of a file before it is read.
pub struct Outline {
    pub length: u64,
    /// Its last bytes.
    pub tail: Vec<u8>,
}

impl Outline {
    /// There is none for a pipe or a small file.
    #[must_use]
    pub fn of(file: &File) -> Option<Self> {
        let length = file.metadata().ok().filter(std::fs::Metadata::is_file)?.len();
        if length < SMALL_FILE {
            return None;
        }
        let mut tail = vec![0; TAIL_SIZE];
        file.read_exact_at(&mut tail, length - TAIL_SIZE as u64).ok()?;
        Some(Self { length, tail })
    }

    /// Judges a file that is one module.
    pub(crate) fn screen_module(&self, codec: Option<Codec>) -> Result<(), Error> {
        match codec {
            None => within_limit(self.length),
            Some(Codec::Xz) => within_limit(last_xz_stream_size(&self.tail)?.unwrap_or(0)),
            // gzip has no end marker, so the last bytes of a cut file look like a size too.
            Some(Codec::Gzip) => {
                let size = self.tail.last_chunk().map_or(0, |&size| u32::from_le_bytes(size));
                within_limit(size.into()).map_err(|_| Error::TooLargeOrCutOff)
            }
            Some(Codec::Zstd) => Ok(()),
        }
    }
}

pub fn within_limit(size: u64) -> Result<(), Error> {
    if size > MAX_MODULE_SIZE { Err(Error::TooLarge) } else { Ok(()) }
}

/// Judges a module by the start of its file. Only zstd declares a size there.
pub fn screen_head(head: &[u8]) -> Result<(), Error> {
    within_limit(zstd::zstd_safe::get_frame_content_size(head).ok().flatten().unwrap_or(0))
}

/// Judges a module by its ELF header. Linkers put the section table last, so this shows the size
/// whatever the module is wrapped in.
pub fn screen_elf_header(module: &[u8]) -> Result<(), Error> {
    const LITTLE_ENDIAN_64: [u8; 2] = [2, 1];
    const X86_64: [u8; 2] = [62, 0];
    let Some(header) = module.first_chunk::<48>() else {
        return Ok(());
    };
    if header[4..6] != LITTLE_ENDIAN_64 || header[18..20] != X86_64 {
        return Err(Error::ForeignArchitecture);
    }
    within_limit(header.last_chunk().map_or(0, |&table_offset| u64::from_le_bytes(table_offset)))
}

/// Sums the index before the footer, as section 4 of the .xz file format lays it out.
fn last_xz_stream_size(tail: &[u8]) -> Result<Option<u64>, Error> {
    let padding = tail.iter().rev().take_while(|&&byte| byte == 0).count();
    let Some((rest, footer)) = tail[..tail.len() - padding].split_last_chunk::<12>() else {
        return Ok(None);
    };
    let [_, _, _, _, a, b, c, d, _, _, b'Y', b'Z'] = *footer else {
        return Err(Error::damaged("it is cut off, or other data follows the compressed stream"));
    };
    let index_size = (u32::from_le_bytes([a, b, c, d]) as usize + 1) * 4;
    Ok(rest.len().checked_sub(index_size).and_then(|start| sum_xz_index(&rest[start..])))
}

fn sum_xz_index(index: &[u8]) -> Option<u64> {
    let mut numbers =
        index.strip_prefix(&[0])?.split_inclusive(|&byte| byte < 0x80).map(|digits| {
            digits.iter().rev().fold(0, |number, &digit| (number << 7) | u64::from(digit & 0x7f))
        });
    let blocks = numbers.next()?;
    // Each block has its stored size, and then its plain one.
    (0..blocks).try_fold(0, |sum: u64, _| Some(sum.saturating_add(numbers.nth(1)?)))
}
