// SPDX-License-Identifier: GPL-2.0-only
//! Text from files, made safe to show.

/// Spells out control and invisible characters, so that a name cannot drive the terminal.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\'' | '"' => safe.push(character),
            _ => safe.extend(character.escape_debug()),
        }
    }
    safe
}
