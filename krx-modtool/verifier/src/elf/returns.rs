// SPDX-License-Identifier: GPL-2.0-only
//! `.krx.returns`: the instructions into which the loader writes each function's secret.

use super::rows::{RETURNS, Row};
use super::{Address, Image, Place};
use crate::report::Faults;
use crate::{Rule, Scheme};

/// The kinds of `docs/returns.md`, in the order of their numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SiteKind {
    Encrypt,
    Decrypt,
    DecryptCopy,
    StoreDecoy,
    DropDecoy,
    LoadReal,
    PickReal,
}

impl SiteKind {
    fn numbered(number: u8) -> Option<Self> {
        Some(match number {
            1 => Self::Encrypt,
            2 => Self::Decrypt,
            3 => Self::DecryptCopy,
            4 => Self::StoreDecoy,
            5 => Self::DropDecoy,
            6 => Self::LoadReal,
            7 => Self::PickReal,
            _ => return None,
        })
    }

    pub fn hides(self) -> bool {
        matches!(self, Self::Encrypt | Self::StoreDecoy)
    }

    pub fn scheme(self) -> Scheme {
        match self {
            Self::Encrypt | Self::Decrypt | Self::DecryptCopy => Scheme::Xor,
            _ => Scheme::Decoy,
        }
    }
}

/// What a row says of an instruction.
#[derive(Clone, Copy)]
pub struct ReturnSite {
    pub row: Place,
    pub address: Address,
    /// Its function's, which is never 0.
    pub number: u32,
    pub kind: SiteKind,
    pub length: u8,
}

/// The well-formed rows, all of one scheme.
pub fn read_return_sites(image: &Image, faults: &mut Faults) -> Vec<ReturnSite> {
    let Some(table) = RETURNS.find(image, faults) else {
        return Vec::new();
    };
    let why = "the relocation refers to .krx.returns, which is never loaded";
    RETURNS.refuse_references(image, table, faults, why);
    let mut sites = RETURNS.read(image, table, faults, parse_row);
    let scheme = sites.first().map(|site| site.kind.scheme());
    let is_alike = |site: &ReturnSite| Some(site.kind.scheme()) == scheme;
    if let Some(other) = sites.iter().find(|site| !is_alike(site)) {
        faults.add(Rule::BadReturnSite, other.row, "the table has rows of both schemes");
        sites.retain(is_alike);
    }
    sites
}

fn parse_row(row: &Row) -> Result<ReturnSite, &'static str> {
    let kind = SiteKind::numbered(row.bytes[8]).ok_or("the row has an unknown kind")?;
    let number = row.word();
    if number >> 31 == 0 {
        return Err("the number does not have its top bit set");
    }
    if row.bytes[10] != 0 {
        return Err("the row's spare byte is not 0");
    }
    Ok(ReturnSite { row: row.place, address: row.target, number, kind, length: row.bytes[9] })
}
