// SPDX-License-Identifier: GPL-2.0-only
//! A second opinion on whether a read is safe, by a method unlike the verifier's.
//!
//! It walks backwards from the read along every path, and rewrites the address in terms of earlier
//! registers. Checks and completed accesses that it passes become witnesses, which it rewrites
//! too. A path is done when the address is a witness, the stack or a data symbol plus a little. It
//! fails at a call or an entry point.

use std::collections::HashMap;

use iced_x86::{CodeSize, InstructionInfoFactory, Mnemonic as M, OpAccess, Register, UsedMemory};

use crate::algebra::{RSP, Sum, number, results, written};
use crate::bounds::{Bounds, UNBOUNDED};
use crate::listing::{Edge, Listing, Node, Symbol};

const REACH: i128 = 1 << 20;
const LOWEST_LIMIT: i128 = 0xffff_ffff_8000_0000;
const MAX_WITNESSES: usize = 24;
/// For one read. Past this the walker has no opinion, which counts as unsafe.
const MAX_STEPS: usize = 100_000;

/// An address that is below the limit whenever the path goes on to the read.
#[derive(Clone, Copy, PartialEq)]
struct Witness {
    address: Sum,
    /// A store is a witness only if its own address can be shown safe.
    store: Option<usize>,
}

/// The bytes from `address` up to `address + extent` must be safe in front of node `at`.
#[derive(Clone)]
struct Goal {
    at: usize,
    address: Sum,
    extent: u64,
    witnesses: Vec<Witness>,
    /// Whether the path needs the carry flag set, which a compare with the limit then explains.
    needs_carry: bool,
    /// Whether an unknown value has been cancelled out of the address and the witnesses, so that
    /// only the differences between them still mean anything.
    is_relative: bool,
}

pub struct Walker<'a> {
    listing: &'a Listing,
    bounds: Bounds<'a>,
    factory: InstructionInfoFactory,
    /// The stores being shown safe. A witness ran earlier than its read, so this is induction.
    assumed_stores: Vec<usize>,
    steps: usize,
}

fn is_hint(node: &Node) -> bool {
    matches!(
        node.instruction.mnemonic(),
        M::Prefetch
            | M::Prefetchw
            | M::Prefetchnta
            | M::Prefetcht0
            | M::Prefetcht1
            | M::Prefetcht2
            | M::Clflush
            | M::Clflushopt
            | M::Clwb
    )
}

impl<'a> Walker<'a> {
    pub fn new(listing: &'a Listing) -> Self {
        Self {
            listing,
            bounds: Bounds::new(listing),
            factory: InstructionInfoFactory::new(),
            assumed_stores: Vec::new(),
            steps: 0,
        }
    }

    fn accesses(&mut self, node: &Node) -> Vec<UsedMemory> {
        if is_hint(node) {
            Vec::new()
        } else {
            self.factory.info(&node.instruction).used_memory().to_vec()
        }
    }

    /// Whether all that an instruction reads is safe, and any value that it copies into `%rsp`.
    pub fn is_safe(&mut self, at: usize) -> bool {
        self.steps = 0;
        let node = &self.listing.nodes[at];
        let copies_stack = node.instruction.op0_register() == Register::RSP
            && matches!(node.instruction.mnemonic(), M::Mov | M::Lea);
        if copies_stack
            && !results(node, RSP).iter().all(|&address| self.proves(at, address, 8, false))
        {
            return false;
        }
        let is_read = |used: &&UsedMemory| {
            !matches!(used.access(), OpAccess::Write | OpAccess::CondWrite | OpAccess::NoMemAccess)
        };
        self.accesses(node).iter().filter(is_read).all(|used| self.access_is_safe(at, used))
    }

    fn access_is_safe(&mut self, at: usize, used: &UsedMemory) -> bool {
        let node = &self.listing.nodes[at];
        let mut extent =
            Some(used.memory_size().size() as u64).filter(|&size| size != 0).unwrap_or(1 << 16);
        if let (M::Bt | M::Btc | M::Btr | M::Bts, Some(bit)) =
            (node.instruction.mnemonic(), number(node.instruction.op1_register()))
        {
            extent += self.bounds.before(bit, at) / 8;
        }
        match (used.segment(), Sum::accessed(node, used)) {
            (Register::FS, _) => false,
            (segment, _) if used.address_size() == CodeSize::Code32 => {
                segment != Register::GS && used.vsib_size() == 0
            }
            (segment, address) => address
                .is_some_and(|address| self.proves(at, address, extent, segment == Register::GS)),
        }
    }

    fn proves(&mut self, at: usize, address: Sum, extent: u64, per_cpu: bool) -> bool {
        let mut pending = vec![(
            Goal {
                at,
                address,
                extent,
                witnesses: Vec::new(),
                needs_carry: false,
                is_relative: false,
            },
            true,
        )];
        let mut seen: HashMap<usize, Vec<Goal>> = HashMap::new();
        while let Some((goal, has_changed)) = pending.pop() {
            let earlier = seen.entry(goal.at).or_default();
            self.steps += 1 + earlier.len() / 16;
            if earlier.iter().any(|earlier| earlier.implies(&goal))
                || (has_changed && self.is_met(&goal, per_cpu))
            {
                continue;
            }
            let node = &self.listing.nodes[goal.at];
            let is_padding = node.instruction.mnemonic() == M::Nop;
            if node.is_entry
                || (node.predecessors.is_empty() && !is_padding)
                || self.steps > MAX_STEPS
            {
                return false;
            }
            for &(from, edge) in &node.predecessors {
                let Some(goals) = self.step_back(&goal, from, edge, per_cpu) else {
                    return false;
                };
                for new in goals {
                    let has_changed =
                        new.address != goal.address || new.witnesses != goal.witnesses;
                    pending.push((new, has_changed));
                }
            }
            earlier.push(goal);
        }
        true
    }

    fn is_met(&mut self, goal: &Goal, per_cpu: bool) -> bool {
        // The least and the greatest that the bytes may lie past `from`.
        let mut span = |from: &Sum| {
            let rest = goal.address.add(-1, from).filter(|rest| rest.symbol.is_none())?;
            let least = i128::from(rest.constant);
            Some((
                least,
                least
                    + i128::from(self.bounds.of_registers(&rest, goal.at))
                    + i128::from(goal.extent),
            ))
        };
        let within = |span: Option<(i128, i128)>, size: i128| {
            span.is_some_and(|(least, end)| least >= -REACH && end <= size + REACH)
        };
        let own = span(&Sum { symbol: goal.address.symbol, ..Sum::default() });
        let is_known = match goal.address.symbol {
            _ if per_cpu => within(own, 1 << 29),
            None => {
                within(own, LOWEST_LIMIT - REACH)
                    || within(
                        own.map(|(least, end)| (least + (1 << 64), end + (1 << 64))),
                        LOWEST_LIMIT,
                    )
            }
            Some(Symbol::Data { size, .. }) => within(own, size.into()),
            Some(Symbol::Import(_) | Symbol::PerCpuLimit) => within(own, 0),
            Some(Symbol::Code(_) | Symbol::Limit) => false,
        };
        if !goal.is_relative && (is_known || (!per_cpu && within(span(&Sum::register(RSP, 0)), 0)))
        {
            return true;
        }
        let near: Vec<_> =
            goal.witnesses.iter().filter(|witness| within(span(&witness.address), 0)).collect();
        near.iter().any(|witness| witness.store.is_none_or(|store| self.store_is_safe(store)))
    }

    fn store_is_safe(&mut self, at: usize) -> bool {
        if self.assumed_stores.contains(&at) {
            return true;
        }
        self.assumed_stores.push(at);
        let is_safe = self.steps <= MAX_STEPS
            && self
                .accesses(&self.listing.nodes[at])
                .iter()
                .all(|used| self.access_is_safe(at, used));
        self.assumed_stores.pop();
        is_safe
    }

    /// What must hold in front of `from` for the goal to hold after it.
    fn step_back(
        &mut self,
        goal: &Goal,
        from: usize,
        edge: Edge,
        per_cpu: bool,
    ) -> Option<Vec<Goal>> {
        let node = &self.listing.nodes[from];
        if node.is_barrier {
            return None;
        }
        let mut goals = self.undo_writes(Goal { at: from, ..goal.clone() })?;
        let instruction = &node.instruction;
        let mut passed = Vec::new();
        if let Some((register, _)) =
            node.check().filter(|check| goal.needs_carry && check.1 == per_cpu)
        {
            passed.push(Witness { address: Sum::register(register.number(), 0), store: None });
        }
        if let [used] = self.accesses(node)[..] {
            let is_plain = !per_cpu
                && used.segment() != Register::GS
                && (used.base(), used.index()) != (Register::RSP, Register::None)
                && instruction.op_mask() == Register::None
                && matches!(
                    used.access(),
                    OpAccess::Read
                        | OpAccess::Write
                        | OpAccess::ReadWrite
                        | OpAccess::ReadCondWrite
                )
                && !matches!(instruction.mnemonic(), M::Bt | M::Btc | M::Btr | M::Bts if instruction.op1_register() != Register::None);
            let store = (used.access() == OpAccess::Write).then_some(from);
            passed.extend(
                Sum::accessed(node, &used)
                    .filter(|_| is_plain)
                    .map(|address| Witness { address, store }),
            );
        }
        for goal in goals.iter_mut().filter(|goal| !goal.is_relative) {
            goal.needs_carry &= instruction.rflags_modified() == 0;
            goal.needs_carry |= matches!(
                (instruction.mnemonic(), edge),
                (M::Jb, Edge::Taken) | (M::Jae, Edge::FallsThrough)
            );
            for new in &passed {
                goal.witnesses.retain(|old| {
                    (old.address.factors, old.address.symbol)
                        != (new.address.factors, new.address.symbol)
                        || (old.store.is_none() && new.store.is_some())
                });
                goal.witnesses.insert(0, *new);
                goal.witnesses.truncate(MAX_WITNESSES);
            }
        }
        Some(goals)
    }

    fn undo_writes(&mut self, goal: Goal) -> Option<Vec<Goal>> {
        let node = &self.listing.nodes[goal.at];
        let mut regs = written(node, &mut self.factory);
        // The result in %rsp is made of other written registers, so those must be gone first.
        regs.sort_by_key(|&reg| reg == RSP);
        let mut goals = vec![goal];
        for reg in regs {
            let is_cut = node.instruction.op0_register().is_gpr32() && node.immediate.is_none();
            let values = if is_cut { Vec::new() } else { results(node, reg) };
            goals = goals
                .into_iter()
                .map(|goal| self.substitute(goal, reg, &values))
                .collect::<Option<Vec<_>>>()?
                .concat();
        }
        Some(goals)
    }

    fn substitute(&mut self, mut goal: Goal, reg: usize, values: &[Sum]) -> Option<Vec<Goal>> {
        let factor = goal.address.take(reg);
        if values.is_empty() {
            let max = if factor == 0 { 0 } else { self.bounds.after(reg, goal.at) };
            let spread = i128::from(max) * i128::from(factor);
            let cancels = !(0..=REACH).contains(&spread)
                && goal.witnesses.iter().any(|witness| witness.address.factors[reg] == factor);
            goal.witnesses.retain_mut(|witness| {
                witness.address.take(reg) == if cancels { factor } else { 0 }
            });
            goal.is_relative |= cancels;
            if !cancels {
                goal.extent = goal
                    .extent
                    .checked_add(spread.try_into().ok().filter(|_| max != UNBOUNDED)?)?;
            }
            return Some(vec![goal]);
        }
        let rewrite = |value: &Sum| {
            let rewritten = |&(mut witness): &Witness| {
                let factor = witness.address.take(reg);
                Some(Witness { address: witness.address.add(factor, value)?, ..witness })
            };
            Some(Goal {
                address: goal.address.add(factor, value)?,
                witnesses: goal.witnesses.iter().filter_map(rewritten).collect(),
                ..goal
            })
        };
        values.iter().map(rewrite).collect()
    }
}

impl Goal {
    /// Whether meeting this goal also meets the other, at the same place.
    fn implies(&self, other: &Self) -> bool {
        self.address == other.address
            && self.is_relative == other.is_relative
            && self.extent >= other.extent
            && (other.needs_carry || !self.needs_carry)
            && self.witnesses.iter().all(|witness| other.witnesses.contains(witness))
    }
}
