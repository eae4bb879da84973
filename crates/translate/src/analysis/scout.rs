//! The part of an iteration that computes some carried values. Run ahead by itself, it gives each chunk its start.
//!
//! Its results are only guesses, so it may rely on what was observed.

use super::blocks::{BlockId, To, until_settled};
use super::body::Body;
use super::cells::Access;
use super::frames::Base;
use super::needs::{Need, Needs};
use crate::decode::{CALLEE_SAVED, Operation, RAX};
use crate::graph::NodeId;
use crate::profile::Precision;
use crate::span::{Bytes, Span};
use std::collections::BTreeSet;

/// Values are followed through callees' frames to this depth.
const STACK_BYTES: u32 = 4096;
/// Each round adds the branches and stores that the last one showed to matter.
const MAX_ROUNDS: usize = 16;

pub struct Scout {
    pub members: BTreeSet<NodeId>,
    /// For each block, the first from there on that has something to do.
    next: Vec<Option<To>>,
    /// The blocks that keep the callee-saved registers at their end, and that take them back at their start or end.
    pub stashing: Vec<Stash>,
    /// The numbers of the registers that it gives their first values again for each iteration.
    pub steady: Vec<u32>,
    pub weight: u64,
}

pub struct Stash {
    pub call: BlockId,
    pub at_start_of: Option<BlockId>,
    pub at_end_of: Vec<BlockId>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Nothing,
    One(To),
    Several,
}

impl Next {
    fn join(self, other: Next) -> Next {
        match (self, other) {
            (Next::Nothing, any) | (any, Next::Nothing) => any,
            _ if self == other => self,
            _ => Next::Several,
        }
    }
}

fn stack_span(body: &Body, offset: i64, len: u32) -> Option<Span> {
    let start = u32::try_from(i64::from(STACK_BYTES) + offset).ok().filter(|start| start + len <= STACK_BYTES)?;
    Some(Span { start: body.cells.end + start, len })
}

/// The cell or the bytes of the stack that an instruction's operand always is.
fn operand_span(body: &Body, node: NodeId) -> Option<Span> {
    let (len, profile) = (body.decoded(node).operand?.len, &body.graph.nodes[node].profile);
    match (body.cells.accesses[node], &profile.hulls[..]) {
        (Access::Cell(span), _) => Some(span),
        (Access::Transient(distance), _) => {
            let stack = body.frame(node)?.stack;
            stack_span(body, (stack.base == Base::Site).then_some(stack.offset + distance)?, len)
        }
        (_, [hull]) if profile.on_stack && hull.end - hull.start == len.into() => {
            stack_span(body, hull.start.wrapping_sub(body.anchors.stack_pointer) as i64, len)
        }
        _ => None,
    }
}

/// The stores that a load through a pointer may get its value from.
fn stores_for(body: &Body, load: NodeId) -> impl Iterator<Item = NodeId> {
    let profile = &body.graph.nodes[load].profile;
    let is_written = profile.precision == Precision::Exact || profile.on_stack || profile.in_arena;
    let is_through_pointer =
        body.decoded(load).operand.is_some_and(|own| own.reads) && operand_span(body, load).is_none();
    let nodes = body.nodes().take(if is_written && is_through_pointer { usize::MAX } else { 0 });
    nodes.filter(|node| body.stores_elsewhere(*node) && body.graph.nodes[*node].profile.meets(profile))
}

impl Scout {
    /// It computes these bytes, and the memory that these loads read. The `steady` bytes have been the
    /// same after each iteration. `None` if it would weigh more than `most`.
    pub fn new(body: &Body, wanted: &[Span], loads: &[NodeId], steady: &[Span], most: u64) -> Option<Scout> {
        let mut forced: BTreeSet<NodeId> = loads.iter().flat_map(|load| stores_for(body, *load)).collect();
        (!wanted.is_empty() || !forced.is_empty()).then_some(())?;
        let mut needs = Needs::empty(body.blocks.len(), Bytes::with_room(body.cells.end + STACK_BYTES));
        wanted.iter().for_each(|span| needs.at_end.used.add(*span));
        let is_given = |span: &&Span| !wanted.iter().any(|own| own.whole() == span.whole());
        let steady: Vec<u32> = steady.iter().filter(is_given).filter_map(|span| span.general_number()).collect();
        steady.iter().for_each(|number| needs.given.add(Span::general(*number)));
        let mut scout = Scout { steady, members: BTreeSet::new(), next: Vec::new(), stashing: Vec::new(), weight: 0 };
        for _ in 0..MAX_ROUNDS {
            needs.settle(body, |need, node| {
                if step_back(body, need, node, forced.contains(&node)) {
                    scout.members.insert(node);
                }
            });
            scout.weight = scout.members.iter().map(|node| body.count(*node)).sum();
            (scout.weight <= most && scout.members.iter().all(|node| can_run_alone(body, *node))).then_some(())?;
            let known = forced.len();
            forced.extend(scout.members.iter().flat_map(|load| stores_for(body, *load)));
            scout.find_stashes(body)?;
            let deciding = scout.find_deciding_branches(body);
            deciding.iter().all(|node| !body.decoded(*node).is_return()).then_some(())?;
            forced.extend(deciding);
            if forced.len() == known {
                scout.steady.retain(|number| needs.entering[0].used.has_any(Span::general(*number)));
                return Some(scout);
            }
        }
        None
    }

    fn find_stashes(&mut self, body: &Body) -> Option<()> {
        let graph = body.graph;
        let clobbers = |node: &&NodeId| {
            CALLEE_SAVED.iter().any(|number| body.decoded(**node).written_registers() >> number & 1 == 1)
        };
        let calls: BTreeSet<usize> = self
            .members
            .iter()
            .filter(clobbers)
            .map(|node| graph.nodes[*node].call)
            .filter(|call| *call != crate::graph::ROOT)
            .collect();
        let stash = |call: usize| {
            let block = body.blocks.iter().position(|block| block.last() == graph.calls[call].callers[0])?;
            let is_return = |id: &BlockId| {
                graph.nodes[body.blocks[*id].last()].call == call && body.decoded(body.blocks[*id].last()).is_return()
            };
            let at_start_of = body.blocks[block]
                .after_call?
                .block()
                .filter(|after| body.blocks[*after].previous.iter().all(is_return));
            Some(Stash {
                call: block,
                at_start_of,
                at_end_of: (0..body.blocks.len()).filter(|id| at_start_of.is_none() && is_return(id)).collect(),
            })
        };
        self.stashing = calls.into_iter().map(stash).collect::<Option<_>>()?;
        (self.stashing.len() <= crate::layout::MAX_STASHES).then_some(())
    }

    /// The branches that decide which of the members runs next.
    fn find_deciding_branches(&mut self, body: &Body) -> Vec<NodeId> {
        let mut has_work: Vec<bool> =
            body.blocks.iter().map(|block| block.nodes.iter().any(|node| self.members.contains(node))).collect();
        for stash in &self.stashing {
            [stash.call].iter().chain(&stash.at_start_of).chain(&stash.at_end_of).for_each(|id| has_work[*id] = true);
        }
        let mut after = vec![Next::Nothing; body.blocks.len()];
        let along = |after: &[Next], to: To| match to {
            To::Block(block) if !has_work[block] => after[block],
            _ if to.is_onward() => Next::One(to),
            _ => Next::Nothing,
        };
        until_settled((0..body.blocks.len()).rev(), |id| {
            let next = body.blocks[id].edges.iter().fold(Next::Nothing, |next, to| next.join(along(&after, *to)));
            std::mem::replace(&mut after[id], next) != next
        });
        let only = |next: Next| if let Next::One(to) = next { Some(to) } else { None };
        self.next = (0..body.blocks.len()).map(|id| only(along(&after, To::Block(id)))).collect();
        let decides = |id: &BlockId| {
            after[*id] == Next::Several && body.blocks[*id].edges.iter().any(|to| only(along(&after, *to)).is_some())
        };
        (0..body.blocks.len()).filter(decides).map(|id| body.blocks[id].last()).collect()
    }

    /// Where the scout goes for an edge. `None` if no iteration ends that way.
    pub fn destination(&self, to: To) -> Option<To> {
        to.block().map_or(Some(to).filter(|to| to.is_onward()), |block| self.next[block])
    }
}

fn step_back(body: &Body, need: &mut Need, node: NodeId, mut is_forced: bool) -> bool {
    let decoded = body.decoded(node);
    let pushed =
        body.frame(node).filter(|frame| decoded.operation == Operation::Push && frame.stack.base == Base::Site);
    if let Some(slot) = pushed.and_then(|frame| stack_span(body, frame.stack.offset - 8, 8)) {
        is_forced |= need.used.has_any(slot) && !body.is_saving(node);
        need.used.remove(slot);
    }
    if matches!(decoded.operation, Operation::Routine(routine) if routine.allocates()) && !is_forced {
        let is_needed = need.used.has_any(Span::general(RAX));
        need.used.remove(Span::general(RAX));
        return is_needed;
    }
    need.step_back(&decoded.effects, operand_span(body, node), is_forced) || is_forced
}

fn can_run_alone(body: &Body, node: NodeId) -> bool {
    let decoded = body.decoded(node);
    body.frame(node).is_some_and(|frame| frame.stack.base == Base::Site)
        && !body.graph.nodes[node].profile.in_arena
        && !decoded.writes_stack_pointer
        && !matches!(decoded.operation, Operation::Routine(routine) if !routine.allocates())
        && matches!(
            decoded.operation,
            Operation::Routine(_)
                | Operation::Plain
                | Operation::Push
                | Operation::Branch(_)
                | Operation::IndirectJump
                | Operation::IndirectCall
        )
}
