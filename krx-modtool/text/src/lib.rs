// SPDX-License-Identifier: GPL-2.0-only
//! Text from files: read as editors and shells save it, and shown without acting on the reader.

mod time;

pub use time::{parse_time, rfc3339};

/// Decodes UTF-8, or UTF-16 with a byte-order mark, and ends every line with a line feed.
///
/// # Errors
/// The number of the first line that is in neither encoding.
pub fn decode(bytes: &[u8]) -> Result<String, usize> {
    let text = match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes)?,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec())
            .map_err(|error| line_at(rest, error.utf8_error().valid_up_to()))?,
    };
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, usize> {
    const UNPAIRED_SURROGATE: u16 = 0xd800;
    let units = bytes.chunks(2).map(|pair| pair.try_into().map_or(UNPAIRED_SURROGATE, unit));
    let mut text = String::new();
    for character in char::decode_utf16(units) {
        text.push(character.map_err(|_| line_at(text.as_bytes(), text.len()))?);
    }
    Ok(text)
}

fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text[..offset].iter().filter(|&&byte| byte == b'\n').count()
}

/// Spells out whatever could act on a terminal or reorder a line, so that text stays text.
#[must_use]
pub fn printable(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for character in text.chars() {
        let invisible = matches!(character,
            '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}');
        if invisible || character.is_control() {
            result.extend(character.escape_default());
        } else {
            result.push(character);
        }
    }
    result
}
