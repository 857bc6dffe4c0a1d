// SPDX-License-Identifier: GPL-2.0-only
//! An RPM package: a lead, a signature header, a main header and a cpio payload.

use crate::{Error, Visitor, codec, peek::Peek, walk_cpio_run};

pub const MAGIC: &[u8] = &[0xed, 0xab, 0xee, 0xdb];
const HEADER_MAGIC: [u8; 4] = [0x8e, 0xad, 0xe8, 0x01];
const LEAD_SIZE: u64 = 96;
const INDEX_ENTRY_SIZE: u64 = 16;
/// The signature header's tag for the size of all that follows it. Packages over 4 GiB lack it.
const SIZE_TAG: u64 = 1000;

pub fn walk(source: &mut Peek<'_>, visitor: &mut Visitor<'_>) -> Result<(), Error> {
    source.skip(LEAD_SIZE)?;
    let rest = read_signature_header(source)?;
    let length = source.position + rest.unwrap_or(0);
    visitor.expect_length(length)?;
    let (entries, data) = header_sizes(source)?;
    source.skip(entries * INDEX_ENTRY_SIZE + data)?;
    if source.peek(1)?.is_empty() {
        return Err(Error::CutOff);
    }
    codec::with_plain(source, visitor.budget, |payload| walk_cpio_run(payload, visitor))?;
    if source.position < length { Err(Error::CutOff) } else { Ok(()) }
}

/// Returns the size that it declares for the rest of the package.
fn read_signature_header(source: &mut Peek<'_>) -> Result<Option<u64>, Error> {
    let (entries, data) = header_sizes(source)?;
    let mut size_offset = None;
    for _ in 0..entries {
        let [tag, _kind, offset, _count] =
            [number(source)?, number(source)?, number(source)?, number(source)?];
        if tag == SIZE_TAG && offset + 4 <= data {
            size_offset = Some(offset);
        }
    }
    // Only the signature header is padded.
    let end = source.position + data.next_multiple_of(8);
    let size = size_offset.map(|offset| source.skip(offset).and_then(|()| number(source)));
    let size = size.transpose()?;
    source.skip(end - source.position)?;
    Ok(size)
}

/// Reads the start of a header, and returns its number of entries and the size of their data.
fn header_sizes(source: &mut Peek<'_>) -> Result<(u64, u64), Error> {
    if source.array()? != HEADER_MAGIC {
        return Err(Error::damaged("an RPM header has no magic number"));
    }
    source.skip(4)?;
    Ok((number(source)?, number(source)?))
}

fn number(source: &mut Peek<'_>) -> Result<u64, Error> {
    Ok(u32::from_be_bytes(source.array()?).into())
}
