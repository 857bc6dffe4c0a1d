// SPDX-License-Identifier: GPL-2.0-only
//! Times the verifier against a bare decode of the same text, on the files given and on generated
//! code of growing size. The two alternate, and each figure is the least CPU time of its runs, so that other
//! load on the machine affects both alike.

use std::hint::black_box;
use std::path::Path;
use std::time::Duration;

use iced_x86::{Decoder, DecoderOptions, Instruction};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, SectionKind};
use rustix::time::{ClockId, clock_gettime};

#[allow(dead_code, reason = "the tests' helpers, of which only the assembler is needed")]
#[path = "../tests/verify/support.rs"]
mod support;

const RUNS: usize = 15;

#[derive(Clone, Copy, Default)]
struct Timing {
    bytes: usize,
    decode: Duration,
    verify: Duration,
}

impl Timing {
    fn of(file: &[u8]) -> Self {
        let elf = ElfFile64::<LittleEndian>::parse(file).expect("an ELF file");
        let code = elf.sections().filter(|section| section.kind() == SectionKind::Text);
        let texts: Vec<_> = code.map(|section| section.data().expect("a whole section")).collect();
        let mut best = Self {
            bytes: texts.iter().map(|text| text.len()).sum(),
            decode: Duration::MAX,
            verify: Duration::MAX,
        };
        for _ in 0..RUNS {
            let start = cpu_time();
            texts.iter().for_each(|text| decode(text));
            best.decode = best.decode.min(cpu_time() - start);
            let start = cpu_time();
            black_box(krx_verifier::verify(black_box(file)).expect("a verdict"));
            best.verify = best.verify.min(cpu_time() - start);
        }
        best
    }

    fn print(self, name: &str) {
        let Self { bytes, decode, verify } = self;
        let (decode, verify) = (decode.as_secs_f64(), verify.as_secs_f64());
        println!(
            "{name:<32} {bytes:>10} {:>10.3} {:>10.3} {:>6.2} {:>8.1}",
            decode * 1e3,
            verify * 1e3,
            verify / decode,
            verify * 1e9 / bytes as f64
        );
    }
}

fn cpu_time() -> Duration {
    let now = clock_gettime(ClockId::ThreadCPUTime);
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

fn decode(text: &[u8]) {
    let mut decoder = Decoder::new(64, text, DecoderOptions::NONE);
    let mut instruction = Instruction::default();
    while decoder.can_decode() {
        decoder.decode_out(&mut instruction);
        black_box(&instruction);
    }
}

/// Functions made of checked loops, joins and calls, each piece about 80 bytes long.
fn generated(functions: usize, pieces: usize) -> Vec<u8> {
    let piece = "cmp $_krx_edata, %rbx; jae 3f; mov 8(%rbx), %rdi; cmp $_krx_edata, %rdi; jae 3f; xor %ecx, %ecx
        1: movzbl (%rdi), %eax; inc %rdi; add table(,%rax,4), %ecx; test %eax, %eax; jne 1b
        lea 16(%rbx), %rsi; cmp %ecx, (%rsi); je 2f; mov %ecx, 4(%rsi); call g; jmp 2f
        3: ud1 %eax, %eax; 2: mov %rax, 8(%rsp); mov 16(%rsp), %rbx";
    let function =
        |number| format!(".globl f{number}; f{number}: .rept {pieces}; {piece}; .endr; ret\n");
    support::assemble(&(0..functions).map(function).collect::<String>())
}

fn main() {
    println!(
        "{:<32} {:>10} {:>10} {:>10} {:>6} {:>8}",
        "", "text bytes", "decode ms", "verify ms", "ratio", "ns/byte"
    );
    let mut total = Timing::default();
    // Cargo passes `--bench`.
    for path in std::env::args().skip(1).filter(|argument| !argument.starts_with("--")) {
        let timing =
            Timing::of(&std::fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}")));
        timing.print(&Path::new(&path).file_name().unwrap_or_default().to_string_lossy());
        total = Timing {
            bytes: total.bytes + timing.bytes,
            decode: total.decode + timing.decode,
            verify: total.verify + timing.verify,
        };
    }
    if total.bytes != 0 {
        total.print("all files");
    }
    if std::env::args().any(|argument| argument == "--files-only") {
        return;
    }
    for (functions, pieces) in
        [(100, 5), (1000, 5), (10_000, 5), (100, 50), (100, 500), (1, 50_000)]
    {
        Timing::of(&generated(functions, pieces))
            .print(&format!("{functions} functions of {pieces} pieces"));
    }
}
