// SPDX-License-Identifier: GPL-2.0-only
//! A file's diversity in a few figures, and held against what is asked of it.

use std::fmt;

use krx_policy::Requirement;
use krx_verifier::{Blocks, Diversity, Function};
use serde::Serialize;

use crate::required::Shortfall;
use crate::rules::{LOW_ENTROPY, NOT_MOVABLE};

/// The figures of bits are `None` if there is no function, and those of moving for a `vmlinux`.
#[derive(Serialize)]
pub struct Summary {
    functions: usize,
    init_functions: usize,
    min_bits: Option<f64>,
    median_bits: Option<f64>,
    min_distinct_bits: Option<f64>,
    median_distinct_bits: Option<f64>,
    movable_functions: Option<usize>,
    movable_bytes: Option<u64>,
}

/// Rounds down, so that a function that falls short is never shown to reach the mark.
fn tenths(figure: f64) -> f64 {
    (figure * 10.0).floor() / 10.0
}

impl Summary {
    pub fn of(diversity: &Diversity) -> Self {
        let functions = &diversity.functions;
        let least_and_median = |figure: fn(Blocks) -> f64| {
            let mut figures: Vec<_> =
                functions.iter().map(|function| tenths(figure(function.blocks))).collect();
            figures.sort_unstable_by(f64::total_cmp);
            [0, figures.len().saturating_sub(1) / 2].map(|rank| figures.get(rank).copied())
        };
        let [min_bits, median_bits] = least_and_median(Blocks::bits);
        let [min_distinct_bits, median_distinct_bits] = least_and_median(Blocks::distinct_bits);
        let movable = functions.iter().filter(|function| function.is_movable).count();
        Self {
            functions: functions.len(),
            init_functions: functions.iter().filter(|function| function.is_init).count(),
            min_bits,
            median_bits,
            min_distinct_bits,
            median_distinct_bits,
            movable_functions: diversity.movable_bytes.map(|_| movable),
            movable_bytes: diversity.movable_bytes,
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "functions: {}", self.functions)?;
        for (name, least, median) in [
            ("bits", self.min_bits, self.median_bits),
            ("distinct", self.min_distinct_bits, self.median_distinct_bits),
        ] {
            if let Some((least, median)) = least.zip(median) {
                write!(f, ", {name}: min {least:.1} median {median:.1}")?;
            }
        }
        match self.movable_functions.zip(self.movable_bytes) {
            Some((functions, bytes)) => write!(f, ", movable: {functions} in {bytes} bytes"),
            None => Ok(()),
        }
    }
}

/// The functions whose order of blocks is worth fewer than `bits`.
#[derive(Serialize)]
pub struct Below {
    bits: u16,
    count: usize,
    #[serde(skip)]
    all: usize,
    functions: Vec<Listed>,
}

#[derive(Serialize)]
struct Listed {
    name: String,
    entry_jump: bool,
    real_blocks: u32,
    phantom_blocks: u32,
    bits: f64,
    distinct_bits: f64,
}

fn is_below(function: &Function, bits: u16) -> bool {
    function.blocks.bits() < f64::from(bits)
}

fn percent(part: usize, all: usize) -> f64 {
    (part * 1000).checked_div(all).map_or(100.0, |permille| permille as f64 / 10.0)
}

impl Below {
    pub fn of(diversity: &Diversity, bits: u16, most_listed: usize) -> Self {
        let short = diversity.functions.iter().filter(|function| is_below(function, bits));
        let list = |function: &Function| Listed {
            name: diversity.name(function),
            entry_jump: function.blocks.has_entry_jump,
            real_blocks: function.blocks.real,
            phantom_blocks: function.blocks.phantom,
            bits: tenths(function.blocks.bits()),
            distinct_bits: tenths(function.blocks.distinct_bits()),
        };
        Self {
            bits,
            count: short.clone().count(),
            all: diversity.functions.len(),
            functions: short.take(most_listed).map(list).collect(),
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = String> {
        let line = |function: &Listed| {
            let Listed { name, bits, real_blocks, phantom_blocks, .. } = function;
            match function.entry_jump {
                true => format!(
                    "{name}: {bits:.1} bits (blocks: {real_blocks}, phantoms: {phantom_blocks})"
                ),
                false => format!("{name}: {bits:.1} bits (no entry jump)"),
            }
        };
        let Self { bits, count, all, .. } = *self;
        let share = percent(all - count, all);
        let total = format!("{} of {all} functions ({share:.1}%) reach {bits} bits", all - count);
        self.functions.iter().map(line).chain([total])
    }
}

pub fn shortfalls(diversity: &Diversity, required: Requirement) -> impl Iterator<Item = Shortfall> {
    let judge = |rule,
                 functions: Vec<&Function>,
                 fails: &dyn Fn(&Function) -> bool,
                 demand: &str| {
        let mut failing = functions.iter().filter(|function| fails(function));
        let first = diversity.name(failing.next()?);
        let (all, complying) = (functions.len(), functions.len() - 1 - failing.count());
        let wanted = required.min_function_percent;
        // The name comes last, since the kernel's log cuts a long line.
        let cause = format!(
            "{complying} of {all} functions {demand} and the policy asks for {wanted}%; the first \
             that falls short is {first}"
        );
        let detail = "the policy asks for more diversity";
        (!required.is_met_by(complying, all)).then_some(Shortfall { rule, cause, detail })
    };
    let bits = required.min_entropy_bits;
    let low = judge(
        LOW_ENTROPY,
        diversity.functions.iter().collect(),
        &|function| is_below(function, bits),
        &format!("reach {bits} bits"),
    );
    let fixed = judge(
        NOT_MOVABLE,
        diversity.functions.iter().filter(|function| !function.is_init).collect(),
        &|function| required.require_movable && !function.is_movable,
        "are movable",
    );
    low.into_iter().chain(fixed)
}
