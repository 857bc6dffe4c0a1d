// SPDX-License-Identifier: GPL-2.0-only
//! Splits the program into blocks, and groups those into regions that can be proven one by one.
//!
//! A block runs from a label to the next label or the end of its path, with side exits between.
//! A region is a set of blocks with no edge to or from any other: in practice a function with its
//! `.cold` part, its fixups and its alternatives. Edges to entry points carry no facts and so do
//! not count.

use crate::code::op::{Flow, OpId, mark};
use crate::code::{Detour, Program};

pub type BlockId = u32;
const UNSEEN: u32 = u32::MAX;

pub struct Graph {
    /// The first instruction of each block.
    pub firsts: Vec<OpId>,
    /// The block that an instruction starts, if it starts one.
    pub block_at: Vec<BlockId>,
    /// Whether a block starts out with no facts: an entry point, or code that nothing reaches.
    pub is_root: Vec<bool>,
    /// The blocks of each region together, each region in reverse postorder.
    order: Vec<BlockId>,
    /// Where each region ends in that order.
    region_ends: Vec<u32>,
}

/// The edges out of each block, to the instructions where they lead.
#[derive(Default)]
struct Edges {
    targets: Vec<OpId>,
    starts: Vec<u32>,
    /// Whether a block holds nothing but nops and traps.
    is_filler: Vec<bool>,
}

impl Edges {
    fn from(&self, block: BlockId) -> &[OpId] {
        &self.targets
            [self.starts[block as usize] as usize..self.starts[block as usize + 1] as usize]
    }
}

impl Graph {
    pub fn new(program: &Program) -> Self {
        let mut graph = Self {
            firsts: Vec::new(),
            block_at: vec![0; program.ops.len()],
            is_root: Vec::new(),
            order: Vec::new(),
            region_ends: Vec::new(),
        };
        let edges = graph.split(program);
        let mut search = Search::new(&graph, &edges);
        let blocks = 0..graph.firsts.len() as BlockId;
        for block in blocks.clone().filter(|&block| graph.is_root[block as usize]) {
            search.start(block);
        }
        // Padding that nothing reaches must not fall into live code and rob it of its facts.
        let unreached: Vec<_> = blocks
            .filter(|&block| !search.has_seen(block) && !edges.is_filler[block as usize])
            .collect();
        let mut has_predecessor = vec![false; graph.firsts.len()];
        for &target in unreached.iter().flat_map(|&block| edges.from(block)) {
            has_predecessor[graph.block_at[target as usize] as usize] = true;
        }
        // What leads to the rest comes first, so that a dead function's cold part keeps its facts.
        let heads = unreached.iter().filter(|&&block| !has_predecessor[block as usize]);
        let orphans: Vec<_> =
            heads.chain(&unreached).copied().filter(|&block| search.start(block)).collect();
        (graph.order, graph.region_ends) = search.into_regions();
        for block in orphans {
            graph.is_root[block as usize] = true;
        }
        graph
    }

    fn split(&mut self, program: &Program) -> Edges {
        let mut edges = Edges::default();
        let mut falls_in = false;
        let mut is_filler = true;
        for (id, op) in (0..).zip(&program.ops) {
            let follow = |edges: &mut Edges, target: OpId| {
                if !program.op(target).is(mark::ENTRY) {
                    edges.targets.push(target);
                }
            };
            if !falls_in || op.is(mark::LABEL | mark::ENTRY) {
                let is_idle = matches!(op.flow, Flow::Stop | Flow::End)
                    && !op.is(mark::LABEL | mark::ENTRY | mark::REPLACED | mark::FAULTS);
                if is_idle || op.is(mark::TEMPLATE) && !op.is(mark::LABEL) {
                    falls_in = false;
                    continue;
                }
                if falls_in {
                    follow(&mut edges, id);
                }
                edges.is_filler.extend(self.firsts.last().map(|_| is_filler));
                self.block_at[id as usize] = self.firsts.len() as BlockId;
                self.firsts.push(id);
                self.is_root.push(op.is(mark::ENTRY));
                edges.starts.push(edges.targets.len() as u32);
                is_filler = true;
            }
            if op.is(mark::REPLACED | mark::FAULTS) {
                is_filler = false;
                for target in program
                    .detours(id, Detour::Alternative)
                    .chain(program.detours(id, Detour::Fixup))
                {
                    follow(&mut edges, target);
                }
            }
            if (op.target as usize) < program.ops.len() && !op.is(mark::TEMPLATE) {
                edges.targets.push(op.target);
            }
            is_filler &= op.is(mark::PADDING) || matches!(op.flow, Flow::Stop | Flow::End);
            falls_in = op.flow.falls_through() && !op.is(mark::TEMPLATE | mark::OVERRUNS_UNIT);
        }
        edges.is_filler.push(is_filler);
        edges.starts.push(edges.targets.len() as u32);
        edges
    }

    pub fn regions(&self) -> impl Iterator<Item = &[BlockId]> {
        let starts = [0].into_iter().chain(self.region_ends.iter().copied());
        starts.zip(&self.region_ends).map(|(start, &end)| &self.order[start as usize..end as usize])
    }
}

/// A depth-first search from each root. Trees that touch are merged into one region.
struct Search<'a> {
    graph: &'a Graph,
    edges: &'a Edges,
    tree_of: Vec<u32>,
    postorder: Vec<BlockId>,
    /// Where each tree starts in the postorder.
    tree_starts: Vec<u32>,
    /// A union-find forest over the trees.
    parents: Vec<u32>,
    stack: Vec<(BlockId, &'a [OpId])>,
}

impl<'a> Search<'a> {
    fn new(graph: &'a Graph, edges: &'a Edges) -> Self {
        let blocks = graph.firsts.len();
        Self {
            graph,
            edges,
            tree_of: vec![UNSEEN; blocks],
            postorder: Vec::with_capacity(blocks),
            tree_starts: Vec::new(),
            parents: Vec::new(),
            stack: Vec::new(),
        }
    }

    fn has_seen(&self, block: BlockId) -> bool {
        self.tree_of[block as usize] != UNSEEN
    }

    /// Grows a tree from a block, unless an earlier one has reached it.
    fn start(&mut self, root: BlockId) -> bool {
        if self.has_seen(root) {
            return false;
        }
        let tree = self.parents.len() as u32;
        self.parents.push(tree);
        self.tree_starts.push(self.postorder.len() as u32);
        self.tree_of[root as usize] = tree;
        self.stack.push((root, self.edges.from(root)));
        while let Some((block, targets)) = self.stack.last_mut() {
            let Some((&target, rest)) = targets.split_first() else {
                self.postorder.push(*block);
                self.stack.pop();
                continue;
            };
            *targets = rest;
            let next = self.graph.block_at[target as usize];
            match self.tree_of[next as usize] {
                UNSEEN => {
                    self.tree_of[next as usize] = tree;
                    self.stack.push((next, self.edges.from(next)));
                }
                other if other != tree => {
                    let region = self.region_of(other);
                    self.parents[region as usize] = tree;
                }
                _ => {}
            }
        }
        true
    }

    fn region_of(&mut self, mut tree: u32) -> u32 {
        while self.parents[tree as usize] != tree {
            let grandparent = self.parents[self.parents[tree as usize] as usize];
            self.parents[tree as usize] = grandparent;
            tree = grandparent;
        }
        tree
    }

    fn into_regions(mut self) -> (Vec<BlockId>, Vec<u32>) {
        self.tree_starts.push(self.postorder.len() as u32);
        let mut trees: Vec<_> =
            (0..self.parents.len() as u32).map(|tree| (self.region_of(tree), tree)).collect();
        trees.sort_unstable();
        let (mut order, mut ends) = (Vec::with_capacity(self.postorder.len()), Vec::new());
        for region in trees.chunk_by(|a, b| a.0 == b.0) {
            // Edges between trees lead from later ones to earlier ones.
            for &(_, tree) in region.iter().rev() {
                let blocks = self.tree_starts[tree as usize] as usize
                    ..self.tree_starts[tree as usize + 1] as usize;
                order.extend(self.postorder[blocks].iter().rev());
            }
            ends.push(order.len() as u32);
        }
        (order, ends)
    }
}
