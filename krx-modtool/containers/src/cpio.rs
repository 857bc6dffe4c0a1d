// SPDX-License-Identifier: GPL-2.0-only
//! The "newc" cpio format, which both an initramfs and an RPM's payload use.

use std::io::Read;

use crate::peek::{Exactly, Peek};
use crate::{Error, MAX_PATH, Visitor};

const HEADER_SIZE: usize = 110;
const FILE_TYPE: u64 = 0o170_000;
const REGULAR_FILE: u64 = 0o100_000;

/// The header is a magic of 6 bytes and then fields of 8 hexadecimal digits, in this order.
#[derive(Clone, Copy)]
enum Field {
    Mode = 1,
    Links = 4,
    FileSize = 6,
    NameSize = 11,
}

pub fn starts(head: &[u8]) -> bool {
    head.starts_with(b"07070")
}

/// Walks one archive, up to and including its trailer.
pub fn walk(source: &mut Peek<'_>, visitor: &mut Visitor<'_>) -> Result<(), Error> {
    loop {
        let header: [u8; HEADER_SIZE] = source.array()?;
        match &header[..6] {
            b"070701" | b"070702" => {}
            b"070707" => return Err(Error::Unsupported("the old portable cpio format")),
            b"07070X" => return Err(Error::Unsupported("RPM's stripped cpio format")),
            _ => return Err(Error::damaged("a cpio header has no magic number")),
        }
        let name = read_name(source, field(&header, Field::NameSize)?)?;
        let size = field(&header, Field::FileSize)?;
        let regular = field(&header, Field::Mode)? & FILE_TYPE == REGULAR_FILE;
        // Of several hard links, only one carries the content.
        let bare_link = size == 0 && field(&header, Field::Links)? > 1;

        let mut content = Exactly { inner: source, left: size };
        if regular && !bare_link {
            visitor.member(&name, &mut content)?;
        }
        let unread = content.left;
        source.skip(unread + padding(size))?;
        if name == b"TRAILER!!!" {
            return Ok(());
        }
    }
}

fn read_name(source: &mut Peek<'_>, size: u64) -> Result<Vec<u8>, Error> {
    if size > MAX_PATH as u64 {
        return Err(Error::damaged(format!("a path is longer than {MAX_PATH} bytes")));
    }
    let mut name = vec![0; size as usize];
    source.read_exact(&mut name)?;
    source.skip(padding(HEADER_SIZE as u64 + size))?;
    // Some writers align the content by padding the name with more zeros.
    let end = name.iter().position(|&byte| byte == 0);
    name.truncate(end.ok_or_else(|| Error::damaged("a cpio path has no end"))?);
    Ok(name)
}

fn field(header: &[u8; HEADER_SIZE], field: Field) -> Result<u64, Error> {
    let digits = &header[6 + 8 * field as usize..][..8];
    digits
        .iter()
        .try_fold(0, |value, &digit| {
            Some((value << 4) | u64::from(char::from(digit).to_digit(16)?))
        })
        .ok_or_else(|| Error::damaged("a cpio header holds something other than a number"))
}

fn padding(size: u64) -> u64 {
    size.next_multiple_of(4) - size
}
