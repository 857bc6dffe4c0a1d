// SPDX-License-Identifier: GPL-2.0-only
//! The operands of an instruction, as they will be after relocation.

use iced_x86::{ConstantOffsets, Instruction, OpKind, Register};

use super::op::{Form, NO_REG, Reg, Space};
use crate::elf::{Address, Patch, Relocation};

/// A general register as an operand names it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Gpr {
    pub reg: Reg,
    pub bits: u8,
    /// `%ah` and its kin, which are not the low bits of their register.
    pub is_high_byte: bool,
}

#[inline]
pub fn gpr(register: Register) -> Option<Gpr> {
    const TABLE: [Option<Gpr>; 256] = {
        const fn low(reg: usize, bits: u8) -> Option<Gpr> {
            Some(Gpr { reg: reg as Reg, bits, is_high_byte: false })
        }
        let mut table = [None; 256];
        let mut reg = 0;
        while reg < 16 {
            table[Register::RAX as usize + reg] = low(reg, 64);
            table[Register::EAX as usize + reg] = low(reg, 32);
            table[Register::AX as usize + reg] = low(reg, 16);
            if reg < 4 {
                table[Register::AL as usize + reg] = low(reg, 8);
                table[Register::AH as usize + reg] =
                    Some(Gpr { reg: reg as Reg, bits: 8, is_high_byte: true });
            } else {
                table[Register::SPL as usize + reg - 4] = low(reg, 8);
            }
            reg += 1;
        }
        table
    };
    TABLE.get(register as usize).copied().flatten()
}

/// The space that a segment addresses. Nothing is known of `%fs`.
pub fn space_of(segment: Register) -> Option<Space> {
    match segment {
        Register::FS => None,
        Register::GS => Some(Space::PerCpu),
        _ => Some(Space::Data),
    }
}

/// A register of a 64-bit address, or [`NO_REG`] if the address has none there.
#[inline]
pub fn address_register(register: Register) -> Option<Reg> {
    match register {
        Register::None | Register::RIP => Some(NO_REG),
        _ => gpr(register).filter(|gpr| gpr.bits == 64).map(|gpr| gpr.reg),
    }
}

pub struct Operands<'a> {
    pub instruction: &'a Instruction,
    /// The start of the instruction's section, from which the decoder counts.
    section: Address,
    /// The values of the fields that relocations patch.
    displacement: Option<Address>,
    immediate: Option<Address>,
    /// The address that a relocated immediate is made from, even if its value is unknown.
    pub immediate_symbol: Option<Address>,
    pub displacement_symbol: Option<Address>,
}

impl<'a> Operands<'a> {
    pub fn new(instruction: &'a Instruction, section: Address) -> Self {
        Self {
            instruction,
            section,
            displacement: None,
            immediate: None,
            immediate_symbol: None,
            displacement_symbol: None,
        }
    }

    /// Applies a relocation that starts within the instruction, and returns the address it means.
    pub fn relocate(
        &mut self,
        relocation: &Relocation,
        fields: &ConstantOffsets,
    ) -> Result<Address, &'static str> {
        let instruction = self.instruction;
        let Relocation { offset, patch, target, .. } = *relocation;
        let field = (offset.wrapping_sub(instruction.ip()) as usize, patch.size() as usize);
        // The CPU adds a relative field to the instruction's end, not to the field's own address.
        let from_end = target.plus(instruction.next_ip().wrapping_sub(offset) as i64);
        if field == (fields.displacement_offset(), fields.displacement_size()) {
            let (value, symbol) = match (patch, instruction.is_ip_rel_memory_operand()) {
                (Patch::Relative32, true) => (from_end, from_end),
                (Patch::Signed32 | Patch::Whole, false) => (target, target),
                (Patch::Unsigned32, false) => (Address::UNKNOWN, target),
                _ => return Err("the type of the relocation does not fit the addressing mode"),
            };
            (self.displacement, self.displacement_symbol) = (Some(value), Some(symbol));
            Ok(symbol)
        } else if field != (fields.immediate_offset(), fields.immediate_size()) {
            Err("the relocation patches something other than one whole operand")
        } else if instruction.op0_kind() == OpKind::NearBranch64 {
            if patch != Patch::Relative32 {
                return Err("a branch has an absolute relocation");
            }
            self.immediate = Some(from_end);
            Ok(from_end)
        } else {
            let is_exact = matches!(
                (patch, instruction.op1_kind()),
                (Patch::Signed32, OpKind::Immediate32to64)
                    | (Patch::Unsigned32, OpKind::Immediate32)
                    | (Patch::Whole, OpKind::Immediate64)
            );
            self.immediate = Some(if is_exact { target } else { Address::UNKNOWN });
            self.immediate_symbol = Some(target);
            Ok(target)
        }
    }

    /// The offset in its own section that a branch or a `%rip`-relative operand names with no
    /// relocation.
    #[inline]
    pub fn unrelocated_target(&self) -> Option<u64> {
        let instruction = self.instruction;
        if instruction.op0_kind() == OpKind::NearBranch64 {
            self.immediate.is_none().then(|| instruction.near_branch64())
        } else if instruction.is_ip_rel_memory_operand() {
            self.displacement.is_none().then(|| instruction.ip_rel_memory_address())
        } else {
            None
        }
    }

    pub fn branch_target(&self) -> Address {
        self.immediate.unwrap_or_else(|| self.section.plus(self.instruction.near_branch64() as i64))
    }

    /// The second operand, if it is an immediate, extended as the CPU extends it.
    #[inline]
    pub fn immediate(&self) -> Option<Address> {
        let instruction = self.instruction;
        let value = match instruction.op1_kind() {
            OpKind::Immediate8 => instruction.immediate8().into(),
            OpKind::Immediate8to32 => (instruction.immediate8to32() as u32).into(),
            OpKind::Immediate32 => instruction.immediate32().into(),
            OpKind::Immediate8to64 => instruction.immediate8to64() as u64,
            OpKind::Immediate32to64 => instruction.immediate32to64() as u64,
            OpKind::Immediate64 => instruction.immediate64(),
            _ => return None,
        };
        Some(self.immediate.unwrap_or(Address::absolute(value)))
    }

    /// An immediate that is wide enough to be a kernel address.
    pub fn wide_immediate(&self) -> Option<Address> {
        match (self.instruction.op0_kind(), self.instruction.op1_kind()) {
            (OpKind::Immediate32to64, _) => {
                Some(Address::absolute(self.instruction.immediate32to64() as u64))
            }
            (_, OpKind::Immediate32to64 | OpKind::Immediate64) => self.immediate(),
            _ => None,
        }
    }

    /// Whether the explicit memory operand has an address-size prefix and no vector index.
    pub fn has_narrow_address(&self) -> bool {
        let instruction = self.instruction;
        let is_narrow = |register: Register| register.is_gpr32() || register == Register::EIP;
        !instruction.is_vsib()
            && (is_narrow(instruction.memory_base())
                || is_narrow(instruction.memory_index())
                || instruction.memory_displ_size() == 4)
    }

    /// The explicit memory operand, less its segment. A 32-bit or vector address is unknown.
    #[inline]
    pub fn memory(&self) -> Form {
        let instruction = self.instruction;
        let registers = address_register(instruction.memory_base())
            .zip(address_register(instruction.memory_index()));
        // Without registers, only the displacement's size tells of an address-size prefix.
        let Some((base, index)) = registers.filter(|_| instruction.memory_displ_size() != 4) else {
            return Form::constant(Address::UNKNOWN);
        };
        let Address { anchor, offset } =
            self.displacement.unwrap_or_else(|| match instruction.memory_base() {
                Register::RIP => self.section.plus(instruction.memory_displacement64() as i64),
                _ => Address::absolute(instruction.memory_displacement64()),
            });
        match (base, index, instruction.memory_index_scale() as u8) {
            (_, NO_REG, _) => Form { offset, anchor, base, index, scale: 1 },
            (NO_REG, _, 1) => Form { offset, anchor, base: index, index: NO_REG, scale: 1 },
            (_, _, scale) => Form { offset, anchor, base, index, scale },
        }
    }
}
