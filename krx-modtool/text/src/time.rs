// SPDX-License-Identifier: GPL-2.0-only
//! Moments in the notation of RFC 3339, as Unix seconds.

use std::time::{Duration, UNIX_EPOCH};

use toml_datetime::{Datetime, Offset};

/// A date means its first second in UTC. A time without a zone would differ from host to host,
/// and is `None`, as is anything before 1970.
#[must_use]
pub fn parse_time(text: &str) -> Option<u64> {
    let moment: Datetime = text.parse().ok()?;
    let (clock, minutes_east) = match (moment.time, moment.offset) {
        (None, _) => ((0, 0, 0), 0),
        (Some(_), None) => return None,
        (Some(time), Some(offset)) => (
            (time.hour, time.minute, time.second.unwrap_or(0)),
            if let Offset::Custom { minutes } = offset { minutes } else { 0 },
        ),
    };
    let utc = format!("{}T{:02}:{:02}:{:02}Z", moment.date?, clock.0, clock.1, clock.2);
    let seconds = humantime::parse_rfc3339(&utc).ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs();
    seconds.checked_add_signed(-60 * i64::from(minutes_east))
}

#[must_use]
pub fn rfc3339(seconds: u64) -> String {
    const END_OF_YEAR_9999: u64 = 253_402_300_799;
    let time = UNIX_EPOCH + Duration::from_secs(seconds.min(END_OF_YEAR_9999));
    humantime::format_rfc3339_seconds(time).to_string()
}
