// SPDX-License-Identifier: GPL-2.0-only
//! The instructions that hide return addresses, and the rows of `.krx.returns` that name them.

use super::Program;
use super::op::{Access, Effect, Form, OpId, R11, RSP, mark};
use crate::Rule;
use crate::elf::{ReturnSite, SiteKind, read_return_sites};
use crate::report::Faults;

/// `pushq (%rsp)`
pub const COPY_ADDRESS: &[u8] = &[0xff, 0x34, 0x24];
/// `movabsq $0xcccccccccccccccc, %r11`
const TRIPWIRES: &[u8] = &[0x49, 0xbb, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc, 0xcc];
/// `leaq DISTANCE(%rip), %r11`
const LOAD_DECOY: &[u8] = &[0x4c, 0x8d, 0x1d];

/// Whether these bytes are the instruction of a site, with the placeholder for this number.
pub fn is_site(bytes: &[u8], kind: SiteKind, number: u32) -> bool {
    use SiteKind::{Decrypt, DecryptCopy, DropDecoy, Encrypt, LoadReal, PickReal, StoreDecoy};
    let decoy = if number & 1 == 1 { 8 } else { 0 };
    match (kind, bytes) {
        // xorq $KEY, (%rsp)
        (Encrypt | Decrypt, [0x48, 0x81, 0x34, 0x24, key @ ..]) => key == number.to_le_bytes(),
        // No site works on %rsp itself.
        (DecryptCopy, [0x48, 0x81, 0xf4, ..]) | (PickReal, [0x48, 0x83, 0xe4, _]) => false,
        // xorq $KEY, REGISTER
        (DecryptCopy, [0x48, 0x35, key @ ..] | [0x48 | 0x49, 0x81, 0xf0..=0xf7, key @ ..]) => {
            key == number.to_le_bytes()
        }
        // movq %r11, D(%rsp), and xorq %r11, D(%rsp)
        (StoreDecoy, [0x4c, 0x89, 0x5c, 0x24, at]) | (DropDecoy, [0x4c, 0x31, 0x5c, 0x24, at]) => {
            *at == decoy
        }
        // movq R(%rsp), %r11
        (LoadReal, [0x4c, 0x8b, 0x5c, 0x24, at]) => *at == 8 - decoy,
        // andq $MASK, REGISTER
        (PickReal, [0x48 | 0x49, 0x83, 0xe0..=0xe7, mask]) => {
            *mask == if decoy == 8 { 0 } else { 0xff }
        }
        _ => false,
    }
}

/// Finds the instruction of each row.
pub fn bind(program: &mut Program, faults: &mut Faults) {
    let mut sites = Vec::new();
    for site in read_return_sites(program.image, faults) {
        let Ok(id) = program.op_at(site.address) else {
            faults.add(Rule::BadReturnSite, site.row, "the row names no instruction");
            continue;
        };
        match check(program, id, &site) {
            Ok(()) => sites.push((id, site)),
            Err(why) => program.refuse(faults, Rule::BadReturnSite, id, why),
        }
    }
    sites.sort_by_key(|site| site.0);
    sites.dedup_by(|later, earlier| {
        let is_repeated = later.0 == earlier.0;
        if is_repeated {
            program.refuse(faults, Rule::BadReturnSite, later.0, "two rows name one instruction");
        }
        is_repeated
    });
    for &(id, site) in &sites {
        forget_placeholder(program, id, site.kind);
    }
    program.return_sites = sites;
}

fn check(program: &Program, id: OpId, site: &ReturnSite) -> Result<(), &'static str> {
    let op = program.op(id);
    if op.is(mark::MAY_CHANGE) {
        Err("the site has a relocation, or another table names it")
    } else if op.length != site.length {
        Err("the instruction is not as long as its row says")
    } else if !is_site(program.bytes(id), site.kind, site.number) {
        Err("the instruction does not fit its row's kind and number")
    } else {
        Ok(())
    }
}

/// The proof of reads must hold whichever secret the loader writes. It learns nothing from an `xor`.
fn forget_placeholder(program: &mut Program, id: OpId, kind: SiteKind) {
    let op = program.op_mut(id);
    match kind {
        SiteKind::Encrypt | SiteKind::Decrypt | SiteKind::DecryptCopy => {}
        SiteKind::PickReal => op.effect = Effect::Clobber,
        SiteKind::StoreDecoy => op.access = Access::None,
        SiteKind::DropDecoy | SiteKind::LoadReal => {
            (op.access, op.form, op.width) = (Access::MaybeRead, Form::register(RSP, 0), 16);
        }
    }
}

impl Program<'_> {
    pub fn return_site(&self, id: OpId) -> Option<&ReturnSite> {
        let index = self.return_sites.binary_search_by_key(&id, |site| site.0).ok()?;
        Some(&self.return_sites[index].1)
    }

    /// Whether an instruction is these bytes, and stays so in the running kernel.
    pub fn is_always(&self, id: OpId, bytes: &[u8]) -> bool {
        let op = self.ops.get(id as usize);
        op.is_some_and(|op| usize::from(op.length) == bytes.len() && !op.is(mark::MAY_CHANGE))
            && self.bytes(id) == bytes
    }

    /// Whether an instruction loads `%r11` with the address of an `int3` among the tripwires.
    pub fn loads_tripwire(&self, id: OpId) -> bool {
        let op = self.op(id);
        let starts_at = |back: i64| {
            let start = self.op_at(op.form.address().plus(-back));
            start.is_ok_and(|start| self.is_always(start, TRIPWIRES))
        };
        (op.dest, op.effect) == (R11, Effect::Assign)
            && self.bytes(id).starts_with(LOAD_DECOY)
            && (2..TRIPWIRES.len() as i64).any(starts_at)
    }
}
