// SPDX-License-Identifier: GPL-2.0-only
//! Which code belongs to which hiding function. No edge says so for the targets of a jump table or
//! a computed goto, but the symbols do.

use std::collections::HashMap;
use std::ops::Range;

use super::steps::Steps;
use crate::code::Program;
use crate::code::op::OpId;
use crate::elf::Label;

/// The instructions of each hiding function and then of each `.cold` part, with the function's
/// number. `reached` gives the number with which the direct edges lead to an instruction.
pub fn extents(
    program: &Program,
    steps: &Steps,
    reached: impl Fn(OpId) -> Option<u32>,
) -> Vec<(Range<OpId>, u32)> {
    let image = program.image;
    let symbols: Vec<_> =
        image.labels.iter().filter(|label| label.is_function && label.size != 0).collect();
    let ops_of = |index: usize| {
        let Label { place, size, .. } = *symbols[index];
        // Symbols that overlap must not make the work quadratic.
        let next = symbols.get(index + 1).filter(|next| next.place.section == place.section);
        let end = next.map_or(u64::MAX, |next| next.place.offset);
        program.ops_between(place, place.offset.saturating_add(size).min(end))
    };
    let (cold, hot): (Vec<_>, Vec<_>) =
        (0..symbols.len()).partition(|&index| image.is_cold(symbols[index]));

    let mut extents = Vec::with_capacity(symbols.len());
    let mut by_name = HashMap::with_capacity(hot.len());
    for index in hot {
        let start = program.op_at(image.address_of(symbols[index].place));
        let number = start.ok().and_then(|start| steps.number_behind(start));
        extents.extend(number.map(|number| (ops_of(index), number)));
        let name = image.label_name(symbols[index]);
        // Static functions may share a name, which then settles nothing.
        by_name.entry(name).and_modify(|known| *known = None).or_insert(number);
    }
    for index in cold {
        let ops = ops_of(index);
        let named = || *by_name.get(image.name_before_cold(symbols[index])?)?;
        extents.extend(ops.clone().find_map(&reached).or_else(named).map(|number| (ops, number)));
    }
    extents
}
