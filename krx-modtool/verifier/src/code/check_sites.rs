// SPDX-License-Identifier: GPL-2.0-only
//! The checks that `.krx.checks` lists. The kernel may put one instruction in place of a compare
//! and its branch, so the two must be known to it, and of concern to nothing else.

use super::op::{Effect, Flow, OpId, Space, mark};
use super::{Program, check_flags};
use crate::Rule;
use crate::elf::read_check_sites;
use crate::report::Faults;

/// `ud1 %eax, %eax`
const TRAP: &[u8] = &[0x0f, 0xb9, 0xc0];
const PATCHED: &str = "another table names the listed check";

/// Reports each listed check that cannot be rewritten. All edges must be known by now.
pub fn prove(program: &Program, faults: &mut Faults) {
    let locate = |address| program.op_at(address).or(Err("the row names no instruction"));
    let mut compares = read_check_sites(program.image, faults, locate);
    if compares.is_empty() {
        return;
    }
    let mut refuse = |id, why| program.refuse(faults, Rule::BadCheckSite, id, why);
    compares.sort_unstable();
    for rows in compares.chunk_by(|a, b| a == b).filter(|rows| rows.len() > 1) {
        refuse(rows[0], "two rows name one check");
    }
    compares.dedup();
    compares.retain(|&id| check(program, id).map_err(|why| refuse(id, why)).is_ok());

    let listed_before = |branch: OpId| {
        let is_branch = program.op(branch).flow == Flow::BranchUnlessBelow;
        branch.checked_sub(1).filter(|id| is_branch && compares.binary_search(id).is_ok())
    };
    let image = program.image;
    let named = image.labels.iter().map(|label| program.op_at(image.address_of(label.place)));
    for id in named.flatten().filter_map(listed_before) {
        refuse(id, "a symbol lies inside the listed check");
    }
    // Such a compare is no longer known as one with the limit, so only branches are left.
    for id in program.runtime_constants.iter().copied().filter_map(listed_before) {
        refuse(id, PATCHED);
    }
    for id in check_flags::readers(program, compares.iter().map(|compare| compare + 2)) {
        refuse(id, "the instruction may read flags that a listed check has set");
    }
}

fn check(program: &Program, id: OpId) -> Result<(), &'static str> {
    // The end of a section counts as an instruction, so there is always a next one.
    let (compare, branch) = (program.op(id), program.op(id + 1));
    let is_trap = |id| program.is_always(id, TRAP);
    if !is_known_compare(compare.effect, program.bytes(id)) {
        Err("the row names no compare with a limit that the kernel can rewrite")
    } else if !matches!(program.bytes(id + 1), [0x73, _] | [0x0f, 0x83, _, _, _, _]) {
        Err("no plain jae follows the listed compare")
    } else if (compare.marks | branch.marks) & (mark::MAY_DIVERT | mark::MAY_CALL) != 0 {
        Err(PATCHED)
    } else if !program.op_at(branch.form.address()).is_ok_and(is_trap) {
        Err("the listed check does not branch to a trap")
    } else if branch.is(mark::LABEL | mark::ENTRY | mark::TARGETED) {
        Err("control may enter the listed check at its branch")
    } else if branch.is(mark::STARTS_UNIT) {
        Err("the listed check spans two units")
    } else {
        Ok(())
    }
}

fn is_known_compare(effect: Effect, bytes: &[u8]) -> bool {
    match (effect, bytes) {
        // cmpq $_krx_edata, REGISTER
        (Effect::Compare(Space::Data), [0x48, 0x3d, ..] | [0x48 | 0x49, 0x81, 0xf8..=0xff, ..]) => {
            true
        }
        // cmpq _krx_percpu_limit(%rip), REGISTER
        (Effect::Compare(Space::PerCpu), [0x48 | 0x4c, 0x3b, modrm, ..]) => modrm & 0xc7 == 0x05,
        _ => false,
    }
}
