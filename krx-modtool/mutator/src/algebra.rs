// SPDX-License-Identifier: GPL-2.0-only
//! Addresses as sums of registers, and what an instruction does to a register in those terms.

use iced_x86::{InstructionInfoFactory, Mnemonic as M, OpAccess, OpKind, Register, UsedMemory};

use crate::listing::{Node, Reference, Symbol};

pub const RSP: usize = 4;
pub const RBP: usize = 5;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sum {
    pub factors: [i64; 16],
    pub symbol: Option<Symbol>,
    pub constant: i64,
}

pub fn number(register: Register) -> Option<usize> {
    register.is_gpr().then(|| register.full_register().number())
}

impl Sum {
    pub fn register(reg: usize, constant: i64) -> Self {
        let mut sum = Self { constant, ..Self::default() };
        sum.factors[reg] = 1;
        sum
    }

    fn operand(reference: Option<Reference>, value: u64) -> Self {
        Self {
            symbol: reference.map(|found| found.symbol),
            constant: reference.map_or(value as i64, |found| found.offset),
            ..Self::default()
        }
    }

    /// `self + factor * other`, unless that holds more or less than one of a symbol.
    pub fn add(mut self, factor: i64, other: &Self) -> Option<Self> {
        self.symbol = match (self.symbol, other.symbol, factor) {
            (own, None, _) | (own, _, 0) | (None, own, 1) => own,
            (own, theirs, -1) if own == theirs => None,
            _ => return None,
        };
        for (own, theirs) in self.factors.iter_mut().zip(other.factors) {
            *own = own.wrapping_add(theirs.wrapping_mul(factor));
        }
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        Some(self)
    }

    pub fn take(&mut self, reg: usize) -> i64 {
        std::mem::take(&mut self.factors[reg])
    }

    fn address(
        node: &Node,
        base: Register,
        index: Register,
        scale: u32,
        displacement: u64,
    ) -> Option<Self> {
        let mut sum = Self::operand(node.displacement, displacement);
        for (register, factor) in [(base, 1), (index, scale.into())] {
            if register.is_gpr64() {
                sum.factors[register.number()] += factor;
            } else if !matches!(register, Register::None | Register::RIP) {
                return None;
            }
        }
        Some(sum)
    }

    pub fn accessed(node: &Node, used: &UsedMemory) -> Option<Self> {
        let is_implicit_stack =
            used.base() == Register::RSP && node.instruction.memory_base() != Register::RSP;
        match is_implicit_stack {
            true => Some(Self::register(RSP, used.displacement() as i64)),
            false => {
                Self::address(node, used.base(), used.index(), used.scale(), used.displacement())
            }
        }
    }
}

/// The registers that an instruction may write.
pub fn written(node: &Node, factory: &mut InstructionInfoFactory) -> Vec<usize> {
    let used = factory.info(&node.instruction).used_registers().iter();
    let mut regs: Vec<_> = used
        .filter(|used| !matches!(used.access(), OpAccess::Read | OpAccess::CondRead))
        .filter_map(|used| number(used.register()))
        .collect();
    regs.sort_unstable();
    regs.dedup();
    regs
}

/// The values that a written register may have, as sums of the registers before, and less any
/// cut to 32 bits. It is empty if the value is no sum.
pub fn results(node: &Node, reg: usize) -> Vec<Sum> {
    let instruction = &node.instruction;
    if reg == RSP && instruction.mnemonic() == M::Leave {
        return vec![Sum::register(RBP, 8)];
    }
    let dest = instruction.op0_register();
    if reg == RSP && instruction.is_stack_instruction() && dest != Register::RSP {
        return vec![Sum::register(RSP, instruction.stack_pointer_increment().into())];
    }
    if number(dest) != Some(reg) || dest.size() < 4 {
        return Vec::new();
    }
    let itself = Sum::register(reg, 0);
    let source = match instruction.op1_kind() {
        OpKind::Register => {
            number(instruction.op1_register()).map(|source| Sum::register(source, 0))
        }
        _ => instruction.try_immediate(1).ok().map(|value| Sum::operand(node.immediate, value)),
    };
    let result = match instruction.mnemonic() {
        M::Mov => source,
        M::Lea => Sum::address(
            node,
            instruction.memory_base(),
            instruction.memory_index(),
            instruction.memory_index_scale(),
            instruction.memory_displacement64(),
        ),
        M::Inc => Some(Sum::register(reg, 1)),
        M::Dec => Some(Sum::register(reg, -1)),
        M::Add => source.and_then(|source| itself.add(1, &source)),
        M::Sub => source.and_then(|source| itself.add(-1, &source)),
        M::Xor if source == Some(itself) => Some(Sum::default()),
        M::Shl if instruction.op1_kind() == OpKind::Immediate8 && instruction.immediate8() < 32 => {
            Sum::default().add(1 << instruction.immediate8(), &itself)
        }
        mnemonic if (M::Cmova..=M::Cmovs).contains(&mnemonic) => {
            return source.map_or(Vec::new(), |source| vec![itself, source]);
        }
        _ => None,
    };
    result.into_iter().collect()
}
