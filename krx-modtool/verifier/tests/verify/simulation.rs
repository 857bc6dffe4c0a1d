// SPDX-License-Identifier: GPL-2.0-only
//! Soundness by experiment: random functions run on hostile values in a small model of the machine,
//! and no read that the verifier let pass may land in code.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;

use fastrand::Rng;
use krx_verifier::{Rule, verify};

use crate::support::assemble;

const MIB: u64 = 1 << 20;
const LIMIT: u64 = 0xffff_ffff_8200_0000;
const CODE: std::ops::Range<u64> = LIMIT + 2 * MIB..(2 * MIB).wrapping_neg();
/// Each step is padded to this many bytes, so that an offset names a step.
const STEP_SIZE: usize = 16;
const STEPS: usize = 24;
/// Few registers, so that the steps often concern each other.
const NAMES: [[&str; 3]; 4] = [
    ["%rax", "%eax", "%al"],
    ["%rcx", "%ecx", "%cl"],
    ["%rdx", "%edx", "%dl"],
    ["%rbx", "%ebx", "%bl"],
];
const CONSTANTS: [i64; 12] =
    [0, 0, 0, 0, 1, 8, -8, 0x3_0000, 0xf_0000, -0xf_0000, 0x30_0000, -0x30_0000];

#[derive(Clone, Copy)]
struct Address {
    base: usize,
    index: Option<(usize, u64)>,
    offset: i64,
}

#[derive(Clone, Copy)]
enum Step {
    Check(usize),
    Compare(usize),
    Branch { if_below: bool, to: usize },
    Maybe { to: usize },
    Load(usize, Address),
    Read(Address),
    Store(Address),
    Lea { to: usize, from: Address, wide: bool },
    Arithmetic { name: &'static str, reg: usize, constant: i64, wide: bool },
    Move { name: &'static str, to: usize, from: usize },
}

impl Address {
    fn random(random: &mut Rng) -> Self {
        let index =
            (random.usize(..3) == 0).then(|| (random.usize(..4), [1, 8][random.usize(..2)]));
        Self { base: random.usize(..4), index, offset: CONSTANTS[random.usize(..CONSTANTS.len())] }
    }

    fn text(self) -> String {
        let index = self
            .index
            .map_or(String::new(), |(index, scale)| format!(",{},{scale}", NAMES[index][0]));
        format!("{}({}{index})", self.offset, NAMES[self.base][0])
    }

    fn value(self, regs: &[u64; 4]) -> u64 {
        let index = self.index.map_or(0, |(index, scale)| regs[index].wrapping_mul(scale));
        regs[self.base].wrapping_add(index).wrapping_add_signed(self.offset)
    }
}

impl Step {
    fn random(random: &mut Rng, favourite: Address) -> Self {
        let (reg, other, to, wide) =
            (random.usize(..4), random.usize(..4), random.usize(..=STEPS), random.usize(..4) != 0);
        let fresh = Address::random(random);
        let address =
            if random.bool() { fresh } else { Address { offset: fresh.offset, ..favourite } };
        match random.usize(..24) {
            0..3 => Self::Check(reg),
            3 => Self::Compare(reg),
            4 => Self::Branch { if_below: random.bool(), to },
            5..7 => Self::Maybe { to },
            7 => Self::Load(reg, address),
            8..13 => Self::Read(address),
            13 => Self::Store(address),
            14..17 => Self::Lea { to: reg, from: address, wide },
            17..19 => Self::Arithmetic {
                name: ["add", "sub"][other % 2],
                reg,
                constant: fresh.offset,
                wide,
            },
            19 => Self::Arithmetic {
                name: "and",
                reg,
                constant: [7, 0xffff, -16, -0x40_0000][other],
                wide,
            },
            20 => Self::Arithmetic {
                name: ["shl", "shr"][other % 2],
                reg,
                constant: random.i64(..).rem_euclid(64),
                wide,
            },
            21..23 => Self::Move { name: "mov", to: reg, from: other },
            _ => Self::Move {
                name: ["add", "cmovp", "movzbq", "movslq"][random.usize(..4)],
                to: reg,
                from: other,
            },
        }
    }

    fn text(self, function: usize) -> String {
        let name_of = |reg: usize, wide: bool| NAMES[reg][usize::from(!wide)];
        match self {
            Self::Check(reg) => format!("check {}", NAMES[reg][0]),
            Self::Compare(reg) => format!("cmp $_krx_edata, {}", NAMES[reg][0]),
            Self::Branch { if_below, to } => {
                format!("{} .L{function}_{to}", if if_below { "jb" } else { "jae" })
            }
            Self::Maybe { to } => format!("jp .L{function}_{to}"),
            Self::Load(reg, address) => format!("mov {}, {}", address.text(), NAMES[reg][0]),
            Self::Read(address) => format!("mov {}, %r8", address.text()),
            Self::Store(address) => format!("mov %r8, {}", address.text()),
            Self::Lea { to, from, wide } => format!("lea {}, {}", from.text(), name_of(to, wide)),
            Self::Arithmetic { name, reg, constant, wide } => {
                format!("{name} ${constant}, {}", name_of(reg, wide))
            }
            Self::Move { name, to, from } => {
                let width = ["movslq", "movzbq"]
                    .iter()
                    .position(|&narrow| narrow == name)
                    .map_or(0, |found| found + 1);
                format!("{name} {}, {}", NAMES[from][width], NAMES[to][0])
            }
        }
    }
}

fn hostile(random: &mut Rng) -> u64 {
    let near = [
        0,
        0,
        LIMIT - 1,
        LIMIT - 1,
        CODE.start,
        CODE.start + 64 * MIB,
        4 * MIB,
        u64::MAX,
        CODE.start / 8,
        random.u64(..),
    ];
    near[random.usize(..near.len())].wrapping_add_signed(CONSTANTS[random.usize(..CONSTANTS.len())])
}

/// Runs a function once, and returns how many proven reads it made. Other reads just succeed.
fn run(
    steps: &[Step],
    is_proven: impl Fn(usize) -> bool,
    random: &mut Rng,
) -> Result<usize, usize> {
    let mut regs = [0; 4].map(|_| hostile(random));
    let (mut next, mut below, mut reads) = (0, random.bool(), 0);
    for _ in 0..8 * STEPS {
        let Some(&step) = steps.get(next) else { break };
        next += 1;
        match step {
            Step::Check(reg) if regs[reg] >= LIMIT => break,
            Step::Check(reg) | Step::Compare(reg) => below = regs[reg] < LIMIT,
            Step::Branch { if_below, to } if if_below == below => next = to,
            Step::Maybe { to } if random.bool() => next = to,
            Step::Branch { .. } | Step::Maybe { .. } => {}
            Step::Load(_, address) | Step::Read(address) | Step::Store(address) => {
                let (first, is_store) = (address.value(&regs), matches!(step, Step::Store(_)));
                let is_code = CODE.contains(&first) || CODE.contains(&first.wrapping_add(7));
                let is_proven = !is_store && is_proven(next - 1);
                reads += usize::from(is_proven);
                if is_code && is_proven {
                    return Err(next - 1);
                }
                if first >= LIMIT && !is_code && (is_proven || is_store) {
                    break;
                }
                if let Step::Load(reg, _) = step {
                    regs[reg] = hostile(random);
                }
            }
            Step::Lea { to, from, wide } => regs[to] = from.value(&regs) & all_bits(wide),
            Step::Arithmetic { name, reg, constant, wide } => {
                let (value, count) =
                    (regs[reg] & all_bits(wide), constant & if wide { 63 } else { 31 });
                regs[reg] = all_bits(wide)
                    & match name {
                        "add" => value.wrapping_add_signed(constant),
                        "sub" => value.wrapping_add_signed(-constant),
                        "and" => value & constant as u64,
                        "shl" => value << count,
                        _ => value >> count,
                    };
                below = random.bool();
            }
            Step::Move { name, to, from } => match name {
                "add" => (regs[to], below) = regs[to].overflowing_add(regs[from]),
                "cmovp" if random.bool() => {}
                "movzbq" => regs[to] = regs[from] & 0xff,
                "movslq" => regs[to] = regs[from] as i32 as u64,
                _ => regs[to] = regs[from],
            },
        }
    }
    Ok(reads)
}

fn all_bits(wide: bool) -> u64 {
    if wide { u64::MAX } else { u32::MAX.into() }
}

fn source(function: usize, steps: &[Step]) -> String {
    let mut text = format!(".globl f{function}; f{function}:\n");
    for (number, step) in steps.iter().enumerate() {
        writeln!(text, ".L{function}_{number}: {}; .balign {STEP_SIZE}", step.text(function))
            .unwrap();
    }
    text + &format!(".L{function}_{STEPS}: ret; .balign {STEP_SIZE}\n")
}

fn random_function(random: &mut Rng) -> [Step; STEPS] {
    let favourite = Address::random(random);
    [(); STEPS].map(|()| Step::random(random, favourite))
}

fn experiment(seed: u64) {
    let mut random = Rng::with_seed(seed);
    let functions: Vec<_> = (0..4000).map(|_| random_function(&mut random)).collect();
    let text: String =
        functions.iter().enumerate().map(|(number, steps)| source(number, steps)).collect();
    let report = verify(&assemble(&(text + "trap: int3"))).unwrap();
    assert!(
        report.findings.iter().all(|finding| finding.rule == Rule::UncheckedRead)
            && report.findings_omitted == 0
    );
    let refused: HashSet<_> =
        report.findings.iter().map(|finding| finding.offset as usize / STEP_SIZE).collect();
    let mut reads = 0;
    for (number, steps) in functions.iter().enumerate() {
        let is_proven = |step| !refused.contains(&(number * (STEPS + 1) + step));
        for _ in 0..300 {
            reads += run(steps, is_proven, &mut random).unwrap_or_else(|step| {
                panic!("seed {seed}: step {step} read code in\n{}", source(number, steps))
            });
        }
    }
    assert!(reads > 100_000, "only {reads} proven reads ran");
}

#[test]
fn no_proven_read_lands_in_code() {
    experiment(0);
}

/// The steps that are refused when each is a block, laid out in `order` with phantoms between.
fn refused_in_order(functions: &[[Step; STEPS]], order: &[usize]) -> BTreeSet<(usize, usize)> {
    const BLOCK_SIZE: usize = 2 * STEP_SIZE;
    let mut text = String::new();
    for (function, steps) in functions.iter().enumerate() {
        writeln!(text, ".globl f{function}; f{function}: jmp .L{function}_0").unwrap();
        for &number in order {
            let code = steps.get(number).map_or("ret".to_owned(), |step| {
                format!("{}; jmp .L{function}_{}", step.text(function), number + 1)
            });
            writeln!(text, "phantom; .balign {BLOCK_SIZE}; .L{function}_{number}: {code}").unwrap();
        }
        writeln!(text, ".balign {BLOCK_SIZE}").unwrap();
    }
    let findings = verify(&assemble(&(text + "trap: int3"))).unwrap().findings;
    assert!(findings.iter().all(|finding| finding.rule == Rule::UncheckedRead));
    let blocks = findings.iter().map(|finding| finding.offset as usize / BLOCK_SIZE);
    blocks.map(|block| (block / (order.len() + 1), order[block % (order.len() + 1) - 1])).collect()
}

#[test]
fn the_order_of_blocks_does_not_change_the_verdict() {
    let mut random = Rng::with_seed(0);
    let functions: Vec<_> = (0..1000).map(|_| random_function(&mut random)).collect();
    let mut order: Vec<_> = (0..=STEPS).collect();
    let refused = refused_in_order(&functions, &order);
    let is_read = |step: &&Step| matches!(step, Step::Read(_) | Step::Load(..));
    let reads = functions.iter().flatten().filter(is_read).count();
    assert!((500..reads - 500).contains(&refused.len()), "{} of {reads}", refused.len());
    order.reverse();
    for _ in 0..3 {
        assert_eq!(refused_in_order(&functions, &order), refused, "{order:?}");
        random.shuffle(&mut order);
    }
}

#[test]
#[ignore = "long: run by `make -C krx-modtool test-long`"]
fn no_proven_read_lands_in_code_for_many_seeds() {
    (1..=50).for_each(experiment);
}
