// SPDX-License-Identifier: GPL-2.0-only
//! Runs the facts through each region until they settle.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use super::drift::Drift;
use super::evaluate::Layout;
use super::graph::{BlockId, Graph};
use super::imports::Imports;
use super::join::{Junction, Widening};
use super::state::State;
use super::transfer::{Breach, Machine};
use crate::code::op::{Access, Flow, NOWHERE, OUTSIDE, Op, OpId, RSP, Space, mark};
use crate::code::{Detour, Program};
use crate::elf::Anchor;
use crate::report::Faults;
use crate::{Error, MAX_FUNCTION_BLOCKS, Rule};

/// The steps that a file may take, which keeps the time linear in its size whatever it holds.
/// Compiled code takes a few for each instruction.
const STEPS_PER_INSTRUCTION: usize = 256;
const SPARE_STEPS: usize = 1 << 26;

/// Reports every read that is not proven, and returns the imports that the proof takes for data.
pub fn prove(program: &Program, faults: &mut Faults) -> Result<Vec<Anchor>, Error> {
    let graph = Graph::new(program);
    let mut solver = Solver {
        program,
        graph: &graph,
        machine: Machine { layout: Layout::of(program), imports: Imports::default() },
        rank_of: vec![0; graph.firsts.len()],
        nodes: Vec::new(),
        queue: BinaryHeap::new(),
        breaches: BTreeSet::new(),
        rank: 0,
        steps: 0,
        widening: Widening::Hasty,
        has_widened: false,
        spare: State::default(),
    };
    let mut state = State::default();
    for region in graph.regions() {
        if region.len() > MAX_FUNCTION_BLOCKS {
            return Err(Error::TooLarge {
                what: "branch targets in one function",
                limit: MAX_FUNCTION_BLOCKS,
            });
        }
        // Either attempt is a proof by itself. The second is slower, and gives up fewer facts.
        solver.solve(region, Widening::Hasty, &mut state)?;
        if !solver.breaches.is_empty() && solver.has_widened {
            solver.solve(region, Widening::Patient, &mut state)?;
        }
        for &(id, (rule, why)) in &solver.breaches {
            program.refuse(faults, rule, id, why);
        }
    }
    Ok(solver.machine.imports.into_used())
}

/// A block of the current region. Its memory is reused by the next region.
#[derive(Default)]
struct Node {
    is_reached: bool,
    is_queued: bool,

    /// What holds on every path to the block that has been followed so far.
    state: State,
}

struct Solver<'a> {
    program: &'a Program<'a>,
    graph: &'a Graph,
    machine: Machine<'a>,
    /// Each block's place in its region's order.
    rank_of: Vec<u32>,
    /// By rank.
    nodes: Vec<Node>,
    queue: BinaryHeap<Reverse<u32>>,
    breaches: BTreeSet<(OpId, Breach)>,
    /// The rank of the block being visited.
    rank: u32,
    /// An instruction takes one, and one more for each relation that it may have to look at.
    steps: usize,
    widening: Widening,
    has_widened: bool,
    spare: State,
}

impl Solver<'_> {
    fn solve(
        &mut self,
        region: &[BlockId],
        widening: Widening,
        state: &mut State,
    ) -> Result<(), Error> {
        (self.widening, self.has_widened) = (widening, false);
        self.breaches.clear();
        if self.nodes.len() < region.len() {
            self.nodes.resize_with(region.len(), Node::default);
        }
        for ((rank, &block), node) in (0..).zip(region).zip(&mut self.nodes) {
            let is_root = self.graph.is_root[block as usize];
            (node.is_reached, node.is_queued) = (is_root, is_root);
            self.rank_of[block as usize] = rank;
            if is_root {
                node.state.reset(Some(Drift::NONE));
                self.queue.push(Reverse(rank));
            }
        }
        while let Some(Reverse(rank)) = self.queue.pop() {
            let node = &mut self.nodes[rank as usize];
            (node.is_queued, self.rank) = (false, rank);
            state.copy_from(&node.state);
            self.visit(self.graph.firsts[region[rank as usize] as usize], state);
            if self.is_exhausted() {
                return Err(Error::TooComplex);
            }
        }
        Ok(())
    }

    fn is_exhausted(&self) -> bool {
        self.steps > SPARE_STEPS + STEPS_PER_INSTRUCTION * self.program.ops.len()
    }

    fn visit(&mut self, first: OpId, state: &mut State) {
        let program = self.program;
        for (id, op) in (first..).zip(&program.ops[first as usize..]) {
            self.steps += 1 + state.relations.len();
            if op.is(mark::LABEL | mark::ENTRY) && id != first {
                return self.follow(id - 1, id, state);
            }
            if op.is(mark::REPLACED
                | mark::FAULTS
                | mark::MAY_CALL
                | mark::TEMPLATE
                | mark::OVERRUNS_UNIT)
                && !self.before_patchable(id, op, state)
            {
                return;
            }
            if op.access != Access::None {
                let outcome = self.machine.access(state, op);
                self.note(id, outcome, state);
            }
            self.machine.execute(state, op, id);
            if op.is(mark::FORGETS) {
                state.reset(state.drift(RSP, Space::Data));
            }
            if op.flow != Flow::Next && !self.transfer_control(id, op, state) {
                return;
            }
        }
    }

    /// Follows what the kernel may do in place of the instruction, and says whether to go on.
    fn before_patchable(&mut self, id: OpId, op: &Op, state: &mut State) -> bool {
        if op.is(mark::TEMPLATE) {
            self.breaches.insert((id, (Rule::BadControlFlow, "control runs into a replacement")));
            return false;
        }
        if op.is(mark::OVERRUNS_UNIT) {
            self.breaches.insert((id, (Rule::BadUnit, "control runs off the end of the unit")));
            return false;
        }
        for copy in self.program.detours(id, Detour::Alternative) {
            self.follow(id, copy, state);
        }
        if op.is(mark::MAY_CALL) {
            self.leave(id, state);
        }
        for fixup in self.program.detours(id, Detour::Fixup) {
            let keeps_stack = !op.is(mark::FAULT_MOVES_STACK) && op.writes & (1 << RSP) == 0;
            let mut faulted = std::mem::take(&mut self.spare);
            faulted.reset(state.drift(RSP, Space::Data).filter(|_| keeps_stack));
            self.follow(id, fixup, &faulted);
            self.spare = faulted;
        }
        true
    }

    /// Follows the instruction's edge, and says whether control also goes on to the next one.
    #[inline]
    fn transfer_control(&mut self, id: OpId, op: &Op, state: &mut State) -> bool {
        match (op.flow, state.compared) {
            (Flow::Call, _) => {
                self.leave(id, state);
                state.reset(Some(Drift::NONE));
            }
            (Flow::Exit, _) => self.leave(id, state),
            (Flow::End, _) => {
                self.breaches.insert((
                    id.saturating_sub(1),
                    (Rule::BadControlFlow, "control runs off the end of the section"),
                ));
            }
            (Flow::BranchIfBelow, Some((form, space))) => {
                let mut below = std::mem::take(&mut self.spare);
                below.copy_from(state);
                below.learn(&form, space, Drift::NONE);
                self.follow(id, op.target, &below);
                self.spare = below;
            }
            (Flow::BranchUnlessBelow, Some((form, space))) => {
                self.follow(id, op.target, state);
                state.learn(&form, space, Drift::NONE);
            }
            _ => self.follow(id, op.target, state),
        }
        op.flow.falls_through()
    }

    #[inline]
    fn leave(&mut self, id: OpId, state: &State) {
        if let Err(breach) = self.machine.hand_over_stack(state) {
            self.breaches.insert((id, breach));
        }
    }

    #[inline]
    fn note(&mut self, id: OpId, outcome: Result<(), Breach>, state: &mut State) {
        if let Err(breach) = outcome {
            self.breaches.insert((id, breach));
            // One finding says it all. Without this, each pop of the epilogue would add another.
            if breach.0 == Rule::UnprovenStackPointer {
                state.set_drift(self.program.op(id).form.base, Space::Data, Some(Drift::NONE));
            }
        }
    }

    #[inline]
    fn follow(&mut self, from: OpId, to: OpId, state: &State) {
        match to {
            NOWHERE => {}
            _ if to == OUTSIDE || self.program.op(to).is(mark::ENTRY) => self.leave(from, state),
            _ => self.merge_into(to, state),
        }
    }

    fn merge_into(&mut self, to: OpId, state: &State) {
        // One block may have any number of edges. `solve` fails as soon as it ends.
        if self.is_exhausted() {
            return;
        }
        let rank = self.rank_of[self.graph.block_at[to as usize] as usize];
        let node = &mut self.nodes[rank as usize];
        let is_back_edge = rank <= self.rank;
        if node.is_reached {
            self.steps += 1 + node.state.relations.len() * state.relations.len();
            let widening = if is_back_edge { self.widening } else { Widening::Exact };
            let mut junction = Junction { at: to, widening, imports: &mut self.machine.imports };
            if !node.state.join(state, &mut junction, &self.machine.layout) {
                return;
            }
            self.has_widened |= is_back_edge;
        } else {
            node.is_reached = true;
            node.state.copy_from(state);
        }
        if !node.is_queued {
            node.is_queued = true;
            self.queue.push(Reverse(rank));
        }
    }
}
