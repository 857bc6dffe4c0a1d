// SPDX-License-Identifier: GPL-2.0-only
//! Every other allowed instruction, described by the decoder's tables. None of them carries a fact.

use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, Mnemonic as M, OpAccess, OpKind, Register,
    UsedMemory,
};

use super::allow::{is_allowed, sets_bounds};
use super::lift::{access, narrow};
use super::op::{Access, FlagUse, Form, Op, RDI, RSI, mark, only};
use super::operands::{Operands, address_register, gpr, space_of};

/// Stands in for the size of an `xsave` area, which the CPU decides. Today's largest is 11 KiB.
const UNKNOWN_WIDTH: u16 = u16::MAX;

/// Fills in `op` and returns true, or returns false if the instruction is not allowed.
pub fn lift_rare(
    operands: &Operands,
    is_kernel: bool,
    factory: &mut InstructionInfoFactory,
    op: &mut Op,
) -> bool {
    let instruction = operands.instruction;
    if !(is_allowed(instruction) || is_kernel && sets_bounds(instruction)) {
        return false;
    }
    op.flag_use = FlagUse::Other;
    if instruction.rflags_modified() != 0 {
        op.marks |= mark::WRITES_FLAGS;
    }
    if instruction.flow_control() != FlowControl::Next || runs_other_code(instruction) {
        op.marks |= mark::FORGETS;
    }
    let info = factory.info(instruction);
    for used in info.used_registers() {
        if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
            op.writes |= gpr(used.register()).map_or(0, |gpr| only(gpr.reg));
        }
    }
    if only_touches_cache(instruction) {
        return true;
    }
    let mut reads = info.used_memory().iter().filter(|used| {
        !matches!(used.access(), OpAccess::Write | OpAccess::CondWrite | OpAccess::NoMemAccess)
    });
    match (reads.next(), reads.next(), info.used_memory()) {
        (None, _, [store]) if is_certain(instruction, store) => {
            describe(operands, store, Access::Store, op)
        }
        (None, ..) => {}
        (Some(read), None, _) => {
            let kind = if is_certain(instruction, read) { Access::Read } else { Access::MaybeRead };
            describe(operands, read, kind, op);
            if matches!(instruction.mnemonic(), M::Bt | M::Btc | M::Btr | M::Bts) {
                if let Some(offset) = gpr(instruction.op1_register()) {
                    (op.access, op.source, op.bits) = (Access::BitRead, offset.reg, offset.bits);
                }
            }
        }
        (Some(source), Some(dest), [_, _])
            if is_based_on(source, RSI) && is_based_on(dest, RDI) =>
        {
            describe(operands, source, Access::StringCompare, op)
        }
        // The form stays unknown, so nothing proves this.
        _ => op.access = Access::MaybeRead,
    }
    true
}

fn is_based_on(used: &UsedMemory, reg: u8) -> bool {
    address_register(used.base()) == Some(reg)
}

fn describe(operands: &Operands, used: &UsedMemory, kind: Access, op: &mut Op) {
    let instruction = operands.instruction;
    let width = match used.memory_size().size() {
        0 if instruction.is_string_instruction() => 8,
        0 => UNKNOWN_WIDTH,
        size => size as u16,
    };
    (op.access, op.width) = (kind, width);
    if instruction.op_kinds().any(|kind| kind == OpKind::Memory) {
        return access(operands, op, kind, width);
    }
    match (space_of(used.segment()), gpr(used.base()), used.index()) {
        (Some(space), Some(base), Register::None) if base.bits == 64 => {
            (op.form, op.space) = (Form::register(base.reg, used.displacement() as i64), space)
        }
        (Some(space), Some(_), Register::None) => narrow(op, space),
        _ => {}
    }
}

/// Whether the first byte is touched whenever the instruction completes.
fn is_certain(instruction: &Instruction, used: &UsedMemory) -> bool {
    let is_masked = instruction.op_mask() != Register::None
        || matches!(
            instruction.mnemonic(),
            M::Vmaskmovps
                | M::Vmaskmovpd
                | M::Vpmaskmovd
                | M::Vpmaskmovq
                | M::Maskmovq
                | M::Maskmovdqu
                | M::Vmaskmovdqu
        );
    // A system instruction may fail, or leave to a hypervisor, before it touches its operand.
    let is_system = instruction.is_privileged();
    !is_masked
        && !is_system
        // While MPX is off, its instructions are nops.
        && !sets_bounds(instruction)
        && used.memory_size().size() != 0
        && !matches!(
            used.access(),
            OpAccess::CondRead | OpAccess::CondWrite | OpAccess::NoMemAccess
        )
}

pub fn only_touches_cache(instruction: &Instruction) -> bool {
    matches!(
        instruction.mnemonic(),
        M::Prefetch
            | M::Prefetchw
            | M::Prefetchwt1
            | M::Prefetchnta
            | M::Prefetcht0
            | M::Prefetcht1
            | M::Prefetcht2
            | M::Clflush
            | M::Clflushopt
            | M::Clwb
            | M::Cldemote
            | M::Clzero
            | M::Monitor
            | M::Monitorx
            | M::Umonitor
    )
}

/// A hypervisor or a guest may change any register, and the rest change what `%gs` means.
fn runs_other_code(instruction: &Instruction) -> bool {
    matches!(
        instruction.mnemonic(),
        M::Vmcall
            | M::Vmmcall
            | M::Vmgexit
            | M::Vmlaunch
            | M::Vmresume
            | M::Vmrun
            | M::Vmload
            | M::Tdcall
            | M::Seamcall
            | M::Swapgs
            | M::Lkgs
            | M::Wrgsbase
    ) || (instruction.mnemonic() == M::Mov && instruction.op0_register() == Register::GS)
}
