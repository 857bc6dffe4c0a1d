// SPDX-License-Identifier: GPL-2.0-only
//! An RPM package: a lead, a signature header, a main header and a cpio payload.

use crate::{Error, Visitor, codec, peek::Peek, walk_cpio_run};

pub const MAGIC: &[u8] = &[0xed, 0xab, 0xee, 0xdb];
const HEADER_MAGIC: [u8; 4] = [0x8e, 0xad, 0xe8, 0x01];
const LEAD_SIZE: u64 = 96;
const INDEX_ENTRY_SIZE: u64 = 16;

pub fn walk(source: &mut Peek<'_>, visitor: &mut Visitor<'_>) -> Result<(), Error> {
    source.skip(LEAD_SIZE)?;
    // Only the signature header is padded.
    let signature = header_size(source)?;
    source.skip(signature.next_multiple_of(8))?;
    let main = header_size(source)?;
    source.skip(main)?;
    if source.peek(1)?.is_empty() {
        return Err(Error::CutOff);
    }
    codec::with_plain(source, visitor.budget, |payload| walk_cpio_run(payload, visitor))
}

/// Reads the start of a header, and returns the size of the rest.
fn header_size(source: &mut Peek<'_>) -> Result<u64, Error> {
    if source.array()? != HEADER_MAGIC {
        return Err(Error::damaged("an RPM header has no magic number"));
    }
    source.skip(4)?;
    let entries = u32::from_be_bytes(source.array()?);
    let data = u32::from_be_bytes(source.array()?);
    Ok(u64::from(entries) * INDEX_ENTRY_SIZE + u64::from(data))
}
