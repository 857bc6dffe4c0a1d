// SPDX-License-Identifier: GPL-2.0-only
//! The ways to skip one step of hiding a return address.

use std::collections::HashSet;
use std::ops::Range;

use iced_x86::{
    Code, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, Register,
};
use krx_verifier::Rule;

use crate::listing::{Listing, Node, Symbol, pointers};
use crate::module::Module;
use crate::mutation::{Kind, erase};

const TABLE: &str = ".krx.returns";
const ROW_SIZE: usize = 12;

pub const KINDS: [Kind; 6] = [
    Kind::HideRemoved,
    Kind::RestoreRemoved,
    Kind::WipeRemoved,
    Kind::TripwireRemoved,
    Kind::NumberChanged,
    Kind::RowDropped,
];

#[derive(Clone, Copy)]
struct Row {
    index: usize,
    node: usize,
    kind: u8,
}

impl Row {
    fn hides(self) -> bool {
        matches!(self.kind, 1 | 4)
    }

    fn restores(self) -> bool {
        matches!(self.kind, 2 | 5 | 6)
    }

    /// The site, with the instructions that belong to it.
    fn sequence(self) -> Range<usize> {
        let (before, behind) = match self.kind {
            4 => (1, 0),
            5 => (2, 2),
            6 => (0, 2),
            _ => (0, 0),
        };
        self.node - before..self.node + 1 + behind
    }

    /// The rule that is broken once the row is gone.
    fn missed_as(self) -> Rule {
        match (self.hides(), self.restores()) {
            (true, _) => Rule::PlainReturnAddress,
            (_, true) => Rule::UnbalancedReturn,
            _ => Rule::BadReturnSite,
        }
    }
}

#[derive(Default)]
pub struct Mutant {
    pub node: usize,
    /// `None` if the step was not needed.
    pub breaks: Option<Rule>,
    erased: Range<usize>,
    dropped: Option<Row>,
    renumbered: Option<Row>,
}

impl Mutant {
    pub fn apply(&self, module: &mut Module, listing: &Listing) {
        listing.nodes[self.erased.clone()].iter().for_each(|node| erase(module, node));
        let Some(table) = module.named(TABLE) else { return };
        if let Some(row) = self.dropped {
            module.remove_row(table, row.index, ROW_SIZE);
        }
        // The instruction still fits its row, since the lowest bit, and so the order, stays.
        if let Some(row) = self.renumbered {
            module.sections[table].bytes[row.index * ROW_SIZE + 4] ^= 2;
            if row.kind <= 3 {
                let (section, end) = listing.nodes[row.node].end();
                module.sections[section].bytes[end as usize - 4] ^= 2;
            }
        }
    }
}

pub fn mutants(kind: Kind, module: &Module, listing: &Listing) -> Vec<Mutant> {
    let rows = rows(module, listing);
    let of_row = |&row: &Row| {
        let dropped = Mutant {
            node: row.node,
            breaks: Some(row.missed_as()),
            dropped: Some(row),
            ..Mutant::default()
        };
        match kind {
            Kind::HideRemoved if row.hides() => Some(Mutant { erased: row.sequence(), ..dropped }),
            Kind::RestoreRemoved if row.restores() => {
                Some(Mutant { erased: row.sequence(), ..dropped })
            }
            Kind::RowDropped => Some(dropped),
            Kind::NumberChanged if !row.hides() => Some(Mutant {
                breaks: Some(Rule::UnbalancedReturn),
                dropped: None,
                renumbered: Some(row),
                ..dropped
            }),
            _ => None,
        }
    };
    let of_node = |(index, node): (usize, &Node)| {
        let breaks = match kind {
            Kind::WipeRemoved if is_wipe(&node.instruction) => {
                is_wipe_needed(listing, index).then_some(Rule::UnwipedReturnAddress)
            }
            Kind::TripwireRemoved if loads_tripwire(node) => Some(Rule::MissingTripwire),
            _ => return None,
        };
        Some(Mutant { node: index, breaks, erased: index..index + 1, ..Mutant::default() })
    };
    let nodes = listing.nodes.iter().enumerate().filter(|_| !rows.is_empty());
    rows.iter().filter_map(of_row).chain(nodes.filter_map(of_node)).collect()
}

fn rows(module: &Module, listing: &Listing) -> Vec<Row> {
    let Some(table) = module.named(TABLE) else { return Vec::new() };
    let places = pointers(module, Some(table));
    let row = |(index, bytes): (usize, &[u8])| {
        let node = listing.at(places[&((index * ROW_SIZE) as u64)])?;
        Some(Row { index, node, kind: bytes[8] })
    };
    module.sections[table].bytes.chunks(ROW_SIZE).enumerate().filter_map(row).collect()
}

fn is_wipe(instruction: &Instruction) -> bool {
    matches!(instruction.code(), Code::Mov_rm64_r64 | Code::Mov_rm64_imm32)
        && (instruction.memory_base(), instruction.memory_index())
            == (Register::RSP, Register::None)
        && instruction.memory_displacement64() as i64 == -8
}

fn loads_tripwire(node: &Node) -> bool {
    (node.instruction.mnemonic(), node.instruction.op0_register()) == (Mnemonic::Lea, Register::R11)
        && node.displacement.is_some_and(|to| matches!(to.symbol, Symbol::Code(_)))
}

/// Whether a call leads to the wipe, and the wipe to a move of `%rsp` or an exit, with nothing else
/// that overwrites the word on either way.
fn is_wipe_needed(listing: &Listing, wipe: usize) -> bool {
    let is_call = |node: &Node| node.instruction.mnemonic() == Mnemonic::Call;
    let overwrites = |node: &Node| {
        is_call(node)
            || is_wipe(&node.instruction)
            || node.instruction.stack_pointer_increment() < 0
    };
    let search = |onward: &dyn Fn(&Node) -> Vec<usize>, is_goal: &dyn Fn(&Node) -> bool| {
        let (mut pending, mut seen) = (onward(&listing.nodes[wipe]), HashSet::new());
        while let Some(index) = pending.pop() {
            let node = &listing.nodes[index];
            if is_goal(node) {
                return true;
            }
            if !overwrites(node) && seen.insert(index) {
                pending.extend(onward(node));
            }
        }
        false
    };
    search(&|node| node.predecessors.iter().map(|edge| edge.0).collect(), &is_call)
        && search(&|node| node.successors.clone(), &|node| !overwrites(node) && leaves_word(node))
}

/// Under `xor`, an exit need not move `%rsp`, but it has the `xor` in front of it.
fn leaves_word(node: &Node) -> bool {
    let instruction = &node.instruction;
    let mut factory = InstructionInfoFactory::new();
    let mut registers = factory.info(instruction).used_registers().iter();
    let decrypts =
        (instruction.code(), instruction.memory_base(), instruction.memory_displacement64())
            == (Code::Xor_rm64_imm32, Register::RSP, 0);
    decrypts
        || instruction.flow_control() == FlowControl::IndirectBranch
        || registers.any(|used| used.register() == Register::RSP && used.access() != OpAccess::Read)
}
