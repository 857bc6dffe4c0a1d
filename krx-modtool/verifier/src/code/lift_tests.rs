// SPDX-License-Identifier: GPL-2.0-only
//! Holds what the lifters say of each allowed encoding against the decoder's tables.

use std::collections::HashSet;

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

use super::check_flags::{STATUS_FLAGS, flags_ended, flags_read};
use super::decode::decoder;
use super::lift::{Limits, lift_common};
use super::lift_rare::{lift_rare, only_touches_cache};
use super::op::{Access, Effect, FlagUse, Flow, Op, RSP, mark, only};
use super::operands::{Operands, gpr};
use crate::elf::{Address, OPAQUE};

/// Random bytes behind the prefixes and escapes that open each opcode map.
fn random_instruction(random: &mut fastrand::Rng) -> Instruction {
    const PREFIXES: [&[u8]; 10] =
        [&[], &[], &[], &[0x66], &[0xf2], &[0xf3], &[0xf0], &[0x67], &[0x65], &[0x64]];
    const MAPS: [&[u8]; 9] =
        [&[], &[], &[0x0f], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a], &[0xc4], &[0xc5], &[0x62]];
    let mut bytes = PREFIXES[random.usize(..PREFIXES.len())].to_vec();
    bytes.extend(random.bool().then(|| random.u8(0x40..0x50)));
    bytes.extend(MAPS[random.usize(..MAPS.len())]);
    if random.usize(..4) == 0 {
        // Few random VEX and EVEX prefixes are valid: they need a known map, and often no third operand.
        let (map, operand) = (0xf0 | random.u8(1..4), random.u8(..) | [0, 0x78][random.usize(..2)]);
        bytes = if random.bool() {
            vec![0xc4, map & 0xe3, operand]
        } else {
            vec![0x62, map, operand | 4, random.u8(..) & 0x69 | 8]
        };
    }
    bytes.extend(random.u128(..).to_le_bytes());
    decoder(&bytes).decode()
}

fn compare(
    instruction: &Instruction,
    op: &Op,
    factory: &mut InstructionInfoFactory,
) -> Result<(), &'static str> {
    let require = |holds: bool, what| if holds { Ok(()) } else { Err(what) };
    let info = factory.info(instruction);
    let moves_stack =
        matches!(op.effect, Effect::Step(_)) || matches!(op.flow, Flow::Call | Flow::Exit);
    for used in info
        .used_registers()
        .iter()
        .filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead))
    {
        let written =
            used.register().is_gpr().then(|| only(used.register().full_register().number() as u8));
        require(
            written.unwrap_or(0) & !op.writes & !if moves_stack { only(RSP) } else { 0 } == 0,
            "a written register",
        )?;
    }
    if let Effect::Step(step) = op.effect {
        require(i32::from(step) == instruction.stack_pointer_increment(), "the step of %rsp")?;
    }
    require(
        instruction.rflags_modified() == 0 || op.is(mark::WRITES_FLAGS | mark::FORGETS),
        "the flags",
    )?;
    let flags = (flags_read(instruction), flags_ended(instruction));
    let is_summed_up = match op.flag_use {
        FlagUse::None => flags == (0, 0) || instruction.mnemonic() == Mnemonic::Pushfq,
        FlagUse::Overwrites => flags == (0, STATUS_FLAGS),
        FlagUse::Other => true,
    };
    require(is_summed_up, "the use of the status flags")?;
    let goes_on = instruction.flow_control() == FlowControl::Next;
    require(goes_on == (op.flow == Flow::Next) || op.is(mark::FORGETS), "the flow")?;

    let is_read =
        |access| !matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::NoMemAccess);
    let reads: Vec<_> = info.used_memory().iter().filter(|used| is_read(used.access())).collect();
    let is_return = instruction.flow_control() == FlowControl::Return;
    if reads.is_empty() || is_return || op.flow == Flow::Stop || only_touches_cache(instruction) {
        return Ok(());
    }
    require(op.reads(), "a read")?;
    if op.form.anchor == OPAQUE {
        return Ok(());
    }
    require(
        reads.len() == 1 + usize::from(op.access == Access::StringCompare),
        "the number of reads",
    )?;
    require(usize::from(op.width) >= reads[0].memory_size().size(), "the width")?;
    let value =
        |reg: u8| if reg < 16 { 0x0123_4567_89ab_cdef_u64.rotate_left(reg.into()) } else { 0 };
    let expected = reads[0].virtual_address(0, |register, _, _| match register {
        Register::FS => None,
        _ => Some(gpr(register).map_or(0, |gpr| value(gpr.reg))),
    });
    let form = op.form;
    let index = value(form.index).wrapping_mul(form.scale.into());
    let actual = value(form.base).wrapping_add(index).wrapping_add_signed(form.offset);
    require(
        expected.is_some_and(|expected| expected == actual || (actual == 0 && expected >> 32 == 0)),
        "the address",
    )
}

#[test]
fn the_lifters_agree_with_the_decoder() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut factory = InstructionInfoFactory::new();
    let (mut common, mut rare) = (HashSet::new(), HashSet::new());
    for _ in 0..3_000_000 {
        let instruction = random_instruction(&mut random);
        let operands = Operands::new(&instruction, Address::absolute(0));
        let mut op = Op::new(0, 0, Flow::Next);
        if instruction.is_invalid() || instruction.op0_kind() == OpKind::NearBranch16 {
            continue;
        } else if lift_common(&operands, &Limits::default(), &mut op) {
            common.insert(instruction.code());
        } else if lift_rare(&operands, true, &mut factory, &mut op) {
            rare.insert(instruction.code());
        } else {
            continue;
        }
        if let Err(what) = compare(&instruction, &op, &mut factory) {
            panic!("they disagree on {what} of {instruction} ({:?}): {op:?}", instruction.code());
        }
    }
    assert!(
        common.len() > 300 && rare.len() > 2000,
        "only {} and {} opcodes",
        common.len(),
        rare.len()
    );
}
