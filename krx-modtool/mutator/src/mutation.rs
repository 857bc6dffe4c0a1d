// SPDX-License-Identifier: GPL-2.0-only
//! The ways to break a check.

use iced_x86::{InstructionInfoFactory, Mnemonic, OpAccess, Register};
use object::LittleEndian as Le;
use object::elf;
use serde::Serialize;

use crate::algebra::number;
use crate::listing::{CHECK_TABLE, Listing, Node};
use crate::module::{Module, Place};

const NOP: u8 = 0x90;
const JUMP: u8 = 0xe9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Removed,
    Inverted,
    Signed,
    OtherRegister,
    OtherLimit,
    Narrowed,
    FlagsClobbered,
    RegisterClobbered,
    Bypassed,
    SecondEntry,
    HiddenRead,
    SectionFlags,
    HideRemoved,
    RestoreRemoved,
    WipeRemoved,
    TripwireRemoved,
    NumberChanged,
    RowDropped,
    /// The control: the check moves out of line unharmed, with its row, and must still pass.
    Moved,
}

/// A compare with a limit, and the branch that follows it.
pub struct Check<'a> {
    pub listing: &'a Listing,
    pub index: usize,
}

impl Check<'_> {
    pub fn compare(&self) -> &Node {
        &self.listing.nodes[self.index]
    }

    fn branch(&self) -> Option<&Node> {
        let is_branch = |node: &&Node| {
            node.place == self.compare().end()
                && matches!(node.instruction.mnemonic(), Mnemonic::Jae | Mnemonic::Jb)
        };
        self.listing.nodes.get(self.index + 1).filter(is_branch)
    }

    pub fn register(&self) -> Register {
        self.compare().instruction.op0_register()
    }

    /// Applies a mutation, unless the check's shape does not allow it. For a hidden read, returns
    /// where that is, and otherwise where the check is.
    pub fn mutate(
        &self,
        kind: Kind,
        module: &mut Module,
        random: &mut fastrand::Rng,
    ) -> Option<Place> {
        let compare = self.compare();
        let (section, start) = compare.place;
        let relocation = compare.immediate.or(compare.displacement)?.number;
        let code = &mut module.sections[section].bytes;
        let condition = self
            .branch()
            .map(|branch| branch.place.1 as usize + usize::from(branch.instruction.is_jcc_near()));
        match kind {
            Kind::Removed => {
                // A branch that does not follow at once stays, and tests older flags.
                let branch =
                    self.branch().filter(|branch| branch.instruction.mnemonic() == Mnemonic::Jae);
                for node in [compare].into_iter().chain(branch) {
                    erase(module, node);
                }
            }
            Kind::Inverted => code[condition?] ^= 1,
            // `jae` becomes `jge`, and `jb` becomes `jl`.
            Kind::Signed => code[condition?] ^= 0xe,
            Kind::Narrowed => code[start as usize] &= !8,
            Kind::OtherLimit => {
                module.relocation_mut(section, relocation).r_addend.set(Le, 4 << 20)
            }
            Kind::HiddenRead if !compare.is_in_alternative => {
                return Some(hide_read(module, compare));
            }
            Kind::SecondEntry if !compare.is_in_alternative => {
                let table = module.ensure(".rodata.mutants", elf::SHT_PROGBITS, elf::SHF_ALLOC);
                let pointer = module.append(table, &[0; 8]);
                module.relocate((table, pointer), elf::R_X86_64_64, self.branch()?.place);
            }
            Kind::OtherRegister
            | Kind::FlagsClobbered
            | Kind::RegisterClobbered
            | Kind::Bypassed
            | Kind::Moved
                if !compare.is_in_alternative =>
            {
                self.move_out_of_line(kind, module, random)?;
            }
            _ => return None,
        }
        Some(compare.place)
    }

    /// Rebuilds the check at the end of its section, where there is room to add to it.
    fn move_out_of_line(
        &self,
        kind: Kind,
        module: &mut Module,
        random: &mut fastrand::Rng,
    ) -> Option<()> {
        let compare = self.compare();
        let branch = self.branch().filter(|branch| {
            branch.instruction.mnemonic() == Mnemonic::Jae && branch.predecessors.len() == 1
        })?;
        let (section, start) = compare.place;
        let (checked, per_cpu) = compare.check()?;
        let jump = |module: &mut Module, opcode: &[u8], (target_section, target): Place| {
            module.append(section, opcode);
            let field = module.append(section, &[0; 4]);
            module.relocate(
                (section, field),
                elf::R_X86_64_PC32,
                (target_section, target.wrapping_sub(4)),
            );
        };
        let trap = self.listing.nodes[*branch.successors.last()?].place;
        // The section may end in padding, which must not fall into the new code.
        let stub = module.append(section, &[0xcc]) + 1;
        if kind == Kind::Bypassed {
            jump(module, &[0x0f, 0x8a], branch.end());
        }
        let reg = (checked.number() as u8
            + if kind == Kind::OtherRegister { random.u8(1..16) } else { 0 })
            % 16;
        let opcode = if per_cpu {
            [0x48 | (reg / 8 * 4), 0x3b, reg % 8 * 8 + 5]
        } else {
            [0x48 | (reg / 8), 0x81, 0xf8 + reg % 8]
        };
        let moved_by = (module.append(section, &opcode) - start) as i64;
        if let (Kind::Moved, Some(row)) = (kind, compare.row) {
            let addend = &mut module.relocation_mut(module.named(CHECK_TABLE)?, row).r_addend;
            addend.set(Le, addend.get(Le) + moved_by);
        }
        let field = module.append(section, &[0; 4]);
        let number = compare.immediate.or(compare.displacement)?.number;
        let mut limit = *module.relocation_mut(section, number);
        limit.r_offset.set(Le, field);
        erase(module, compare);
        erase(module, branch);
        *module.relocation_mut(section, number) = limit;
        if kind == Kind::FlagsClobbered {
            const STC: u8 = 0xf9;
            module.append(section, &[STC]);
        }
        jump(module, &[0x0f, 0x83], trap);
        if kind == Kind::RegisterClobbered {
            let victim = self.next_address_register().unwrap_or(checked.number()) as u8;
            let not = [0x48 | (victim / 8), 0xf7, 0xd0 + victim % 8];
            module.append(section, &not);
        }
        jump(module, &[JUMP], branch.end());
        module.overwrite((section, start), &[JUMP]);
        // The end of the section is another unit, which only a relocation may lead to.
        module.overwrite((section, start + 1), &[0; 4]);
        module.relocate((section, start + 1), elf::R_X86_64_PC32, (section, stub.wrapping_sub(4)));
        Some(())
    }

    /// A register of the read that follows, which after a `lea` is not the one compared.
    fn next_address_register(&self) -> Option<usize> {
        let mut factory = InstructionInfoFactory::new();
        self.listing.nodes.iter().skip(self.index + 2).take(3).find_map(|node| {
            let mut reads =
                factory.info(&node.instruction).used_memory().iter().filter(|used| {
                    used.access() != OpAccess::Write && used.base() != Register::RSP
                });
            reads.find_map(|used| number(used.base()).or(number(used.index())))
        })
    }
}

pub fn erase(module: &mut Module, node: &Node) {
    module.overwrite(node.place, &vec![NOP; node.instruction.len()]);
    for reference in [node.immediate, node.displacement]
        .into_iter()
        .flatten()
        .filter(|found| found.number != usize::MAX)
    {
        module.relocation_mut(node.place.0, reference.number).r_info.set(Le, 0);
    }
}

/// Adds an alternative to the compare that follows a pointer from the stack.
fn hide_read(module: &mut Module, compare: &Node) -> Place {
    const LOAD_POINTER: [u8; 4] = [0x48, 0x8b, 0x04, 0x24];
    const READ: [u8; 2] = [0x8b, 0x00];
    let code = module.ensure(
        ".altinstr_replacement",
        elf::SHT_PROGBITS,
        elf::SHF_ALLOC | elf::SHF_EXECINSTR,
    );
    let replacement = module.append(code, &LOAD_POINTER);
    let read = module.append(code, &READ);
    let table = module.ensure(".altinstructions", elf::SHT_PROGBITS, elf::SHF_ALLOC);
    let row = module.append(table, &[0; 12]);
    module
        .append(table, &[compare.instruction.len() as u8, (LOAD_POINTER.len() + READ.len()) as u8]);
    module.relocate((table, row), elf::R_X86_64_PC32, compare.place);
    module.relocate((table, row + 4), elf::R_X86_64_PC32, (code, replacement));
    (code, read)
}
