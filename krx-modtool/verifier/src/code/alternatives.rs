// SPDX-License-Identifier: GPL-2.0-only
//! `.altinstructions`: each replacement is copied and joined to its site as one more path.

use std::collections::BTreeMap;
use std::ops::Range;

use super::op::{Flow, Op, OpId, mark};
use super::tables::{Kind, Row, Tables};
use super::{Detour, Program, boundaries};
use crate::elf::Address;
use crate::report::Faults;
use crate::{Error, MAX_INSTRUCTIONS, Rule};

const FLAG_NOT: u16 = 1;
const FLAG_DIRECT_CALL: u16 = 2;

struct Alternative {
    site: Range<OpId>,
    replacement: Range<OpId>,
    replacement_address: Address,
    replacement_length: u8,
}

/// Makes the copies, and returns the direct branches among them.
pub fn expand(
    program: &mut Program,
    tables: &Tables,
    faults: &mut Faults,
) -> Result<Vec<OpId>, Error> {
    let rows = tables.rows(Kind::Alternatives, faults);
    let mut alternatives = Vec::new();
    let mut patched = BTreeMap::new();
    let mut size = program.ops.len();
    // The kernel gives neighbouring rows for one site the longest of their lengths.
    for group in rows.chunk_by(|a, b| a.pointers[0] == b.pointers[0]) {
        let site_length = group.iter().map(|row| row.bytes[12]).max().unwrap_or(0);
        for row in group {
            match parse(program, row, site_length)
                .and_then(|alternative| claim(&mut patched, alternative))
            {
                Ok(alternative) if alternative.site.is_empty() => {}
                Ok(alternative) => {
                    size += alternative.site.len() + alternative.replacement.len() + 1;
                    mark_site(program, &alternative);
                    alternatives.push((row.place, alternative));
                }
                Err(why) => faults.add(Rule::BadControlFlow, row.place, why),
            }
            if size > MAX_INSTRUCTIONS {
                return Err(Error::TooLarge { what: "instructions", limit: MAX_INSTRUCTIONS });
            }
        }
    }
    let mut branches = Vec::new();
    for (place, alternative) in alternatives {
        // The site's successor counts too, since the copy goes on there.
        if (alternative.site.start..=alternative.site.end)
            .any(|id| program.op(id).is(mark::TEMPLATE))
        {
            faults.add(Rule::BadControlFlow, place, "the alternative patches a replacement");
        } else if let Err(why) =
            boundaries::check_alternative(program, &alternative.site, &alternative.replacement)
        {
            faults.add(Rule::BadUnit, place, why);
        } else {
            copy(program, &alternative, &mut branches, faults);
        }
    }
    Ok(branches)
}

fn parse(program: &Program, row: &Row, site_length: u8) -> Result<Alternative, &'static str> {
    let flags = u16::from_le_bytes([row.bytes[10], row.bytes[11]]);
    let replacement_length = row.bytes[13];
    if flags & !(FLAG_NOT | FLAG_DIRECT_CALL) != 0 {
        return Err("the alternative has an unknown flag");
    }
    if replacement_length > site_length {
        return Err("the replacement is longer than its site");
    }
    let site = instructions(program, row.pointers[0], site_length)?;
    let replacement = instructions(program, row.pointers[1], replacement_length)?;
    // The kernel makes this a direct call or a nop, and the replacement stands for either.
    if flags & FLAG_DIRECT_CALL != 0 {
        let is_shaped = (site_length, replacement_length) == (6, 5)
            && program.bytes(site.start).starts_with(&[0xff, 0x15])
            && program.bytes(replacement.start).starts_with(&[0xe8]);
        if !is_shaped {
            return Err(
                "the direct-call alternative does not replace an indirect call with a call",
            );
        }
    }
    Ok(Alternative { site, replacement, replacement_address: row.pointers[1], replacement_length })
}

/// The whole instructions that fill `length` bytes.
fn instructions(
    program: &Program,
    start: Address,
    length: u8,
) -> Result<Range<OpId>, &'static str> {
    if length == 0 {
        return Ok(0..0);
    }
    let first = program.op_at(start)?;
    let end = program.op(first).position + u32::from(length);
    let mut id = first;
    while program.op(id).position < end && program.op(id).flow != Flow::End {
        id += 1;
    }
    match program.op(id).position == end {
        true => Ok(first..id),
        false => Err("the alternative does not end with an instruction"),
    }
}

/// Rows apply in order, so one that covers only part of an earlier site would mix two codes.
fn claim(
    patched: &mut BTreeMap<OpId, OpId>,
    alternative: Alternative,
) -> Result<Alternative, &'static str> {
    let site = &alternative.site;
    while let Some((&start, &end)) =
        patched.range(..site.end).next_back().filter(|(_, end)| **end > site.start)
    {
        if start < site.start || end > site.end {
            return Err("the alternative overwrites part of an earlier one");
        }
        patched.remove(&start);
    }
    if !site.is_empty() {
        patched.insert(site.start, site.end);
    }
    Ok(alternative)
}

fn mark_site(program: &mut Program, alternative: &Alternative) {
    let site = &alternative.site;
    program.op_mut(site.start).marks |= mark::REPLACED;
    for id in site.clone().skip(1) {
        program.op_mut(id).marks |= mark::INSIDE_SITE;
        program.sites.entry(id).or_insert(site.clone());
    }
    for id in alternative.replacement.clone() {
        program.op_mut(id).marks |= mark::TEMPLATE;
    }
}

fn copy(
    program: &mut Program,
    alternative: &Alternative,
    branches: &mut Vec<OpId>,
    faults: &mut Faults,
) {
    let Alternative { site, replacement, replacement_address, replacement_length } = alternative;
    let first = program.ops.len() as OpId;
    let last = first + replacement.len() as OpId;
    let site_position = program.op(site.start).position;
    for original in replacement.clone() {
        let id = program.ops.len() as OpId;
        let mut op = *program.op(original);
        op.marks &= !mark::TEMPLATE;
        program
            .copy_positions
            .push(site_position + (op.position - program.op(replacement.start).position));
        program.ops.push(op);
        if !op.is(mark::DIRECT) {
            continue;
        }
        // The kernel leaves a branch within the replacement or to its end alone, and adjusts others.
        let distance = op.form.offset.wrapping_sub(replacement_address.offset) as u64;
        if op.form.anchor == replacement_address.anchor
            && distance <= u64::from(*replacement_length)
        {
            program.op_mut(id).target = match program.op_at(op.form.address()) {
                _ if distance == u64::from(*replacement_length) => last,
                Ok(target) if replacement.contains(&target) => first + (target - replacement.start),
                _ => {
                    program.refuse(
                        faults,
                        Rule::BadControlFlow,
                        id,
                        "the destination lies inside an instruction",
                    );
                    continue;
                }
            };
        } else if op.length < 5 {
            program.refuse(
                faults,
                Rule::BadControlFlow,
                id,
                "a short branch leaves the replacement",
            );
            continue;
        }
        branches.push(id);
    }
    // The kernel fills the rest of the site with nops, for which this jump stands.
    program.ops.push(Op {
        target: site.end,
        marks: mark::PADDING,
        ..Op::new(site_position, 0, Flow::Jump)
    });
    program.copy_positions.push(site_position);
    branches.push(last);
    program.add_detour(site.start, Detour::Alternative, first);
}
