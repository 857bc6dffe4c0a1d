// SPDX-License-Identifier: GPL-2.0-only
//! The integer and branch instructions that make up most code, and that carry facts.
//!
//! A test compares what is said here of each opcode with the decoder's own tables.

use iced_x86::{Code, Mnemonic as M, OpKind};

use super::op::{
    Access, Effect, FlagUse, Flow, Form, NO_REG, Op, RAX, RBP, RSP, Space, mark, only,
};
use super::operands::{Gpr, Operands, gpr, space_of};
use crate::elf::{ABSOLUTE, Address, Image, OPAQUE, Role};

/// The addresses that a check must compare with.
#[derive(Clone, Copy, Default)]
pub struct Limits {
    data: Option<Address>,
    per_cpu: Option<Address>,
}

impl Limits {
    pub fn of(image: &Image) -> Self {
        Self {
            data: image.address_with(Role::Limit),
            per_cpu: image.address_with(Role::PerCpuLimit),
        }
    }
}

/// Fills in `op` and returns true, or leaves it alone if the instruction is not a common one.
#[inline]
pub fn lift_common(operands: &Operands, limits: &Limits, op: &mut Op) -> bool {
    let instruction = operands.instruction;
    match instruction.mnemonic() {
        M::Nop => op.marks = mark::PADDING,
        M::Endbr64 => {}
        M::Int3 | M::Ud1 | M::Ud2 => op.flow = Flow::Stop,
        M::Mov => return lift_move(operands, op),
        M::Movzx | M::Movsx | M::Movsxd => lift_extension(operands, op),
        M::Cdqe => {
            define(op, Gpr { reg: RAX, bits: 64, is_high_byte: false }, Effect::SignExtend(32), RAX)
        }
        M::Cwde => {
            define(op, Gpr { reg: RAX, bits: 32, is_high_byte: false }, Effect::SignExtend(16), RAX)
        }
        M::Lea => {
            op.form = operands.memory();
            define_first(operands, op, Effect::Assign, NO_REG);
        }
        M::Add | M::Sub | M::Inc | M::Dec | M::And | M::Or | M::Xor | M::Shl | M::Shr => {
            lift_arithmetic(operands, op)
        }
        M::Cmp | M::Test => lift_compare(operands, limits, op),
        M::Cmova
        | M::Cmovae
        | M::Cmovb
        | M::Cmovbe
        | M::Cmove
        | M::Cmovg
        | M::Cmovge
        | M::Cmovl
        | M::Cmovle
        | M::Cmovne
        | M::Cmovno
        | M::Cmovnp
        | M::Cmovns
        | M::Cmovo
        | M::Cmovp
        | M::Cmovs => {
            op.flag_use = FlagUse::Other;
            access_if_memory(operands, op, Access::Read);
            define_first(
                operands,
                op,
                Effect::Select,
                second(operands).map_or(NO_REG, |source| source.reg),
            );
        }
        M::Push | M::Pop | M::Pushfq | M::Popfq | M::Leave => return lift_stack(operands, op),
        M::Jb => branch(operands, op, Flow::BranchIfBelow),
        M::Jae => branch(operands, op, Flow::BranchUnlessBelow),
        M::Ja
        | M::Jbe
        | M::Je
        | M::Jg
        | M::Jge
        | M::Jl
        | M::Jle
        | M::Jne
        | M::Jno
        | M::Jnp
        | M::Jns
        | M::Jo
        | M::Jp
        | M::Js
        | M::Jrcxz
        | M::Jecxz => branch(operands, op, Flow::Branch),
        M::Loop | M::Loope | M::Loopne => {
            branch(operands, op, Flow::Branch);
            op.writes = only(1);
        }
        M::Call | M::Jmp | M::Ret => match instruction.code() {
            Code::Call_rel32_64 => branch(operands, op, Flow::Call),
            Code::Jmp_rel8_64 | Code::Jmp_rel32_64 => branch(operands, op, Flow::Jump),
            Code::Call_rm64 => {
                access_if_memory(operands, op, Access::Read);
                op.flow = Flow::Call;
            }
            Code::Jmp_rm64 | Code::Retnq => {
                access_if_memory(operands, op, Access::Read);
                op.flow = Flow::Exit;
            }
            _ => return false,
        },
        _ => return false,
    }
    true
}

fn first(operands: &Operands) -> Option<Gpr> {
    gpr(operands.instruction.op0_register())
}

fn second(operands: &Operands) -> Option<Gpr> {
    gpr(operands.instruction.op1_register())
}

/// Records an access through the explicit memory operand.
#[inline]
pub fn access(operands: &Operands, op: &mut Op, access: Access, width: u16) {
    (op.access, op.width) = (access, width);
    if let Some(space) = space_of(operands.instruction.segment_prefix()) {
        (op.form, op.space) = (operands.memory(), space);
        if op.form.anchor == OPAQUE && operands.has_narrow_address() {
            narrow(op, space);
        }
    }
}

/// An unsegmented 32-bit address lies below 4 GiB, and so is as safe as address 0.
pub fn narrow(op: &mut Op, space: Space) {
    if space == Space::Data {
        op.form = Form::constant(Address::absolute(0));
    }
}

#[inline]
fn access_if_memory(operands: &Operands, op: &mut Op, kind: Access) {
    let instruction = operands.instruction;
    if instruction.op0_kind() == OpKind::Memory || instruction.op1_kind() == OpKind::Memory {
        access(operands, op, kind, instruction.memory_size().size() as u16);
    }
}

/// A write of 8 or 16 bits keeps the rest of the register, so it has no effect but to clobber.
#[inline]
fn define(op: &mut Op, dest: Gpr, effect: Effect, source: u8) {
    op.writes = only(dest.reg);
    if dest.bits >= 32 {
        (op.effect, op.dest, op.bits, op.source) = (effect, dest.reg, dest.bits, source);
    }
}

#[inline]
fn define_first(operands: &Operands, op: &mut Op, effect: Effect, source: u8) {
    if let Some(dest) = first(operands) {
        define(op, dest, effect, source);
    }
}

/// All that is known of an arbitrary result: a 32-bit write clears the upper half.
fn define_unknown(op: &mut Op, dest: Gpr) {
    let effect = if dest.bits == 32 { Effect::ZeroExtend(32) } else { Effect::Clobber };
    define(op, dest, effect, NO_REG);
}

fn branch(operands: &Operands, op: &mut Op, flow: Flow) {
    (op.flow, op.marks, op.form) = (flow, mark::DIRECT, Form::constant(operands.branch_target()));
    op.flag_use =
        if matches!(flow, Flow::Call | Flow::Jump) { FlagUse::None } else { FlagUse::Other };
}

#[inline]
fn lift_move(operands: &Operands, op: &mut Op) -> bool {
    let instruction = operands.instruction;
    let source = second(operands);
    if instruction.op1_kind() == OpKind::Register && source.is_none() {
        return false;
    }
    match (first(operands), source) {
        (None, _) if instruction.op0_kind() == OpKind::Memory => {
            access_if_memory(operands, op, Access::Store)
        }
        (None, _) => return false,
        (Some(dest), Some(source)) => {
            op.form = Form::register(source.reg, 0);
            define(op, dest, Effect::Assign, NO_REG);
        }
        (Some(dest), None) => match operands.immediate() {
            Some(value) => {
                op.form = Form::constant(value);
                // The loader refuses a 32-bit relocation unless the whole address fits.
                let bits = if dest.bits == 32 { 64 } else { dest.bits };
                define(op, Gpr { bits, ..dest }, Effect::Assign, NO_REG);
                if dest.bits == 32 && value.anchor == ABSOLUTE {
                    op.bits = 32;
                }
            }
            None => {
                access_if_memory(operands, op, Access::Read);
                define_unknown(op, dest);
            }
        },
    }
    true
}

fn lift_extension(operands: &Operands, op: &mut Op) {
    access_if_memory(operands, op, Access::Read);
    let (source, bits) = match second(operands) {
        Some(source) if source.is_high_byte => (NO_REG, 8),
        Some(source) => (source.reg, source.bits),
        None => (NO_REG, op.width as u8 * 8),
    };
    let is_signed = operands.instruction.mnemonic() != M::Movzx;
    define_first(
        operands,
        op,
        if is_signed { Effect::SignExtend(bits) } else { Effect::ZeroExtend(bits) },
        source,
    );
}

#[inline]
fn lift_arithmetic(operands: &Operands, op: &mut Op) {
    op.marks = mark::WRITES_FLAGS;
    let mnemonic = operands.instruction.mnemonic();
    let may_keep_flags = matches!(mnemonic, M::Inc | M::Dec | M::Shl | M::Shr);
    op.flag_use = if may_keep_flags { FlagUse::Other } else { FlagUse::Overwrites };
    access_if_memory(operands, op, Access::Read);
    let Some(dest) = first(operands) else {
        return;
    };
    let itself = Form::register(dest.reg, 0);
    let source = second(operands);
    let is_number = |value: &Address| value.anchor == ABSOLUTE;
    let (effect, form) = match (mnemonic, source, operands.immediate()) {
        (M::Inc, ..) => (Effect::Assign, itself.plus(1)),
        (M::Dec, ..) => (Effect::Assign, itself.plus(-1)),
        (M::Add, Some(source), _) => (Effect::Assign, Form { index: source.reg, ..itself }),
        (M::Add, _, Some(value)) => {
            (Effect::Assign, Form { base: dest.reg, ..Form::constant(value) })
        }
        (M::Sub, _, Some(value)) if is_number(&value) => {
            (Effect::Assign, itself.plus(value.offset.wrapping_neg()))
        }
        (M::Xor | M::Sub, Some(source), _) if source == dest => {
            (Effect::Assign, Form::constant(Address::absolute(0)))
        }
        (M::And, _, Some(value)) if is_number(&value) => (Effect::Mask, Form::constant(value)),
        (M::Shl, _, Some(count)) => {
            (Effect::ShiftLeft(count.offset as u8 & (dest.bits - 1)), itself)
        }
        (M::Shr, _, Some(count)) => {
            (Effect::ShiftRight(count.offset as u8 & (dest.bits - 1)), itself)
        }
        // A count in %cl may be anything, zero included.
        (M::Shr, ..) => (Effect::ShiftRight(0), itself),
        _ => return define_unknown(op, dest),
    };
    op.form = form;
    define(op, dest, effect, NO_REG);
}

#[inline]
fn lift_compare(operands: &Operands, limits: &Limits, op: &mut Op) {
    (op.marks, op.flag_use) = (mark::WRITES_FLAGS, FlagUse::Overwrites);
    access_if_memory(operands, op, Access::Read);
    let space = match operands.instruction.code() {
        Code::Cmp_rm64_imm32 | Code::Cmp_RAX_imm32 if operands.immediate() == limits.data => {
            Space::Data
        }
        Code::Cmp_r64_rm64
            if op.space == Space::Data && Some(op.form) == limits.per_cpu.map(Form::constant) =>
        {
            Space::PerCpu
        }
        _ => return,
    };
    if let Some(checked) = first(operands) {
        (op.effect, op.dest) = (Effect::Compare(space), checked.reg);
    }
}

#[inline]
fn lift_stack(operands: &Operands, op: &mut Op) -> bool {
    let code = operands.instruction.code();
    match code {
        Code::Push_r64 | Code::Push_rm64 | Code::Pushq_imm8 | Code::Pushq_imm32 | Code::Pushfq => {
            access_if_memory(operands, op, Access::Read);
            op.effect = Effect::Step(-8);
        }
        Code::Pop_r64 | Code::Pop_rm64 | Code::Popfq => {
            (op.access, op.form, op.width, op.effect) =
                (Access::Read, Form::register(RSP, 0), 8, Effect::Step(8));
            op.writes = first(operands).map_or(0, |dest| only(dest.reg));
            if code == Code::Popfq {
                (op.marks, op.flag_use) = (mark::WRITES_FLAGS, FlagUse::Overwrites);
            }
        }
        Code::Leaveq => {
            (op.access, op.form, op.width, op.effect) =
                (Access::Read, Form::register(RBP, 0), 8, Effect::Leave);
            op.writes = only(RSP) | only(RBP);
        }
        _ => return false,
    }
    true
}
