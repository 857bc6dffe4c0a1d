// SPDX-License-Identifier: GPL-2.0-only
//! The kernel's return thunks against Retbleed and SRSO, which run as themselves and also as the
//! immediate of another instruction. That one reads nothing, so it counts as a jump over them.

use iced_x86::{Code, Instruction, OpKind};

use super::op::{Op, RAX, mark, only};

/// `test $0xcc, %bl` around `ret; int3`, and `movabs` around `lea 8(%rsp), %rsp; ret; int3; int3`.
const COVERS: [(&[u8], &[u8]); 2] =
    [(&[0xf6], &[0xc3, 0xcc]), (&[0x48, 0xb8], &[0x48, 0x8d, 0x64, 0x24, 0x08, 0xc3, 0xcc, 0xcc])];

/// If `code` starts with such an instruction, a jump that is as long as its opcode.
#[inline]
pub fn as_jump(instruction: &Instruction, code: &[u8]) -> Option<Instruction> {
    if !matches!(instruction.code(), Code::Test_rm8_imm8 | Code::Mov_r64_imm64) {
        return None;
    }
    let (opcode, _) = COVERS.iter().find(|(opcode, thunk)| {
        code.strip_prefix(*opcode).is_some_and(|rest| rest.starts_with(thunk))
    })?;
    let mut jump = Instruction::default();
    jump.set_code(Code::Jmp_rel8_64);
    jump.set_op0_kind(OpKind::NearBranch64);
    jump.set_near_branch64(instruction.next_ip());
    jump.set_len(opcode.len());
    jump.set_ip(instruction.ip());
    Some(jump)
}

/// What either instruction does besides.
pub fn add_effects(jump: &mut Op) {
    jump.writes |= only(RAX);
    jump.marks |= mark::WRITES_FLAGS;
}
