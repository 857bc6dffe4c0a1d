// SPDX-License-Identifier: GPL-2.0-only
//! A Debian package: an ar archive whose files are in the member data.tar, as deb(5) describes.

use std::io::{self, Read};

use tar::{Archive, EntryType, PaxExtensions};

use crate::peek::{Exactly, Peek};
use crate::{Error, MAX_PATH, Visitor, codec};

pub const MAGIC: &[u8] = b"!<arch>\n";
/// A pax header holds a path and perhaps extended attributes.
const MAX_PAX_HEADER: usize = 1 << 20;

pub fn walk(source: &mut Peek<'_>, visitor: &mut Visitor<'_>) -> Result<(), Error> {
    source.skip(MAGIC.len() as u64)?;
    if !source.peek(16)?.starts_with(b"debian-binary") {
        return Err(Error::Unsupported("an ar archive that is not a Debian package"));
    }
    loop {
        let header: [u8; 60] = source.array()?;
        let size: u64 = String::from_utf8_lossy(&header[48..58])
            .trim_end()
            .parse()
            .map_err(|_| Error::damaged("an ar header has no size"))?;
        visitor.expect_length(source.position + size)?;
        if header.starts_with(b"data.tar") {
            let mut data = Exactly { inner: source, left: size };
            let budget = visitor.budget;
            return codec::with_plain(&mut Peek::new(&mut data), budget, |tar| {
                walk_tar(tar, visitor)
            });
        }
        source.skip(size.next_multiple_of(2))?;
    }
}

fn walk_tar(source: &mut Peek<'_>, visitor: &mut Visitor<'_>) -> Result<(), Error> {
    let mut archive = Archive::new(&mut *source);
    let mut long_path = None;
    // Raw, because the tar crate would hold a long name of any size in memory.
    for entry in archive.entries()?.raw(true) {
        let mut entry = entry?;
        match entry.header().entry_type() {
            EntryType::GNULongName => {
                let mut path = read_bounded(&mut entry, MAX_PATH)?;
                path.retain(|&byte| byte != 0);
                long_path = Some(path);
            }
            EntryType::XHeader => {
                long_path = pax_path(&read_bounded(&mut entry, MAX_PAX_HEADER)?)?.or(long_path);
            }
            EntryType::GNULongLink => {}
            EntryType::GNUSparse => return Err(Error::Unsupported("a sparse file in a package")),
            EntryType::Regular | EntryType::Continuous => {
                let path = long_path.take().unwrap_or_else(|| entry.path_bytes().into_owned());
                let left = entry.size();
                visitor.member(&path, &mut Exactly { inner: &mut entry, left })?;
            }
            _ => long_path = None,
        }
    }
    // The compressed stream's checksum comes after the end of the archive.
    io::copy(source, &mut io::sink())?;
    Ok(())
}

fn pax_path(header: &[u8]) -> Result<Option<Vec<u8>>, Error> {
    let mut path = None;
    for record in PaxExtensions::new(header) {
        let record = record?;
        if record.key_bytes() == b"path" {
            path = Some(read_bounded(&mut record.value_bytes(), MAX_PATH)?);
        }
    }
    Ok(path)
}

fn read_bounded(field: &mut dyn Read, limit: usize) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    if field.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        return Err(Error::damaged(format!("a tar header is longer than {limit} bytes")));
    }
    Ok(bytes)
}
