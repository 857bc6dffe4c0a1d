// SPDX-License-Identifier: GPL-2.0-only
//! The instructions around a finding, as text.

use std::collections::VecDeque;

use iced_x86::{Decoder, DecoderOptions, Formatter, GasFormatter, Instruction};

use crate::elf::{ABSOLUTE, Address, Image, Place, Relocation, text};
use crate::report::Faults;
use crate::{Error, Finding};

/// One instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    /// The offset in the finding's section.
    pub offset: u64,
    pub bytes: Vec<u8>,
    /// In AT&T syntax. A relocated operand shows as it is in the file.
    pub text: String,
    /// What the relocated operands refer to, such as `_krx_edata` or `.bss+0x10`. Not escaped.
    pub references: Vec<String>,
    pub is_finding: bool,
}

/// Disassembles the instruction of a finding, with up to `before` and `after` of its neighbours.
///
/// # Errors
///
/// Fails if the file is damaged, or the finding is not about one of its instructions.
pub fn disassemble(
    file: &[u8],
    finding: &Finding,
    before: usize,
    after: usize,
) -> Result<Vec<Line>, Error> {
    let image = Image::parse(file)?;
    let place = Place { section: finding.section_index, offset: finding.offset };
    let section = image
        .sections
        .get(place.section)
        .filter(|section| section.is_code() && place.offset < section.bytes.len() as u64);
    let bytes = section.ok_or(Error::NoCodeThere)?.bytes;
    let function = image
        .labels_in(place.section)
        .iter()
        .rfind(|label| label.is_function && label.place <= place);
    let start = function.map_or(0, |function| function.place.offset);
    let mut instructions =
        Decoder::with_ip(64, &bytes[start as usize..], start, DecoderOptions::MPX).into_iter();
    let mut window = VecDeque::new();
    for instruction in instructions.by_ref() {
        if window.len() > before {
            window.pop_front();
        }
        window.push_back(instruction);
        if instruction.next_ip() > place.offset {
            break;
        }
    }
    window.extend(instructions.take(after));

    let mut relocations = Vec::new();
    image.relocations(place.section, &mut relocations, &mut Faults::default());
    let mut formatter = GasFormatter::new();
    formatter.options_mut().set_uppercase_hex(false);
    formatter.options_mut().set_branch_leading_zeros(false);
    formatter.options_mut().set_rip_relative_addresses(true);
    formatter.options_mut().set_first_operand_char_index(7);
    let line = |instruction: &Instruction| {
        let span = instruction.ip()..instruction.next_ip();
        let mut text = String::new();
        formatter.format(instruction, &mut text);
        let own = &relocations
            [relocations.partition_point(|relocation| relocation.offset < span.start)..];
        let own = own.iter().take_while(|relocation| relocation.offset < span.end);
        Line {
            offset: span.start,
            bytes: bytes[span.start as usize..span.end as usize].to_vec(),
            text,
            references: own.map(|relocation| reference(&image, relocation, span.end)).collect(),
            is_finding: span.contains(&place.offset),
        }
    };
    Ok(window.iter().map(line).collect())
}

fn reference(image: &Image, relocation: &Relocation, instruction_end: u64) -> String {
    let to_end =
        if relocation.patch.is_relative() { instruction_end - relocation.offset } else { 0 };
    let Address { anchor, offset } = relocation.target.plus(to_end as i64);
    let name = if anchor == ABSOLUTE { String::new() } else { text(image.anchor_name(anchor)) };
    match offset {
        0 => name,
        ..0 => format!("{name}-{:#x}", offset.unsigned_abs()),
        _ => format!("{name}+{offset:#x}"),
    }
}
