//! The small loops inside an iteration that call nothing, and around which checks can be put.

use super::blocks::{BlockId, To};
use super::body::Body;
use super::frames::Base;
use crate::graph::NodeId;
use crate::span::Span;
use iced_x86::Register;

const MAX_BLOCKS: usize = 32;
/// With fewer trips, checks for each time round the outer loop are no better than one for each trip.
const LEAST_TRIPS: u64 = 3;

/// An edge into a loop or out of it, a number that goes with it, and whether it leads out.
pub type Crossing = ((BlockId, usize), i64, bool);

pub struct InnerLoop<'a> {
    pub body: &'a Body<'a>,
    /// With its header first. If it is innermost, each comes after those that lead to it.
    pub order: Vec<BlockId>,
    pub is_innermost: bool,
}

impl<'a> InnerLoop<'a> {
    fn new(body: &'a Body<'a>, header: BlockId) -> Option<InnerLoop<'a>> {
        let mut members = vec![header];
        let mut pending: Vec<BlockId> =
            body.blocks[header].previous.iter().copied().filter(|from| *from >= header).collect();
        (!pending.is_empty()).then_some(())?;
        while let Some(id) = pending.pop() {
            if !members.contains(&id) {
                (id != 0 && members.len() < MAX_BLOCKS).then_some(())?;
                members.push(id);
                pending.extend(&body.blocks[id].previous);
            }
        }
        let is_simple = |id: &BlockId| {
            body.blocks[*id]
                .nodes
                .iter()
                .map(|node| body.decoded(*node))
                .all(|own| !own.moves_stack() && !own.is_bulk())
        };
        // A real call or return has no edge on which to check.
        let is_jump = |id: &BlockId| {
            let last = &body.graph.nodes[body.blocks[*id].last()];
            !(last.decoded.is_call() || last.decoded.is_return() && body.graph.is_recursive(last.call))
        };
        (members.iter().all(is_simple) && body.blocks[header].previous.iter().all(is_jump)).then_some(())?;
        let mut order = vec![header];
        while let Some(id) = members
            .iter()
            .find(|id| !order.contains(id) && body.blocks[**id].previous.iter().all(|from| order.contains(from)))
        {
            order.push(*id);
        }
        let is_innermost = order.len() == members.len();
        Some(InnerLoop { body, order: if is_innermost { order } else { members }, is_innermost })
    }

    /// How often it was seen to go round.
    pub fn trips(&self) -> u64 {
        let count = |id: &BlockId| self.body.count(self.body.blocks[*id].nodes[0]);
        let outside = self.body.blocks[self.order[0]].previous.iter().filter(|from| !self.order.contains(from));
        count(&self.order[0]) / outside.map(count).sum::<u64>().max(1)
    }

    /// `offset` is asked about each block that leads out, with its position.
    pub fn edges(&self, offset: impl Fn(usize, BlockId) -> Option<i64>) -> Option<Vec<Crossing>> {
        let (body, header, mut edges) = (self.body, self.order[0], Vec::new());
        for from in body.blocks[header].previous.iter().filter(|from| !self.order.contains(from)) {
            let entries = body.blocks[*from].edges.iter().enumerate().filter(|(_, to)| **to == To::Block(header));
            edges.extend(entries.map(|(edge, _)| ((*from, edge), 0, false)));
        }
        for (at, id) in self.order.iter().enumerate() {
            let leads_out = |to: &To| to.is_onward() && to.block().is_none_or(|block| !self.order.contains(&block));
            for (edge, _) in body.blocks[*id].edges.iter().enumerate().filter(|(_, to)| leads_out(to)) {
                edges.push(((*id, edge), offset(at, *id)?, true));
            }
        }
        edges.sort_unstable();
        edges.dedup();
        Some(edges)
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> {
        self.order.iter().flat_map(|id| &self.body.blocks[*id].nodes).copied()
    }

    /// Each with its block's position.
    pub fn writers(&self, register: Register) -> impl Iterator<Item = (NodeId, usize)> {
        let nodes = self
            .order
            .iter()
            .enumerate()
            .flat_map(|(at, id)| self.body.blocks[*id].nodes.iter().map(move |node| (*node, at)));
        nodes.filter(move |(node, _)| {
            register != Register::None && self.body.decoded(*node).written_registers() >> register.number() & 1 == 1
        })
    }

    pub fn is_steady(&self, register: Register) -> bool {
        self.writers(register).next().is_none()
    }

    /// Also false if it lies at no known distance from the stack pointer.
    pub fn has_steady_cell(&self, span: Span) -> bool {
        let is_found = span.start < self.body.cells.frame_start
            || self.body.frame(self.first()).is_some_and(|frame| frame.stack.base == Base::Site);
        is_found && !self.nodes().any(|node| self.body.outputs(node).any(|own| own.overlaps(span)))
    }

    pub fn first(&self) -> NodeId {
        self.body.blocks[self.order[0]].nodes[0]
    }

    pub fn crossings(&self) -> Vec<Crossing> {
        self.edges(|_, _| Some(0)).unwrap_or_default()
    }
}

/// Those that go round often enough, each after those inside it.
pub fn inner_loops<'a>(body: &'a Body<'a>) -> Vec<InnerLoop<'a>> {
    let all = (1..body.blocks.len()).filter_map(|header| InnerLoop::new(body, header));
    let mut all: Vec<InnerLoop> = all.filter(|inner| inner.trips() >= LEAST_TRIPS).collect();
    all.sort_by_key(|inner| inner.order.len());
    all
}
