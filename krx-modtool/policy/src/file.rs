// SPDX-License-Identifier: GPL-2.0-only
//! One policy file, in TOML.

use std::fmt::Display;
use std::ops::RangeInclusive;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::requirement::{BITS, PERCENT};
use crate::{Digest, Exception, Expiry, MAX_FILE_SIZE, Mistake, Mode, Place, Subject, VERSION};

const SETTINGS: [&str; 6] =
    ["version", "mode", "lock", "min_entropy_bits", "min_function_percent", "require_movable"];

type Value<'a> = Spanned<DeValue<'a>>;

#[derive(Default)]
pub struct File {
    pub mode: Option<Mode>,
    pub lock: Option<bool>,
    pub min_entropy_bits: Option<u16>,
    pub min_function_percent: Option<u16>,
    pub require_movable: Option<bool>,
    pub exceptions: Vec<Exception>,
}

pub fn parse(name: &str, content: &[u8]) -> Result<File, Mistake> {
    if content.len() > MAX_FILE_SIZE {
        let limit = MAX_FILE_SIZE >> 20;
        return Err(Mistake::in_file(
            name,
            format!("larger than {limit} MiB; split it into drop-ins"),
        ));
    }
    let text = krx_text::decode(content).map_err(|line| Mistake {
        place: Place { file: name.to_owned(), line: Some(line) },
        message: "not UTF-8; save the file in that encoding".into(),
    })?;
    let reader = Reader { name, line_ends: text.match_indices('\n').map(|(at, _)| at).collect() };
    let table = DeTable::parse(&text).map_err(|error| Mistake {
        place: reader.place(error.span().map_or(0, |span| span.start)),
        message: format!("not valid TOML: {}", error.message()),
    })?;
    reader.file(table.get_ref())
}

struct Reader<'a> {
    name: &'a str,
    line_ends: Vec<usize>,
}

impl Reader<'_> {
    fn place(&self, offset: usize) -> Place {
        let line = 1 + self.line_ends.partition_point(|&end| end < offset);
        Place { file: self.name.to_owned(), line: Some(line) }
    }

    fn mistake<T>(&self, at: &Spanned<T>, message: impl Display) -> Mistake {
        Mistake { place: self.place(at.span().start), message: message.to_string() }
    }

    /// Converts the value of `key`, if there is one. `wanted` completes the sentence "KEY must be".
    fn optional<T>(
        &self,
        table: &DeTable<'_>,
        key: &str,
        wanted: &str,
        convert: impl Fn(&DeValue<'_>) -> Option<T>,
    ) -> Result<Option<T>, Mistake> {
        let wrong = |value| self.mistake(value, format!("{key} must be {wanted}"));
        table.get(key).map(|value| convert(value.get_ref()).ok_or_else(|| wrong(value))).transpose()
    }

    fn switch(&self, table: &DeTable<'_>, key: &str) -> Result<Option<bool>, Mistake> {
        self.optional(table, key, "true or false, without quotes", |value| value.as_bool())
    }

    fn number(
        &self,
        table: &DeTable<'_>,
        key: &str,
        range: RangeInclusive<u16>,
    ) -> Result<Option<u16>, Mistake> {
        let wanted =
            format!("a whole number from {} to {}, without quotes", range.start(), range.end());
        self.optional(table, key, &wanted, |value| {
            let number = value.as_integer()?;
            u16::from_str_radix(number.as_str(), number.radix())
                .ok()
                .filter(|number| range.contains(number))
        })
    }

    fn only_keys(&self, table: &DeTable<'_>, known: &[&str], hint: &str) -> Result<(), Mistake> {
        let unknown = table.keys().filter(|key| !known.contains(&key.get_ref().as_ref()));
        unknown.min_by_key(|key| key.span().start).map_or(Ok(()), |key| {
            Err(self.mistake(key, format!("unknown key {:?}; {hint}", key.get_ref())))
        })
    }

    fn file(&self, table: &DeTable<'_>) -> Result<File, Mistake> {
        let Some(first) = table.keys().min_by_key(|key| key.span().start) else {
            return Ok(File::default());
        };
        // The version comes first: a newer file's keys are not mistakes of their own.
        let wanted = format!("{VERSION}, without quotes; a later one needs a newer krx-modtool");
        let version = self.optional(table, "version", &wanted, |value| {
            let number = value.as_integer()?;
            (i64::from_str_radix(number.as_str(), number.radix()) == Ok(VERSION)).then_some(())
        })?;
        let hint = format!("a policy takes {} and [[exception]]", SETTINGS.join(", "));
        self.only_keys(table, &[&SETTINGS[..], &["exception"]].concat(), &hint)?;
        if version.is_none() {
            return Err(self.mistake(first, format!("no version; start with version = {VERSION}")));
        }
        Ok(File {
            mode: self.optional(table, "mode", r#""enforce", "audit" or "off""#, |value| {
                Mode::from_name(value.as_str()?)
            })?,
            lock: self.switch(table, "lock")?,
            min_entropy_bits: self.number(table, "min_entropy_bits", BITS)?,
            min_function_percent: self.number(table, "min_function_percent", PERCENT)?,
            require_movable: self.switch(table, "require_movable")?,
            exceptions: table
                .get("exception")
                .map_or(Ok(Vec::new()), |list| self.exceptions(list))?,
        })
    }

    fn exceptions(&self, list: &Value<'_>) -> Result<Vec<Exception>, Mistake> {
        let wrong =
            |at| self.mistake(at, "start each exception with [[exception]], in two brackets");
        let entries = list.get_ref().as_array().ok_or_else(|| wrong(list))?;
        entries
            .iter()
            .map(|entry| {
                self.exception(entry, entry.get_ref().as_table().ok_or_else(|| wrong(entry))?)
            })
            .collect()
    }

    fn exception(&self, entry: &Value<'_>, table: &DeTable<'_>) -> Result<Exception, Mistake> {
        let hint = "an exception takes sha256 or dkms, reason and expires; \
                    other settings go above the first [[exception]]";
        self.only_keys(table, &["sha256", "dkms", "reason", "expires"], hint)?;

        let wanted = "64 hexadecimal digits in quotes, as 'krx-modtool explain MODULE' prints them";
        let hash = self.optional(table, "sha256", wanted, |v| Digest::from_hex(v.as_str()?))?;
        let wanted = r#""NAME" or "NAME/VERSION", as 'dkms status' prints it"#;
        let dkms = self.optional(table, "dkms", wanted, |value| dkms_subject(value.as_str()?))?;
        let reason = self.optional(table, "reason", "some text in quotes", |value| {
            Some(value.as_str()?.trim().to_owned()).filter(|reason| !reason.is_empty())
        })?;
        let wanted = "a date after 1970 such as 2030-01-31, \
                      or a time with its zone such as 2030-01-31T12:00:00Z";
        let expires = self.optional(table, "expires", wanted, |value| match value {
            DeValue::Datetime(moment) => unix_time(&moment.to_string()),
            other => unix_time(other.as_str()?),
        })?;

        let subject = match (hash, dkms) {
            (Some(digest), None) => Subject::Hash(digest),
            (None, Some(subject)) => subject,
            _ => {
                return Err(
                    self.mistake(entry, "an exception needs exactly one of sha256 and dkms")
                );
            }
        };
        Ok(Exception {
            subject,
            reason: reason.ok_or_else(|| self.mistake(entry, "an exception needs a reason"))?,
            expires: expires.map_or(Expiry::Never, Expiry::At),
            place: self.place(entry.span().start),
        })
    }
}

fn dkms_subject(name: &str) -> Option<Subject> {
    let plain = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|next| next.is_ascii_alphanumeric() || "._-+~:^".contains(next))
    };
    let (package, version) = name.split_once('/').map_or((name, None), |(p, v)| (p, Some(v)));
    (plain(package) && version.is_none_or(plain))
        .then(|| Subject::Dkms { package: package.to_owned(), version: version.map(str::to_owned) })
}

/// To the kernel, second 0 means never.
fn unix_time(text: &str) -> Option<u64> {
    krx_text::parse_time(text).filter(|&seconds| seconds > 0)
}
