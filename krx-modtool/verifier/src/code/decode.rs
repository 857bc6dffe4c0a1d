// SPDX-License-Identifier: GPL-2.0-only
//! The sweep that turns every byte of every code section into instructions.

use iced_x86::{Decoder, DecoderOptions, Instruction, InstructionInfoFactory, Mnemonic};

use super::lift::{Limits, lift_common};
use super::lift_rare::lift_rare;
use super::op::{Effect, Flow, OUTSIDE, Op, OpId, mark};
use super::operands::Operands;
use super::{Program, Span, untrain};
use crate::elf::{ABSOLUTE, Address, Image, Label, Meaning, Place, Relocation};
use crate::report::Faults;
use crate::{Error, MAX_INSTRUCTIONS, Rule};

/// What the sweep leaves to be resolved once all code is known.
#[derive(Default)]
pub struct References {
    /// The direct calls and the other direct branches, unless they lead to imports.
    pub calls: Vec<OpId>,
    pub jumps: Vec<OpId>,
    /// Addresses that an instruction takes and that may be code.
    pub taken: Vec<Taken>,
}

pub struct Taken {
    pub by: OpId,
    pub address: Address,
    /// False for a term of a sum in a linked image, such as `_stext + 1`, which may be no pointer.
    pub is_certain: bool,
}

struct Sweep<'a, 'b> {
    program: &'b mut Program<'a>,
    faults: &'b mut Faults,
    references: References,
    limits: Limits,
    factory: InstructionInfoFactory,
}

/// Without the option, MPX instructions would decode as reserved nops.
pub fn decoder(bytes: &[u8]) -> Decoder<'_> {
    Decoder::new(64, bytes, DecoderOptions::MPX)
}

pub fn decode(program: &mut Program, faults: &mut Faults) -> Result<References, Error> {
    let image = program.image;
    let mut sweep = Sweep {
        program,
        faults,
        references: References::default(),
        limits: Limits::of(image),
        factory: InstructionInfoFactory::new(),
    };
    let mut relocations = Vec::new();
    for index in 0..sweep.program.spans.len() {
        let span = sweep.program.spans[index];
        image.relocations(span.section, &mut relocations, sweep.faults);
        sweep.section(span, &relocations)?;
    }
    Ok(sweep.references)
}

/// A bare count, which is quick and takes no memory.
pub fn has_too_many_instructions(image: &Image) -> bool {
    let (mut count, mut instruction) = (0, Instruction::default());
    for section in image.sections.iter().filter(|section| section.is_code()) {
        let mut decoder = decoder(section.bytes);
        while decoder.can_decode() && count <= MAX_INSTRUCTIONS {
            decoder.decode_out(&mut instruction);
            count += 1;
        }
    }
    count > MAX_INSTRUCTIONS
}

impl Sweep<'_, '_> {
    /// Decodes from symbol to symbol, so that one bad byte does not garble the next function.
    fn section(&mut self, span: Span, mut relocations: &[Relocation]) -> Result<(), Error> {
        let image = self.program.image;
        let bytes = image.sections[span.section].bytes;
        let mut decoder = decoder(bytes);
        let is_boundary = |label: &&Label| {
            (label.is_function || label.is_object) && label.place.offset < bytes.len() as u64
        };
        let boundaries = image.labels_in(span.section).iter().filter(is_boundary);
        let (mut start, mut is_object) = (0, false);
        for (end, next_is_object) in boundaries
            .map(|label| (label.place.offset, label.is_object))
            .chain([(bytes.len() as u64, false)])
        {
            if start < end && is_object {
                // The object is a finding already.
                self.program.push(span.start + start as u32, Flow::Stop);
            } else if start < end {
                let skipped =
                    relocations.iter().take_while(|relocation| relocation.offset < start).count();
                relocations = &relocations[skipped..];
                if decoder.set_position(start as usize).is_err() {
                    return Err(Error::Malformed("a symbol lies outside its section"));
                }
                decoder.set_ip(start);
                self.stretch(span, &mut decoder, end, &mut relocations)?;
            }
            (start, is_object) = (end, next_is_object);
        }
        self.program.ops.push(Op::new(span.start + span.size, 0, Flow::End));
        Ok(())
    }

    fn stretch(
        &mut self,
        span: Span,
        decoder: &mut Decoder,
        end: u64,
        relocations: &mut &[Relocation],
    ) -> Result<(), Error> {
        let image = self.program.image;
        let bytes = image.sections[span.section].bytes;
        let section = image.address_of(Place { section: span.section, offset: 0 });
        let units = self.program.units;
        let moves = !units.boundaries(span.section).is_empty();
        let mut unit = 0..0;
        let mut instruction = Instruction::default();
        while decoder.ip() < end {
            if self.program.ops.len() >= MAX_INSTRUCTIONS {
                return Err(Error::TooLarge { what: "instructions", limit: MAX_INSTRUCTIONS });
            }
            let place = Place { section: span.section, offset: decoder.ip() };
            decoder.decode_out(&mut instruction);
            let code = &bytes[place.offset as usize..];
            let cover = image.linked.then(|| untrain::as_jump(&instruction, code)).flatten();
            if let Some(jump) = cover {
                instruction = jump;
                if decoder.set_position(jump.next_ip() as usize).is_err() {
                    return Err(Error::Malformed("an instruction lies outside its section"));
                }
                decoder.set_ip(jump.next_ip());
            }
            let id = self.program.ops.len();
            // The instruction is filled in where it stays, since copying it costs more than that.
            self.program.push(span.start + place.offset as u32, Flow::Next);
            let op = &mut self.program.ops[id];
            if instruction.is_invalid() || instruction.next_ip() > end {
                match instruction.is_invalid() {
                    true => {
                        self.faults.add(Rule::UnknownInstruction, place, "the bytes do not decode")
                    }
                    false => self.faults.add(
                        Rule::BadControlFlow,
                        place,
                        "a symbol points into this instruction",
                    ),
                }
                op.flow = Flow::Stop;
                break;
            }
            op.length = instruction.len() as u8;
            let mut operands = Operands::new(&instruction, section);
            let unpatched = relocations.len();
            while let Some((relocation, rest)) =
                relocations.split_first().filter(|(first, _)| first.offset < instruction.next_ip())
            {
                let meant =
                    operands.relocate(relocation, &decoder.get_constant_offsets(&instruction));
                match meant.map(|meant| units.check_reference(relocation, meant)) {
                    Err(why) => self.faults.add(Rule::BadRelocation, place, why),
                    Ok(Err(why)) => self.faults.add(Rule::BadUnit, place, why),
                    Ok(Ok(())) => {}
                }
                *relocations = rest;
            }
            if let Some(target) = moves.then(|| operands.unrelocated_target()).flatten() {
                if !unit.contains(&place.offset) {
                    unit = units.around(place).unwrap_or_default();
                }
                if !unit.contains(&target) {
                    self.faults.add(
                        Rule::BadUnit,
                        place,
                        "the operand leaves its unit with no relocation",
                    );
                }
            }
            let is_known = lift_common(&operands, &self.limits, op)
                || lift_rare(&operands, image.linked, &mut self.factory, op);
            if !is_known || (op.flow != Flow::Next && has_size_prefix(code)) {
                self.faults.add(
                    Rule::UnknownInstruction,
                    place,
                    "the instruction is not on the allow-list",
                );
                *op = Op::new(op.position, op.length, Flow::Stop);
            }
            if cover.is_some() {
                untrain::add_effects(op);
            }
            if relocations.len() != unpatched {
                op.marks |= mark::FILLED_IN;
            }
            let statistics = &mut self.program.statistics;
            statistics.instructions += 1;
            statistics.reads += usize::from(op.reads());
            statistics.checks += usize::from(matches!(op.effect, Effect::Compare(_)));
            if op.is(mark::DIRECT) {
                self.note_branch(id as OpId);
            } else if image.linked
                || operands.immediate_symbol.is_some()
                || instruction.mnemonic() == Mnemonic::Lea
            {
                self.note_addresses(id as OpId, &operands);
            }
        }
        Ok(())
    }

    #[inline]
    fn note_branch(&mut self, id: OpId) {
        let op = &mut self.program.ops[id as usize];
        if op.form.offset == 0 && self.program.image.is_import(op.form.anchor) {
            self.program.meanings[op.form.anchor as usize] = Meaning::Code;
            op.target = OUTSIDE;
        } else if op.flow == Flow::Call {
            self.references.calls.push(id);
        } else {
            self.references.jumps.push(id);
        }
    }

    fn note_addresses(&mut self, id: OpId, operands: &Operands) {
        let (image, op) = (self.program.image, self.program.op(id));
        let instruction = operands.instruction;
        let mut take = |address: Address, is_whole: bool| {
            let may_be_code = match address.anchor {
                ABSOLUTE => image.linked && address.offset < 0,
                anchor => {
                    image.meanings.get(anchor as usize) == Some(&Meaning::Code)
                        && !image.is_import(anchor)
                }
            };
            if may_be_code {
                self.references.taken.push(Taken {
                    by: id,
                    address,
                    is_certain: is_whole || !image.linked,
                });
            }
        };
        if instruction.mnemonic() == Mnemonic::Lea {
            take(
                operands.displacement_symbol.unwrap_or(op.form.address()),
                op.form.registers() == 0,
            );
        }
        if let Some(symbol) = operands.immediate_symbol {
            take(symbol, true);
        } else if image.linked {
            // Other instructions yield no pointer, and a mask may look like one by chance.
            match (instruction.mnemonic(), operands.wide_immediate()) {
                (Mnemonic::Mov | Mnemonic::Push, Some(value)) => take(value, true),
                (Mnemonic::Add, Some(value)) => take(value, false),
                _ => {}
            }
        }
    }
}

/// With an operand-size prefix, Intel and AMD disagree on a branch's length and destination.
fn has_size_prefix(bytes: &[u8]) -> bool {
    prefixes(bytes).contains(&0x66)
}

pub fn prefixes(bytes: &[u8]) -> &[u8] {
    let is_prefix = |byte: &&u8| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
    &bytes[..bytes.iter().take_while(is_prefix).count()]
}
