//! An iteration, with all that the later analyses start from.

use super::blocks::{Block, blocks_of};
use super::cells::{Access, Anchors, Cells, Location};
use super::frames::{Frame, Frames};
use crate::decode::{Barrier, CALLEE_SAVED, Decoded, Operation};
use crate::graph::{Graph, NodeId, ROOT};
use crate::profile::Coverage;
use crate::span::{Bytes, Span};
use std::ops::Range;

/// A frame pointer is at most this far above the stack pointer.
const MAX_OWN_FRAME_BYTES: u64 = 1 << 30;

pub struct Body<'a> {
    pub graph: &'a Graph,
    /// A block ends at an instruction that a chunk cannot pass.
    pub blocks: Vec<Block>,
    pub frames: Frames,
    pub cells: Cells,
    pub anchors: Anchors,
    /// For each call, whether one of its checked accesses has been seen on the stack.
    pub uses_stack_by_pointer: Vec<bool>,
    /// For each call, whether its return must be checked.
    pub may_divert_return: Vec<bool>,
    /// The memory that it has been seen to write.
    written: Coverage,
    weight: u64,
}

impl<'a> Body<'a> {
    pub fn new(graph: &'a Graph, anchors: Anchors, escaped: &[Location]) -> Body<'a> {
        let mut blocks = blocks_of(graph);
        let has_frame_pointer = anchors.frame_pointer.wrapping_sub(anchors.stack_pointer) < MAX_OWN_FRAME_BYTES;
        let frames = Frames::new(graph, &blocks, has_frame_pointer);
        for block in &mut blocks {
            if let Some(at) = block.nodes.iter().position(|node| !frames.is_orderly(*node, &graph.nodes[*node].decoded))
            {
                block.nodes.truncate(at + 1);
                (block.edges, block.after_call) = (Vec::new(), None);
            }
        }
        let cells = Cells::new(graph, &blocks, &frames, &anchors, escaped);
        let weight = blocks.iter().flat_map(|block| &block.nodes).map(|node| graph.nodes[*node].profile.count).sum();
        let mut uses_stack_by_pointer = vec![false; graph.calls.len()];
        graph.nodes.iter().zip(&cells.accesses).for_each(|(node, access)| {
            uses_stack_by_pointer[node.call] |= node.profile.on_stack && *access == Access::Checked
        });
        let mut may_divert_return = vec![false; graph.calls.len()];
        graph.nodes.iter().zip(&frames.before).for_each(|(node, frame)| {
            may_divert_return[node.call] |= frame.is_some_and(|frame| frame.may_divert_return(&node.decoded))
        });
        let written = graph.written();
        Body { graph, blocks, frames, cells, anchors, uses_stack_by_pointer, may_divert_return, written, weight }
    }

    /// Whether a claim for the instruction may reach so far below and above what it was seen to touch.
    pub fn has_room_around(&self, node: NodeId, [below, above]: [u64; 2]) -> bool {
        let around = |hull: &Range<u64>| hull.start.saturating_sub(below)..hull.end.saturating_add(above);
        !self.graph.nodes[node].profile.hulls.iter().any(|hull| self.written.touches(&around(hull)))
    }

    /// Whether it goes back and forth between arrays so often that each should keep a window.
    pub fn is_restless(&self, node: NodeId) -> bool {
        /// A switch through the runtime takes as long as some hundreds of instructions.
        const BEARABLE_ONE_IN: u64 = 20_000;
        let profile = &self.graph.nodes[node].profile;
        profile.is_restless
            || profile.in_shared && (profile.on_stack || profile.in_arena)
            || profile.switches * BEARABLE_ONE_IN > self.weight
    }

    pub fn decoded(&self, node: NodeId) -> &'a Decoded {
        &self.graph.nodes[node].decoded
    }

    pub fn frame(&self, node: NodeId) -> Option<Frame> {
        self.frames.before[node]
    }

    pub fn barrier(&self, node: NodeId) -> Option<Barrier> {
        match self.decoded(node).operation {
            Operation::Barrier(barrier) => Some(barrier),
            _ => (!self.frames.is_orderly(node, self.decoded(node))).then_some(Barrier::Stack),
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.blocks.iter().flat_map(|block| &block.nodes).copied()
    }

    pub fn count(&self, node: NodeId) -> u64 {
        self.graph.nodes[node].profile.count
    }

    /// How many instructions were observed to run.
    pub fn weight(&self) -> u64 {
        self.weight
    }

    pub fn no_bytes(&self) -> Bytes {
        Bytes::with_room(self.cells.end)
    }

    /// For a jump or a call through a global that the loop does not write, such as a linkage slot: its one target.
    pub fn fixed_target(&self, node: NodeId) -> Option<(Span, u64)> {
        let (span, [(target, _)]) = (self.cells.cell_of(node)?, &self.graph.nodes[node].targets[..]) else {
            return None;
        };
        self.cells
            .holding(span)
            .filter(|cell| !cell.is_written && !cell.location.is_in_frame())
            .map(|_| (span, *target))
    }

    pub fn is_saving(&self, node: NodeId) -> bool {
        self.frame(node).is_some_and(|frame| frame.is_saving(self.decoded(node)))
    }

    /// Whether it stores to memory that is no cell.
    pub fn stores_elsewhere(&self, node: NodeId) -> bool {
        let decoded = self.decoded(node);
        decoded.is_bulk()
            || decoded.operation == Operation::Push
            || decoded.operand.is_some_and(|operand| operand.writes)
                && !matches!(self.cells.accesses[node], Access::Cell(_))
    }

    /// The registers and cells that it reads.
    pub fn inputs(&self, node: NodeId) -> impl Iterator<Item = Span> {
        let cell = self.cells.cell_of(node);
        self.decoded(node).effects.inputs().filter_map(move |span| span.resolved(cell))
    }

    pub fn outputs(&self, node: NodeId) -> impl Iterator<Item = Span> {
        let cell = self.cells.cell_of(node);
        self.decoded(node).effects.outputs().filter_map(move |span| span.resolved(cell))
    }

    /// Those of its outputs that an iteration may end with. A callee gives the callee-saved registers back.
    pub fn lasting_outputs(&self, node: NodeId) -> impl Iterator<Item = Span> {
        let is_root = self.graph.nodes[node].call == ROOT;
        let is_kept = |span: &Span| span.general_number().is_some_and(|number| CALLEE_SAVED.contains(&number));
        self.outputs(node)
            .filter(move |span| (is_root || !is_kept(span)) && *span != Span::X87 && !span.overlaps(Span::FLAGS))
    }
}

/// Moves the callee-saved registers' bytes from one set to another.
pub fn add_callee_saved(to: &mut Bytes, from: &Bytes) {
    CALLEE_SAVED.map(Span::general).into_iter().for_each(|span| to.add_bits(span, from.bits(span)));
}

pub fn remove_callee_saved(bytes: &mut Bytes) {
    CALLEE_SAVED.map(Span::general).into_iter().for_each(|span| bytes.remove(span));
}
