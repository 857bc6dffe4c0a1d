// SPDX-License-Identifier: GPL-2.0-only
//! How large a register can be, found by looking at every write that reaches a place.

use std::collections::{HashMap, HashSet};

use iced_x86::{InstructionInfoFactory, Mnemonic as M, OpKind, Register};

use crate::algebra::{Sum, number, results, written};
use crate::listing::Listing;

pub const UNBOUNDED: u64 = u64::MAX;

pub struct Bounds<'a> {
    listing: &'a Listing,
    factory: InstructionInfoFactory,
    /// By write. One that is still being worked out is unbounded, which cuts loops short.
    known: HashMap<(usize, usize), u64>,
}

impl<'a> Bounds<'a> {
    pub fn new(listing: &'a Listing) -> Self {
        Self { listing, factory: InstructionInfoFactory::new(), known: HashMap::new() }
    }

    /// The most that the registers of a sum add up to in front of an instruction.
    pub fn of_registers(&mut self, sum: &Sum, at: usize) -> u64 {
        if sum.factors.iter().any(|&factor| factor < 0) {
            return UNBOUNDED;
        }
        let terms = (0..16).filter(|&reg| sum.factors[reg] != 0);
        terms.fold(0, |total, reg| {
            self.before(reg, at).saturating_mul(sum.factors[reg] as u64).saturating_add(total)
        })
    }

    pub fn before(&mut self, reg: usize, at: usize) -> u64 {
        let nodes = &self.listing.nodes;
        let (mut pending, mut seen, mut max) = (vec![at], HashSet::new(), 0);
        while let Some(node) = pending.pop().map(|index| &nodes[index]).filter(|_| max != UNBOUNDED)
        {
            if node.is_entry
                || (node.predecessors.is_empty() && node.instruction.mnemonic() != M::Nop)
            {
                return UNBOUNDED;
            }
            for &(from, _) in node.predecessors.iter().filter(|edge| seen.insert(edge.0)) {
                if nodes[from].is_barrier {
                    return UNBOUNDED;
                } else if written(&nodes[from], &mut self.factory).contains(&reg) {
                    max = max.max(self.after(reg, from));
                } else {
                    pending.push(from);
                }
            }
        }
        max
    }

    /// The bound on a register that the instruction writes.
    pub fn after(&mut self, reg: usize, at: usize) -> u64 {
        if let Some(&max) = self.known.get(&(reg, at)) {
            return max;
        }
        self.known.insert((reg, at), UNBOUNDED);
        let max = self.compute(reg, at);
        self.known.insert((reg, at), max);
        max
    }

    fn compute(&mut self, reg: usize, at: usize) -> u64 {
        let node = &self.listing.nodes[at];
        let instruction = &node.instruction;
        let (dest, source) = match instruction.mnemonic() {
            M::Cdqe => (Register::RAX, Register::EAX),
            M::Cwde => (Register::EAX, Register::AX),
            _ => (instruction.op0_register(), instruction.op1_register()),
        };
        // These may leave their destination alone, upper half and all.
        let may_skip = matches!(
            instruction.mnemonic(),
            M::Bsf | M::Bsr | M::Tzcnt | M::Lzcnt | M::Cmpxchg | M::Lar | M::Lsl
        );
        if number(dest) != Some(reg) || dest.size() < 4 || may_skip {
            return UNBOUNDED;
        }
        let all_bits = |size: usize| u64::MAX >> (64 - 8 * size);
        let full = all_bits(dest.size());
        let constant = instruction.try_immediate(1).ok().filter(|_| node.immediate.is_none());
        let source_size = if instruction.op1_kind() == OpKind::Memory {
            instruction.memory_size().size()
        } else {
            source.size()
        };
        let low_source =
            number(source).filter(|_| !(Register::AH..=Register::BH).contains(&source));
        let max = match instruction.mnemonic() {
            M::Movzx => low_source
                .map_or(UNBOUNDED, |source| self.before(source, at))
                .min(all_bits(source_size)),
            M::Movsx | M::Movsxd | M::Cdqe | M::Cwde => low_source
                .map(|source| self.before(source, at))
                .filter(|&max| max <= all_bits(source_size) / 2)
                .unwrap_or(UNBOUNDED),
            M::And => self.before(reg, at).min(constant.unwrap_or(UNBOUNDED) & full),
            M::Shr => {
                self.before(reg, at).min(full) >> (constant.unwrap_or(0) % (8 * dest.size() as u64))
            }
            _ => {
                let mut bound = |sum: &Sum| match sum.symbol {
                    None => self.of_registers(sum, at).saturating_add(sum.constant as u64 & full),
                    Some(_) => UNBOUNDED,
                };
                results(node, reg).iter().map(&mut bound).max().unwrap_or(UNBOUNDED)
            }
        };
        max.min(full)
    }
}
