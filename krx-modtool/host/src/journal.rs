// SPDX-License-Identifier: GPL-2.0-only
//! Events for the journal, in its native protocol. systemd/krx.catalog explains each one.

use std::io;
use std::os::unix::net::UnixDatagram;

use crate::Root;

const SOCKET: &str = "/run/systemd/journal/socket";
/// Keeps an event within one datagram.
const MAX_VALUE: usize = 4096;

/// A kind of event. Its name and identifier never change.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    name: &'static str,
    id: &'static str,
    /// As in syslog(3): 3 error, 4 warning, 5 notice, 6 information.
    priority: u8,
}

const fn kind(name: &'static str, id: &'static str, priority: u8) -> Kind {
    Kind { name, id, priority }
}

pub const POLICY_APPLIED: Kind = kind("policy-applied", "b85b55bc91ed4e9481d5944a0d42b452", 5);
pub const POLICY_REFUSED: Kind = kind("policy-refused", "4496fdc2af62473cbb8c5fc651ea50c2", 3);
pub const POLICY_LOCKED: Kind = kind("policy-locked", "93bf4c15c6914c2ab79b5617bdc8fe70", 5);
pub const MODULE_FAILED: Kind = kind("module-failed", "40755c88ef41423691aa6914b5b0c506", 4);
pub const MODULE_UNPROTECTED: Kind =
    kind("module-unprotected", "0313f41550e944d0be7c74a3442930dc", 4);
pub const AUDIT_FINISHED: Kind = kind("audit-finished", "4adec40f17654885b7fc994263d7ef89", 6);

/// Sends one event. `fields` are named without their prefix `KRX_`, and empty ones are left out.
///
/// # Errors
/// If journald is not listening.
pub fn send(root: &Root, kind: Kind, message: &str, fields: &[(&str, String)]) -> io::Result<()> {
    let mut datagram = Vec::new();
    let mut add = |name: &str, value: &str| {
        // The form with a length: a line feed in a value cannot start another field.
        let end = (0..=value.len().min(MAX_VALUE)).rfind(|&end| value.is_char_boundary(end));
        let value = &value.as_bytes()[..end.unwrap_or(0)];
        datagram.extend(
            [name.as_bytes(), b"\n", &(value.len() as u64).to_le_bytes(), value, b"\n"].concat(),
        );
    };
    add("MESSAGE", message);
    add("MESSAGE_ID", kind.id);
    add("PRIORITY", &kind.priority.to_string());
    add("SYSLOG_IDENTIFIER", "krx-modtool");
    add("KRX_EVENT", kind.name);
    for (name, value) in fields.iter().filter(|field| !field.1.is_empty()) {
        add(&format!("KRX_{name}"), value);
    }
    UnixDatagram::unbound()?.send_to(&datagram, root.resolve(SOCKET)?).map(drop)
}
