// SPDX-License-Identifier: GPL-2.0-only
//! The trailer that sign-file appends: a PKCS#7 message, a 12-byte descriptor and a marker.

use crate::Error;

const MARKER: &[u8] = b"~Module signature appended~\n";
/// The descriptor up to the length. Its only field that may be set is the type: 2, PKCS#7.
const PKCS7: [u8; 8] = [0, 0, 2, 0, 0, 0, 0, 0];

/// The length of `file` without its outermost signature, which is the one the kernel removes.
pub fn unsigned_length(file: &[u8]) -> Result<usize, Error> {
    let Some(rest) = file.strip_suffix(MARKER) else {
        return Ok(file.len());
    };
    let malformed = || Error::damaged("its signature trailer is malformed");
    let (rest, length) = rest.split_last_chunk().ok_or_else(malformed)?;
    let rest = rest.strip_suffix(&PKCS7).ok_or_else(malformed)?;
    let length = u32::from_be_bytes(*length) as usize;
    rest.len().checked_sub(length).filter(|&left| left > 0).ok_or_else(malformed)
}
