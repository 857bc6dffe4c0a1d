// SPDX-License-Identifier: GPL-2.0-only
//! The sweep that turns every byte of every code section into instructions.

use iced_x86::{Decoder, DecoderOptions, Instruction, InstructionInfoFactory, Mnemonic};

use super::lift::{Limits, lift_common};
use super::lift_rare::lift_rare;
use super::op::{Effect, Flow, Op, OpId, mark};
use super::operands::Operands;
use super::{Program, Span};
use crate::elf::{ABSOLUTE, Address, Image, Label, Meaning, Place, Relocation};
use crate::report::Faults;
use crate::{Error, MAX_INSTRUCTIONS, Rule};

/// What the sweep leaves to be resolved once all code is known.
#[derive(Default)]
pub struct References {
    /// The direct branches and calls.
    pub branches: Vec<OpId>,
    /// Addresses that an instruction takes and that may be code.
    pub taken: Vec<(OpId, Address)>,
}

struct Sweep<'a, 'b> {
    program: &'b mut Program<'a>,
    faults: &'b mut Faults,
    references: References,
    limits: Limits,
    factory: InstructionInfoFactory,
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

impl Sweep<'_, '_> {
    /// Decodes from symbol to symbol, so that one bad byte does not garble the next function.
    fn section(&mut self, span: Span, mut relocations: &[Relocation]) -> Result<(), Error> {
        let image = self.program.image;
        let bytes = image.sections[span.section].bytes;
        let mut decoder = Decoder::new(64, bytes, DecoderOptions::NONE);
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
                self.program.push(Op::new(span.start + start as u32, 0, Flow::Stop));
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
        let mut instruction = Instruction::default();
        while decoder.ip() < end {
            if self.program.ops.len() >= MAX_INSTRUCTIONS {
                return Err(Error::TooLarge { what: "instructions", limit: MAX_INSTRUCTIONS });
            }
            let place = Place { section: span.section, offset: decoder.ip() };
            decoder.decode_out(&mut instruction);
            let mut op =
                Op::new(span.start + place.offset as u32, instruction.len() as u8, Flow::Next);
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
                self.program.push(Op::new(op.position, 0, Flow::Stop));
                break;
            }
            let mut operands = Operands::new(&instruction, section);
            while let Some((relocation, rest)) =
                relocations.split_first().filter(|(first, _)| first.offset < instruction.next_ip())
            {
                if let Err(why) =
                    operands.relocate(relocation, &decoder.get_constant_offsets(&instruction))
                {
                    self.faults.add(Rule::BadRelocation, place, why);
                }
                *relocations = rest;
            }
            let is_known = lift_common(&operands, &self.limits, &mut op)
                || lift_rare(&operands, &mut self.factory, &mut op);
            if !is_known
                || (op.flow != Flow::Next && has_size_prefix(&bytes[place.offset as usize..]))
            {
                self.faults.add(
                    Rule::UnknownInstruction,
                    place,
                    "the instruction is not on the allow-list",
                );
                op = Op::new(op.position, op.length, Flow::Stop);
            }
            self.note(image, &operands, &op);
            self.program.push(op);
        }
        Ok(())
    }

    #[inline]
    fn note(&mut self, image: &Image, operands: &Operands, op: &Op) {
        let id = self.program.ops.len() as OpId;
        let statistics = &mut self.program.statistics;
        statistics.instructions += 1;
        statistics.reads += usize::from(op.reads());
        statistics.checks += usize::from(matches!(op.effect, Effect::Compare(_)));
        if op.is(mark::DIRECT) {
            return self.references.branches.push(id);
        }
        let mut take = |address: Address| {
            let may_be_code = match address.anchor {
                ABSOLUTE => image.linked && address.offset < 0,
                anchor => {
                    image.meanings.get(anchor as usize) == Some(&Meaning::Code)
                        && !image.is_import(anchor)
                }
            };
            if may_be_code {
                self.references.taken.push((id, address));
            }
        };
        if operands.instruction.mnemonic() == Mnemonic::Lea {
            take(operands.displacement_symbol.unwrap_or(op.form.address()));
        }
        match operands.immediate_symbol {
            Some(symbol) => take(symbol),
            None if image.linked => operands.wide_immediate().into_iter().for_each(take),
            None => {}
        }
    }
}

/// With an operand-size prefix, Intel and AMD disagree on a branch's length and destination.
fn has_size_prefix(bytes: &[u8]) -> bool {
    let is_prefix = |byte: &&u8| matches!(byte, 0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3);
    bytes.iter().take_while(is_prefix).any(|&byte| byte == 0x66)
}
