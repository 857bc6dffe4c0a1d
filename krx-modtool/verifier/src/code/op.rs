// SPDX-License-Identifier: GPL-2.0-only
//! An instruction, reduced to what the proof needs to know about it.

use crate::elf::{ABSOLUTE, Address, Anchor};

/// A general register, numbered as in the instruction encoding.
pub type Reg = u8;
pub const RAX: Reg = 0;
pub const RSP: Reg = 4;
pub const RBP: Reg = 5;
pub const RSI: Reg = 6;
pub const RDI: Reg = 7;
pub const R11: Reg = 11;
pub const NO_REG: Reg = 16;

/// A set of registers.
pub type Regs = u16;

/// The set that holds only `reg`, which is empty for [`NO_REG`].
#[inline]
pub fn only(reg: Reg) -> Regs {
    (1u32 << reg) as Regs
}

#[inline]
pub fn members(mut set: Regs) -> impl Iterator<Item = Reg> {
    std::iter::from_fn(move || {
        let reg = (set != 0).then(|| set.trailing_zeros() as Reg);
        set &= set.wrapping_sub(1);
        reg
    })
}

/// What an address is measured from, and so which limit it must stay below.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Data,
    PerCpu,
}

/// `anchor + offset + base + index * scale`, modulo 2^64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Form {
    pub offset: i64,
    pub anchor: Anchor,
    pub base: Reg,
    pub index: Reg,
    pub scale: u8,
}

impl Form {
    pub const fn constant(address: Address) -> Self {
        Self {
            offset: address.offset,
            anchor: address.anchor,
            base: NO_REG,
            index: NO_REG,
            scale: 1,
        }
    }

    pub const fn register(base: Reg, offset: i64) -> Self {
        Self { offset, anchor: ABSOLUTE, base, index: NO_REG, scale: 1 }
    }

    pub fn address(&self) -> Address {
        Address { anchor: self.anchor, offset: self.offset }
    }

    pub fn plus(self, distance: i64) -> Self {
        Self { offset: self.offset.wrapping_add(distance), ..self }
    }

    pub fn registers(&self) -> Regs {
        only(self.base) | only(self.index)
    }

    /// Whether this is one register plus a number.
    pub fn is_simple(&self) -> bool {
        self.base != NO_REG && self.index == NO_REG && self.anchor == ABSOLUTE
    }
}

/// How an instruction uses the memory at its form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    None,
    /// Always writes, and reads nothing.
    Store,
    /// Always reads, so that having run it says something about the address.
    Read,
    /// May read.
    MaybeRead,
    /// Reads at the form plus an eighth of the `source` register.
    BitRead,
    /// Reads at the form and at `%rdi`.
    StringCompare,
}

/// What an instruction leaves in `dest`, which is `bits` wide: 32 or 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Nothing is known of the registers that it writes.
    Clobber,
    /// The value of the form.
    Assign,
    /// This many low bits of `source`, which is no register if the value is unknown.
    ZeroExtend(u8),
    SignExtend(u8),
    /// Itself, masked with the form's offset.
    Mask,
    ShiftLeft(u8),
    ShiftRight(u8),
    /// Itself or `source`.
    Select,
    /// `dest` is not written, but compared with a limit.
    Compare(Space),
    /// `%rsp` moves by this much, and then the written registers are clobbered.
    Step(i8),
    /// `leave`.
    Leave,
}

/// What an instruction does with the six status flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagUse {
    None,
    /// Reads none, and keeps none.
    Overwrites,
    /// Only the decoder can tell.
    Other,
}

/// Where control goes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    Next,
    Call,
    /// To the target or the next instruction.
    Branch,
    BranchIfBelow,
    BranchUnlessBelow,
    Jump,
    /// A return or an indirect jump.
    Exit,
    Stop,
    /// The end of a section, which no path may reach.
    End,
}

impl Flow {
    pub fn falls_through(self) -> bool {
        !matches!(self, Self::Jump | Self::Exit | Self::Stop | Self::End)
    }
}

/// An index into the program's instructions.
pub type OpId = u32;
/// The target of an instruction that has none worth following.
pub const NOWHERE: OpId = OpId::MAX;
/// The target of a branch to an import or an entry point.
pub const OUTSIDE: OpId = OpId::MAX - 1;

/// The bits of [`Op::marks`].
pub mod mark {
    pub const WRITES_FLAGS: u16 = 1;
    /// A `nop`.
    pub const PADDING: u16 = 1 << 1;
    /// The form is the destination of a direct branch or call.
    pub const DIRECT: u16 = 1 << 2;
    /// Other code may run meanwhile, so that all facts end.
    pub const FORGETS: u16 = 1 << 3;
    /// An edge other than a fall-through leads here.
    pub const LABEL: u16 = 1 << 4;
    pub const ENTRY: u16 = 1 << 5;
    /// Part of a replacement, which runs only as a copy.
    pub const TEMPLATE: u16 = 1 << 6;
    /// An alternative may run in place of the code that starts here.
    pub const REPLACED: u16 = 1 << 7;
    /// Overwritten by an alternative that starts earlier.
    pub const INSIDE_SITE: u16 = 1 << 8;
    /// Has an exception-table entry.
    pub const FAULTS: u16 = 1 << 9;
    /// May be patched into a call or a jump to any function.
    pub const MAY_CALL: u16 = 1 << 10;
    /// Its exception handler writes `%rsp`.
    pub const FAULT_MOVES_STACK: u16 = 1 << 11;
    /// The loader may part it from the instruction before it.
    pub const STARTS_UNIT: u16 = 1 << 12;
    /// Goes on to an instruction that the loader moves elsewhere.
    pub const OVERRUNS_UNIT: u16 = 1 << 13;
    /// A direct branch leads here, whether or not facts go with it.
    pub const TARGETED: u16 = 1 << 14;
    /// A relocation or a table of run-time constants gives it an operand.
    pub const FILLED_IN: u16 = 1 << 15;

    /// Other code may run in its place.
    pub const MAY_DIVERT: u16 = TEMPLATE | REPLACED | INSIDE_SITE | FAULTS;
    /// It may not do what its bytes in the file say.
    pub const MAY_CHANGE: u16 = MAY_DIVERT | FILLED_IN;
}

#[derive(Clone, Copy, Debug)]
pub struct Op {
    /// The memory operand if there is one, else the operand of the effect or the branch.
    pub form: Form,
    /// Where its bytes are, counted through all code sections.
    pub position: u32,
    pub target: OpId,
    /// Every register that may change, apart from a step of `%rsp`.
    pub writes: Regs,
    /// An upper bound on the bytes accessed.
    pub width: u16,
    pub marks: u16,
    pub effect: Effect,
    pub access: Access,
    pub space: Space,
    pub flow: Flow,
    pub flag_use: FlagUse,
    pub dest: Reg,
    pub source: Reg,
    pub bits: u8,
    pub length: u8,
}

impl Op {
    pub const fn new(position: u32, length: u8, flow: Flow) -> Self {
        Self {
            form: Form::constant(Address::UNKNOWN),
            position,
            target: NOWHERE,
            writes: 0,
            width: 0,
            marks: 0,
            effect: Effect::Clobber,
            access: Access::None,
            space: Space::Data,
            flow,
            flag_use: FlagUse::None,
            dest: NO_REG,
            source: NO_REG,
            bits: 64,
            length,
        }
    }

    pub fn is(&self, marks: u16) -> bool {
        self.marks & marks != 0
    }

    pub fn reads(&self) -> bool {
        !matches!(self.access, Access::None | Access::Store)
    }
}
