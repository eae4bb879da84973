//! Which bytes of registers and cells matter at each point of an iteration.

use super::blocks::{BlockId, To, until_settled};
use super::body::{Body, add_callee_saved, remove_callee_saved};
use crate::effects::Effects;
use crate::graph::NodeId;
use crate::span::{Bytes, Span};

#[derive(Clone, PartialEq, Eq)]
pub struct Need {
    /// Bytes that something will be computed from.
    pub used: Bytes,
    /// Bytes that may still be there at the end of the chunk, and be read after it.
    pub kept: Bytes,
}

impl Need {
    pub fn bits(&self, span: Span) -> u64 {
        self.used.bits(span) | self.kept.bits(span)
    }

    pub fn all(&self) -> Bytes {
        self.used.or(&self.kept)
    }

    fn unite(&mut self, other: &Need) -> bool {
        self.used.unite(&other.used) | self.kept.unite(&other.kept)
    }

    /// Goes back over an instruction whose memory operand is this cell, or none. With `is_forced`, all of its inputs
    /// matter. Says whether any of its results do.
    pub fn step_back(&mut self, effects: &Effects, cell: Option<Span>, is_forced: bool) -> bool {
        let bits = |need: &Need, span: Span| {
            span.resolved(cell).map_or(if is_forced { u64::MAX } else { 0 }, |span| need.bits(span))
        };
        let computes = effects.writes.iter().any(|span| bits(self, *span) != 0);
        let mut matters = computes || effects.clears.iter().any(|span| bits(self, *span) != 0);
        let copied: smallvec::SmallVec<[u64; 4]> = effects.copies.iter().map(|(to, _)| bits(self, *to)).collect();
        for span in effects.outputs().filter_map(|span| span.resolved(cell)) {
            self.used.remove(span);
            self.kept.remove(span);
        }
        for ((_, from), bits) in effects.copies.iter().zip(copied) {
            matters |= bits != 0;
            from.resolved(cell).into_iter().for_each(|from| self.used.add_bits(from, bits));
        }
        if computes || is_forced {
            effects.reads.iter().filter_map(|span| span.resolved(cell)).for_each(|span| self.used.add(span));
        }
        if cell.is_none() && (matters || is_forced) {
            effects.address.iter().for_each(|span| self.used.add(*span));
        }
        matters
    }
}

pub struct Needs {
    /// At the start of each block.
    pub entering: Vec<Need>,
    pub at_end: Need,
    /// Bytes that each iteration is given anew, and does not need from the one before.
    pub given: Bytes,
}

impl Needs {
    pub fn empty(blocks: usize, none: Bytes) -> Needs {
        let nothing = Need { used: none.clone(), kept: none.clone() };
        Needs { entering: vec![nothing.clone(); blocks], at_end: nothing, given: none }
    }

    /// `kept` are the bytes that the program may read after the site.
    pub fn new(body: &Body, kept: Bytes) -> Needs {
        let mut needs = Needs::empty(body.blocks.len(), body.no_bytes());
        needs.at_end.kept = kept;
        needs.settle(body, |need, node| step_back(body, need, node));
        needs
    }

    /// Says nothing of what `step` has changed elsewhere.
    pub fn settle(&mut self, body: &Body, mut step: impl FnMut(&mut Need, NodeId)) {
        let mut is_stale = vec![true; body.blocks.len()];
        let mut waiting_for: Vec<Vec<BlockId>> = body.blocks.iter().map(|block| block.previous.clone()).collect();
        for (id, block) in body.blocks.iter().enumerate() {
            let others = block.after_call.into_iter().chain(block.edges.iter().copied().filter(|to| *to == To::Site));
            others.filter(|to| to.is_onward()).for_each(|to| waiting_for[to.block().unwrap_or(0)].push(id));
        }
        until_settled((0..body.blocks.len()).rev(), |id| {
            if !std::mem::take(&mut is_stale[id]) {
                return false;
            }
            let mut need = self.leaving(body, id);
            body.blocks[id].nodes.iter().rev().for_each(|node| step(&mut need, *node));
            let has_grown =
                self.entering[id].unite(&need) | (id == 0 && self.at_end.used.unite(&need.used.without(&self.given)));
            waiting_for[id].iter().filter(|_| has_grown).for_each(|other| is_stale[*other] = true);
            has_grown
        });
    }

    pub fn at(&self, to: To) -> Option<&Need> {
        match to {
            To::Block(block) => Some(&self.entering[block]),
            To::Site => Some(&self.at_end),
            To::Exit | To::Unknown => None,
        }
    }

    /// At the end of a block. The callee-saved registers go round a call, not through it.
    pub fn leaving(&self, body: &Body, id: BlockId) -> Need {
        let block = &body.blocks[id];
        let mut onward = block.edges.iter().filter_map(|to| self.at(*to));
        let none = || self.at_end.used.and(&Bytes::default());
        let mut need = onward.next().cloned().unwrap_or_else(|| Need { used: none(), kept: none() });
        onward.for_each(|other| _ = need.unite(other));
        if body.decoded(block.last()).is_return() {
            remove_callee_saved(&mut need.used);
            remove_callee_saved(&mut need.kept);
        }
        if let Some(after) = block.after_call.and_then(|to| self.at(to)) {
            add_callee_saved(&mut need.used, &after.used);
            add_callee_saved(&mut need.kept, &after.kept);
        }
        need
    }

    /// The bytes that matter after each of the block's instructions.
    pub fn after_each(&self, body: &Body, id: BlockId) -> Vec<Bytes> {
        let mut need = self.leaving(body, id);
        let step = |node: &NodeId| {
            let after = need.all();
            step_back(body, &mut need, *node);
            after
        };
        let mut all: Vec<Bytes> = body.blocks[id].nodes.iter().rev().map(step).collect();
        all.reverse();
        all
    }
}

fn step_back(body: &Body, need: &mut Need, node: NodeId) {
    if body.is_saving(node) {
        return;
    }
    let (decoded, cell) = (body.decoded(node), body.cells.cell_of(node));
    let steers = !decoded.falls_through()
        || decoded.writes_stack_pointer
        || decoded.operation == crate::decode::Operation::Leave;
    need.step_back(&decoded.effects, cell, steers || decoded.effects.is_observable || body.stores_elsewhere(node));
    if cell.is_none() {
        // A load may fault even if its value is not used.
        decoded.effects.address.iter().for_each(|span| need.used.add(*span));
    }
}
