// SPDX-License-Identifier: GPL-2.0-only
//! All that is printed passes through here, so that text from a file stays text.

use std::fmt::{Display, Write as _};
use std::io::{self, Write as _};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use krx_host::{Root, journal};
use krx_text::printable;
use serde::Serialize;

/// The version of every JSON document. Fields may be added without raising it.
const JSON_VERSION: u32 = 1;

/// In the order of severity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Success = 0,
    Findings = 1,
    Unverified = 2,
}

/// An error is printed, and counts as [`Exit::Unverified`].
pub type Outcome = Result<Exit, String>;

/// Standard output, held back until the progress bar is gone.
#[derive(Default)]
pub struct Text(String);

impl Text {
    pub fn line(&mut self, line: impl Display) {
        self.0.push_str(printable(&line.to_string()).trim_end());
        self.0.push('\n');
    }

    /// A label in a column of its own, and a value.
    pub fn field(&mut self, label: &str, value: impl Display) {
        self.line(format_args!("{label:<12}{value}"));
    }

    /// Like [`Text::field`], for a value of several lines' length.
    pub fn paragraph(&mut self, mut label: &str, value: &str) {
        const WIDTH: usize = 68;
        let mut line = String::new();
        for word in value.split(' ') {
            if !line.is_empty() && line.len() + word.len() > WIDTH {
                self.field(std::mem::take(&mut label), std::mem::take(&mut line));
            }
            line = line + word + " ";
        }
        self.field(label, line);
    }

    pub fn table<const N: usize>(
        &mut self,
        head: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) {
        // One long name must not widen every row.
        const WIDEST: usize = 48;
        let rows = rows
            .map(|row| row.map(|cell| if cell.is_empty() { "-".into() } else { printable(&cell) }));
        let rows: Vec<_> = [head.map(str::to_owned)].into_iter().chain(rows).collect();
        let widths: [usize; N] = std::array::from_fn(|column| {
            rows.iter().map(|row| row[column].chars().count().min(WIDEST)).max().unwrap_or(0)
        });
        for row in &rows {
            let cells: Vec<_> =
                row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
            self.line(cells.join("  "));
        }
    }

    pub fn json(&mut self, format: &str, content: &impl Serialize) {
        self.0.push_str(&json(format, content));
    }

    pub fn print(&self) -> Result<(), String> {
        let mut stdout = io::stdout().lock();
        (stdout.write_all(self.0.as_bytes()).and_then(|()| stdout.flush()))
            .map_err(|error| format!("cannot write the output: {error}"))
    }
}

/// A versioned document in ASCII: JSON itself would let some control characters through.
pub fn json(format: &str, content: &impl Serialize) -> String {
    #[derive(Serialize)]
    struct Document<'a, T> {
        format: &'a str,
        format_version: u32,
        #[serde(flatten)]
        content: T,
    }
    let document = Document { format, format_version: JSON_VERSION, content };
    let unicode = serde_json::to_string_pretty(&document).expect("all our keys are strings");
    let mut ascii = String::with_capacity(unicode.len());
    for unit in unicode.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ ..0x7f) => ascii.push(byte.into()),
            _ => drop(write!(ascii, "\\u{unit:04x}")),
        }
    }
    ascii + "\n"
}

pub fn warn(message: impl Display) {
    // With standard error closed there is nobody left to tell.
    drop(writeln!(io::stderr(), "krx-modtool: {}", printable(&message.to_string())));
}

pub fn save(path: &Path, content: &str) -> Result<(), String> {
    krx_host::replace_file(path, content.as_bytes())
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
}

/// Falls back on standard error, so that no event is lost for want of journald.
pub fn event(root: &Root, kind: journal::Kind, message: &str, fields: &[(&str, String)]) {
    let fields: Vec<_> = fields.iter().map(|(name, value)| (*name, printable(value))).collect();
    if let Err(error) = journal::send(root, kind, &printable(message), &fields) {
        warn(format_args!("{message} (not sent to the journal: {error})"));
    }
}

/// "1 module", "2 modules".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, and how many are left out.
pub fn some_of<'a>(items: impl IntoIterator<Item = &'a String>) -> String {
    const SHOWN: usize = 3;
    let mut items = items.into_iter().map(String::as_str);
    let shown = items.by_ref().take(SHOWN).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

pub fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
