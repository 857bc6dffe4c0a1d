// SPDX-License-Identifier: GPL-2.0-only
//! The allow-list, beyond the common instructions of `lift`.
//!
//! Left out on purpose: far and interrupt returns, far branches, `syscall`, `enter`, `xlat`, 16-bit
//! stack operations, transactions, enclaves, MPX, tiles and PadLock. They move control or read
//! memory in ways that the proof does not model.

use iced_x86::{CpuidFeature as F, Instruction, Mnemonic as M};

pub fn is_allowed(instruction: &Instruction) -> bool {
    is_listed(instruction.mnemonic())
        || instruction.cpuid_features().iter().all(|&feature| only_computes(feature))
}

/// What the kernel's entry code needs of MPX. In a module it could lift the bound of every check.
pub fn sets_bounds(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), M::Bndmk | M::Bndmov)
}

/// Extensions whose instructions all compute on their operands and go on to the next.
#[rustfmt::skip]
fn only_computes(feature: F) -> bool {
    matches!(
        feature,
        F::FPU | F::FPU287 | F::FPU387 | F::CMOV | F::MMX | F::FXSR
            | F::SSE | F::SSE2 | F::SSE3 | F::SSSE3 | F::SSE4_1 | F::SSE4_2
            | F::AVX | F::AVX2 | F::FMA | F::F16C | F::AVX_VNNI
            | F::AVX512F | F::AVX512VL | F::AVX512BW | F::AVX512DQ | F::AVX512CD
            | F::AVX512_IFMA | F::AVX512_VBMI | F::AVX512_VBMI2 | F::AVX512_VNNI
            | F::AVX512_BITALG | F::AVX512_VPOPCNTDQ
            | F::AES | F::VAES | F::PCLMULQDQ | F::VPCLMULQDQ | F::GFNI | F::SHA
            | F::ADX | F::BMI1 | F::BMI2 | F::LZCNT | F::POPCNT | F::MOVBE
            | F::RDRAND | F::RDSEED
    )
}

#[rustfmt::skip]
fn is_listed(mnemonic: M) -> bool {
    matches!(
        mnemonic,
        // Integers
        M::Adc | M::Sbb | M::Neg | M::Not | M::Mul | M::Imul | M::Div | M::Idiv
            | M::Sal | M::Sar | M::Rol | M::Ror | M::Rcl | M::Rcr | M::Shld | M::Shrd
            | M::Bt | M::Btc | M::Btr | M::Bts | M::Bsf | M::Bsr | M::Bswap
            | M::Cbw | M::Cwd | M::Cdq | M::Cqo
            | M::Xchg | M::Xadd | M::Cmpxchg | M::Cmpxchg8b | M::Cmpxchg16b
        // Flags
            | M::Seta | M::Setae | M::Setb | M::Setbe | M::Sete | M::Setg | M::Setge | M::Setl
            | M::Setle | M::Setne | M::Setno | M::Setnp | M::Setns | M::Seto | M::Setp | M::Sets
            | M::Clc | M::Stc | M::Cmc | M::Cld | M::Std | M::Lahf | M::Sahf
        // Strings
            | M::Movsb | M::Movsw | M::Movsd | M::Movsq | M::Stosb | M::Stosw | M::Stosd | M::Stosq
            | M::Lodsb | M::Lodsw | M::Lodsd | M::Lodsq | M::Scasb | M::Scasw | M::Scasd | M::Scasq
            | M::Cmpsb | M::Cmpsw | M::Cmpsd | M::Cmpsq
        // Ports and devices
            | M::In | M::Out | M::Insb | M::Insw | M::Insd | M::Outsb | M::Outsw | M::Outsd
            | M::Movdiri | M::Movdir64b | M::Enqcmd | M::Enqcmds
        // Caches, order and waiting
            | M::Prefetch | M::Prefetchw | M::Prefetchwt1 | M::Clflush | M::Clflushopt | M::Clwb
            | M::Cldemote | M::Clzero | M::Wbinvd | M::Wbnoinvd | M::Serialize | M::Pause | M::Wait
            | M::Hlt | M::Monitor | M::Mwait | M::Monitorx | M::Mwaitx
            | M::Umonitor | M::Umwait | M::Tpause
        // Processor state; `mov` is that of segment, control and debug registers
            | M::Mov | M::Cli | M::Sti | M::Clac | M::Stac | M::Clts | M::Cpuid | M::Int | M::Int1
            | M::Rdmsr | M::Wrmsr | M::Wrmsrns | M::Rdtsc | M::Rdtscp | M::Rdpmc | M::Rdpid
            | M::Rdpru | M::Rdpkru | M::Wrpkru | M::Xgetbv | M::Xsetbv | M::Tilerelease
            | M::Rdfsbase | M::Wrfsbase | M::Rdgsbase | M::Wrgsbase | M::Swapgs | M::Lkgs
            | M::Sgdt | M::Sidt | M::Sldt | M::Str | M::Smsw | M::Lgdt | M::Lidt | M::Lldt | M::Ltr
            | M::Lar | M::Lsl | M::Verr | M::Verw | M::Invlpg | M::Invlpga | M::Invpcid
            | M::Xsave | M::Xsave64 | M::Xsavec | M::Xsavec64 | M::Xsaves | M::Xsaves64
            | M::Xsaveopt | M::Xsaveopt64 | M::Xrstor | M::Xrstor64 | M::Xrstors | M::Xrstors64
        // Stores to a program's shadow stack
            | M::Wrussd | M::Wrussq
        // Virtualisation
            | M::Vmcall | M::Vmmcall | M::Vmgexit | M::Tdcall | M::Seamcall
            | M::Vmxon | M::Vmxoff | M::Vmclear | M::Vmptrld | M::Vmptrst | M::Vmread | M::Vmwrite
            | M::Vmlaunch | M::Vmresume | M::Invept | M::Invvpid
            | M::Vmrun | M::Vmload | M::Vmsave | M::Clgi | M::Stgi | M::Psmash | M::Rmpupdate
    )
}
