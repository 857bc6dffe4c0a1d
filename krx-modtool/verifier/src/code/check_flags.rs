// SPDX-License-Identifier: GPL-2.0-only
//! Follows the flags of the listed checks, which a rewritten check does not set, to their readers.
//!
//! The flags of all checks flow forwards together. An instruction is visited again only for a flag
//! that is new to it, so six times at most.

use std::collections::HashMap;

use iced_x86::{Instruction, Mnemonic as M, Register, RflagsBits};

use super::decode::decoder;
use super::op::{FlagUse, Flow, OpId, mark};
use super::{Detour, Program, Way};

/// A set of status flags, numbered as in [`RflagsBits`].
type Flags = u8;

pub const STATUS_FLAGS: Flags = (RflagsBits::OF
    | RflagsBits::SF
    | RflagsBits::ZF
    | RflagsBits::AF
    | RflagsBits::CF
    | RflagsBits::PF) as Flags;

/// The labels of one function whose address is taken.
#[derive(Default)]
struct Gotos {
    labels: Vec<OpId>,
    arrived: Flags,
}

struct Search<'a> {
    program: &'a Program<'a>,
    /// By instruction: the flags that may still be a check's when it starts.
    arrived: Vec<Flags>,
    pending: Vec<(OpId, Flags)>,
    /// By the function's name. Few files need them.
    gotos: Option<HashMap<&'a [u8], Gotos>>,
    readers: Vec<OpId>,
}

/// The instructions that may read a flag as it was at one of `starts`.
pub fn readers(program: &Program, starts: impl Iterator<Item = OpId>) -> Vec<OpId> {
    let mut search = Search {
        program,
        arrived: vec![0; program.ops.len()],
        pending: Vec::new(),
        gotos: None,
        readers: Vec::new(),
    };
    for start in starts {
        search.follow(start, STATUS_FLAGS);
        while let Some((id, flags)) = search.pending.pop() {
            search.follow(id, flags);
        }
    }
    search.readers.sort_unstable();
    search.readers.dedup();
    search.readers
}

impl Search<'_> {
    /// Goes straight on for as long as a flag lasts, and leaves the other edges pending.
    fn follow(&mut self, first: OpId, mut flags: Flags) {
        let program = self.program;
        for (id, op) in (first..).zip(&program.ops[first as usize..]) {
            flags &= !self.arrived[id as usize];
            if flags == 0 {
                return;
            }
            self.arrived[id as usize] |= flags;
            if op.is(mark::REPLACED | mark::FAULTS) {
                for kind in [Detour::Alternative, Detour::Fixup] {
                    self.pending.extend(program.detours(id, kind).map(|to| (to, flags)));
                }
            }
            match op.flag_use {
                FlagUse::None => {}
                FlagUse::Overwrites => return,
                FlagUse::Other => {
                    let instruction = decoder(program.bytes(id)).decode();
                    if flags_read(&instruction) & flags != 0 {
                        self.readers.push(id);
                    }
                    flags &= !flags_ended(&instruction);
                }
            }
            match op.flow {
                Flow::Next => {}
                Flow::Call | Flow::Stop | Flow::End => return,
                Flow::Jump | Flow::Exit => return self.branch(id, flags),
                _ => self.branch(id, flags),
            }
        }
    }

    fn branch(&mut self, id: OpId, flags: Flags) {
        let program = self.program;
        match program.way(id) {
            Way::Local(to) if !is_callee(program, to) => self.pending.push((to, flags)),
            Way::Indirect => {
                let by_function = self.gotos.get_or_insert_with(|| find_gotos(program));
                let gotos = by_function.get_mut(function_name(program, id));
                if let Some(gotos) = gotos.filter(|gotos| flags & !gotos.arrived != 0) {
                    gotos.arrived |= flags;
                    self.pending.extend(gotos.labels.iter().map(|&label| (label, flags)));
                }
            }
            _ => {}
        }
    }
}

/// Whether a jump here is a tail call. The proof carries flags into a function that is no entry.
fn is_callee(program: &Program, id: OpId) -> bool {
    let image = program.image;
    program.op(id).is(mark::ENTRY) && {
        let place = program.place(id);
        let function = image.function_around(place);
        function.is_some_and(|label| label.place == place && image.starts_function(label))
    }
}

/// A `.cold` part goes by the name of its function.
fn function_name<'a>(program: &Program<'a>, id: OpId) -> &'a [u8] {
    let image = program.image;
    let function = image.function_around(program.runs_at(id));
    function.map_or(&[], |label| image.name_before_cold(label).unwrap_or(image.label_name(label)))
}

fn find_gotos<'a>(program: &Program<'a>) -> HashMap<&'a [u8], Gotos> {
    let mut by_function: HashMap<_, Gotos> = HashMap::new();
    for (id, op) in (0..).zip(&program.ops) {
        if op.is(mark::ENTRY) && !is_callee(program, id) {
            by_function.entry(function_name(program, id)).or_default().labels.push(id);
        }
    }
    by_function
}

pub fn flags_read(instruction: &Instruction) -> Flags {
    instruction.rflags_read() as Flags & STATUS_FLAGS
}

/// The flags that the instruction is certain to write or to leave undefined.
pub fn flags_ended(instruction: &Instruction) -> Flags {
    let may_count_zero = match instruction.mnemonic() {
        M::Shl | M::Sal | M::Shr | M::Sar | M::Rol | M::Ror | M::Rcl | M::Rcr => {
            instruction.op1_register() == Register::CL
        }
        M::Shld | M::Shrd => instruction.op2_register() == Register::CL,
        _ => {
            instruction.is_string_instruction()
                && (instruction.has_repe_prefix() || instruction.has_repne_prefix())
        }
    };
    if may_count_zero { 0 } else { instruction.rflags_modified() as Flags & STATUS_FLAGS }
}
