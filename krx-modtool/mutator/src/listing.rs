// SPDX-License-Identifier: GPL-2.0-only
//! A module's instructions and control flow, worked out without any of the verifier's code.

use std::collections::{HashMap, HashSet};

use iced_x86::{
    Code, Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register,
};
use object::LittleEndian as Le;
use object::elf::{self, Rela64};

use crate::module::{Module, Place};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    Code(usize),
    Data { section: usize, size: u64 },
    Import(u32),
    Limit,
    PerCpuLimit,
}

/// A relocated operand.
#[derive(Clone, Copy)]
pub struct Reference {
    pub symbol: Symbol,
    pub offset: i64,
    /// Its place among the relocations of its section.
    pub number: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    FallsThrough,
    Taken,
}

#[derive(Default)]
pub struct Node {
    pub place: Place,
    pub instruction: Instruction,
    pub displacement: Option<Reference>,
    pub immediate: Option<Reference>,
    pub is_entry: bool,
    /// A call, or an instruction with an exception-table entry.
    pub is_barrier: bool,
    pub is_in_alternative: bool,
    /// For a listed check, the place of its row among the table's relocations.
    pub row: Option<usize>,
    pub predecessors: Vec<(usize, Edge)>,
    pub successors: Vec<usize>,
}

impl Node {
    /// The register that this compares with a limit, and whether that is the per-CPU one.
    pub fn check(&self) -> Option<(Register, bool)> {
        let is = |reference: Option<Reference>, limit| {
            reference.is_some_and(|found| (found.symbol, found.offset) == (limit, 0))
        };
        let register =
            Some(self.instruction.op0_register()).filter(|register| register.is_gpr64())?;
        match self.instruction.code() {
            Code::Cmp_rm64_imm32 | Code::Cmp_RAX_imm32 if is(self.immediate, Symbol::Limit) => {
                Some((register, false))
            }
            Code::Cmp_r64_rm64 if is(self.displacement, Symbol::PerCpuLimit) => {
                Some((register, true))
            }
            _ => None,
        }
    }

    pub fn end(&self) -> Place {
        (self.place.0, self.instruction.next_ip())
    }
}

pub struct Listing {
    /// The instructions in order, then one nop in front of each site that has alternatives.
    pub nodes: Vec<Node>,
    instructions: usize,
}

/// Sections whose pointers into code are no entry points.
const TABLES: &str = ".altinstructions __jump_table __ex_table __bug_table .smp_locks .orc_unwind_ip \
    .return_sites .retpoline_sites .call_sites .ibt_endbr_seal .static_call_sites __mcount_loc \
    __patchable_function_entries .eh_frame .krx.units .krx.returns .krx.checks";
pub const CHECK_TABLE: &str = ".krx.checks";

fn resolve(module: &Module, entry: &Rela64<Le>) -> (Symbol, i64) {
    let symbol = &module.symbols()[entry.r_sym(Le, false) as usize];
    let index = usize::from(symbol.st_shndx.get(Le).0);
    let kind = match module.sections.get(index).filter(|_| index != 0) {
        Some(section) if section.has(elf::SHF_EXECINSTR) => Symbol::Code(index),
        Some(section) => Symbol::Data { section: index, size: section.header.sh_size.get(Le) },
        None => match module.symbol_name(symbol) {
            "_krx_edata" => Symbol::Limit,
            "_krx_percpu_limit" => Symbol::PerCpuLimit,
            _ => Symbol::Import(entry.r_sym(Le, false)),
        },
    };
    (kind, symbol.st_value.get(Le) as i64 + entry.r_addend.get(Le))
}

/// The pointers into code that a section holds, by their offset.
pub fn pointers(module: &Module, section: Option<usize>) -> HashMap<u64, Place> {
    let entries = section.map_or(&[][..], |section| module.relocations(section));
    let pointer = |entry: &Rela64<Le>| match resolve(module, entry) {
        (Symbol::Code(section), offset) => Some((entry.r_offset.get(Le), (section, offset as u64))),
        _ => None,
    };
    entries.iter().filter_map(pointer).collect()
}

/// The two places with which each row of a table starts, and the row's bytes.
fn pairs<'a>(module: &'a Module, name: &str, row_size: usize) -> Vec<(Place, Place, &'a [u8])> {
    let pointers = pointers(module, module.named(name));
    let rows =
        module.named(name).map_or(&[][..], |table| &module.sections[table].bytes).chunks(row_size);
    rows.zip((0..).step_by(row_size))
        .map(|(row, at)| (pointers[&at], pointers[&(at + 4)], row))
        .collect()
}

fn decode(module: &Module, section: usize, nodes: &mut Vec<Node>) {
    let entries = module
        .relocations(section)
        .iter()
        .enumerate()
        .filter(|(_, entry)| entry.r_type(Le, false) != elf::R_X86_64_NONE);
    let relocations: HashMap<_, _> =
        entries.map(|(number, entry)| (entry.r_offset.get(Le), (number, entry))).collect();
    let mut decoder = Decoder::new(64, &module.sections[section].bytes, DecoderOptions::NONE);
    while decoder.can_decode() {
        let instruction = decoder.decode();
        let fields = decoder.get_constant_offsets(&instruction);
        let reference = |field: usize, size: usize| {
            let at = instruction.ip() + field as u64;
            let &(number, entry) = relocations.get(&at).filter(|_| size >= 4)?;
            let (symbol, offset) = resolve(module, entry);
            let is_relative =
                matches!(entry.r_type(Le, false), elf::R_X86_64_PC32 | elf::R_X86_64_PLT32);
            Some(Reference {
                symbol,
                offset: offset + if is_relative { (instruction.next_ip() - at) as i64 } else { 0 },
                number,
            })
        };
        let here = |offset: u64| Reference {
            symbol: Symbol::Code(section),
            offset: offset as i64,
            number: usize::MAX,
        };
        let own_displacement = instruction
            .is_ip_rel_memory_operand()
            .then(|| here(instruction.memory_displacement64()));
        let own_target = (instruction.op0_kind() == OpKind::NearBranch64)
            .then(|| here(instruction.near_branch64()));
        nodes.push(Node {
            place: (section, instruction.ip()),
            instruction,
            displacement: reference(fields.displacement_offset(), fields.displacement_size())
                .or(own_displacement),
            immediate: reference(fields.immediate_offset(), fields.immediate_size()).or(own_target),
            is_barrier: matches!(
                instruction.flow_control(),
                FlowControl::Call | FlowControl::IndirectCall | FlowControl::Interrupt
            ),
            ..Node::default()
        });
    }
}

fn code_place(reference: Option<Reference>) -> Option<Place> {
    match reference? {
        Reference { symbol: Symbol::Code(section), offset, .. } => Some((section, offset as u64)),
        _ => None,
    }
}

impl Listing {
    pub fn new(module: &Module) -> Self {
        let mut nodes = Vec::new();
        for section in (0..module.sections.len())
            .filter(|&section| module.sections[section].has(elf::SHF_EXECINSTR))
        {
            decode(module, section, &mut nodes);
        }
        let mut listing = Self { instructions: nodes.len(), nodes };
        let ports = listing.connect(module);
        for place in listing.entries(module) {
            if let Some(node) = ports.get(&place).copied().or(listing.at(place)) {
                listing.nodes[node].is_entry = true;
            }
        }
        let rows = module.named(CHECK_TABLE).map_or(&[][..], |table| module.relocations(table));
        for (number, entry) in rows.iter().enumerate() {
            if let (Symbol::Code(section), offset) = resolve(module, entry) {
                if let Some(node) = listing.at((section, offset as u64)) {
                    listing.nodes[node].row = Some(number);
                }
            }
        }
        listing
    }

    pub fn at(&self, place: Place) -> Option<usize> {
        self.nodes[..self.instructions].binary_search_by_key(&place, |node| node.place).ok()
    }

    fn entries(&self, module: &Module) -> Vec<Place> {
        let is_entry = |symbol: &&elf::Sym64<Le>| {
            symbol.st_bind() != elf::STB_LOCAL
                || (symbol.st_type() == elf::STT_FUNC
                    && !module.symbol_name(symbol).contains(".cold")
                    && !module.symbol_name(symbol).starts_with("__pfx_"))
        };
        let mut entries: Vec<_> = module
            .symbols()
            .iter()
            .filter(is_entry)
            .map(|symbol| (symbol.st_shndx.get(Le).0.into(), symbol.st_value.get(Le)))
            .collect();
        for (index, section) in module.sections.iter().enumerate() {
            if section.has(elf::SHF_ALLOC)
                && !section.has(elf::SHF_EXECINSTR)
                && !TABLES.split(' ').any(|name| name == section.name)
            {
                entries.extend(pointers(module, Some(index)).values());
            }
        }
        for node in &self.nodes {
            let is_jump = matches!(
                node.instruction.flow_control(),
                FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch
            );
            entries.extend(
                code_place(node.displacement)
                    .into_iter()
                    .chain(code_place(node.immediate).filter(|_| !is_jump)),
            );
        }
        entries
    }

    /// Adds the edges, and returns the nop in front of each site.
    fn connect(&mut self, module: &Module) -> HashMap<Place, usize> {
        let (mut ports, mut rejoins, mut edges) = (HashMap::new(), HashMap::new(), Vec::new());
        for (site, replacement, row) in pairs(module, ".altinstructions", 14) {
            let (site_end, end) = (
                (site.0, site.1 + u64::from(row[12])),
                (replacement.0, replacement.1 + u64::from(row[13])),
            );
            let Some(original) = self.at(site).filter(|_| site != site_end) else { continue };
            let port = *ports.entry(site).or_insert_with(|| {
                self.nodes.push(Node {
                    place: site,
                    instruction: Decoder::new(64, &[0x90], DecoderOptions::NONE).decode(),
                    ..Node::default()
                });
                self.nodes.len() - 1
            });
            self.link(port, original, Edge::FallsThrough);
            edges.push((
                port,
                if replacement == end { site_end } else { replacement },
                Edge::FallsThrough,
            ));
            for (start, end) in [(site, site_end), (replacement, end)] {
                let inside = self.at(start).unwrap_or(self.instructions)..self.instructions;
                for node in self.nodes[inside].iter_mut().take_while(|node| node.place < end) {
                    node.is_in_alternative = true;
                    if start == replacement {
                        rejoins.insert(node.place, (end, site_end));
                    }
                }
            }
        }
        let labels: HashMap<_, _> =
            pairs(module, "__jump_table", 16).into_iter().map(|(from, to, _)| (from, to)).collect();
        let fixups: HashMap<_, _> =
            pairs(module, "__ex_table", 12).into_iter().map(|(from, to, _)| (from, to)).collect();
        let warnings: HashSet<_> =
            pointers(module, module.named("__bug_table")).into_values().collect();
        for (index, node) in self.nodes[..self.instructions].iter_mut().enumerate() {
            let rejoin = rejoins.get(&node.place).filter(|_| node.is_in_alternative);
            let moved =
                |place| rejoin.filter(|rejoin| rejoin.0 == place).map_or(place, |rejoin| rejoin.1);
            let (goes_on, jumps) = match node.instruction.flow_control() {
                FlowControl::UnconditionalBranch => (labels.contains_key(&node.place), true),
                FlowControl::ConditionalBranch => (true, true),
                FlowControl::Exception => (warnings.contains(&node.place), false),
                FlowControl::Return | FlowControl::IndirectBranch => (false, false),
                _ => (node.instruction.mnemonic() != Mnemonic::Int3, false),
            };
            edges.extend(goes_on.then(|| (index, moved(node.end()), Edge::FallsThrough)));
            edges.extend(
                code_place(node.immediate)
                    .filter(|_| jumps)
                    .map(|to| (index, moved(to), Edge::Taken)),
            );
            edges.extend(
                [&labels, &fixups]
                    .iter()
                    .filter_map(|table| table.get(&node.place))
                    .map(|&to| (index, to, Edge::Taken)),
            );
            node.is_barrier |= fixups.contains_key(&node.place);
        }
        for (from, to, edge) in edges {
            if let Some(to) = ports.get(&to).copied().or(self.at(to)) {
                self.link(from, to, edge);
            }
        }
        ports
    }

    fn link(&mut self, from: usize, to: usize, edge: Edge) {
        self.nodes[from].successors.push(to);
        self.nodes[to].predecessors.push((from, edge));
    }

    /// The instructions that may use what is known at `start`, since no fact passes a barrier or
    /// an entry point.
    pub fn reach(&self, start: usize) -> Vec<usize> {
        let (mut found, mut seen, mut next) = (vec![start], HashSet::from([start]), 0);
        while let Some(node) = found.get(next).map(|&index| &self.nodes[index]) {
            let matters =
                |node: &Node| !node.is_entry && node.instruction.mnemonic() != Mnemonic::Ud1;
            found.extend(
                node.successors
                    .iter()
                    .filter(|&&to| !node.is_barrier && matters(&self.nodes[to]) && seen.insert(to)),
            );
            next += 1;
        }
        found
    }
}
