//! Finds the registers that may come to the site with whatever another module's function has left in them.
//!
//! The ABI lets no caller use such a value. A variadic function still stores all its argument registers, which would
//! otherwise look as if iterations passed them on.

use super::blocks::{To, until_settled};
use super::body::Body;
use super::cells::Access;
use crate::decode::Operation;
use crate::graph::{CallId, NodeId};
use crate::span::Span;

/// A bit for each general register and then each vector register, if it is neither kept for a caller nor a result.
const SCRATCH: u64 = 0b1111_1100_0010 | 0xffff_fffc << 16;

fn bit(span: Span) -> u64 {
    span.general_number().or(span.vector_number().map(|number| 16 + number)).map_or(0, |number| 1 << number & SCRATCH)
}

/// A compiler knows which registers a function of its own module spares, but not one that it calls through a pointer.
fn is_opaque(body: &Body, call: CallId) -> bool {
    let caller = &body.graph.nodes[body.graph.calls[call].callers[0]];
    let first =
        caller.targets.iter().find_map(|(_, target)| target.node().filter(|node| body.graph.nodes[*node].call == call));
    let real = first.and_then(|node| {
        if body.decoded(node).operation == Operation::Nothing { body.graph.after(node).node() } else { Some(node) }
    });
    caller.decoded.operation == Operation::IndirectCall
        || real.is_some_and(|node| body.decoded(node).operation == Operation::IndirectJump)
}

pub fn leftovers(body: &Body) -> Vec<Span> {
    let graph = body.graph;
    let is_foreign: Vec<bool> =
        (0..graph.calls.len()).map(|call| graph.chain(call).any(|outer| is_opaque(body, outer))).collect();
    // Some functions do promise to spare more, and take those registers back from the stack.
    let restores = |node: NodeId| {
        let decoded = body.decoded(node);
        decoded.operation == Operation::Pop
            || matches!(body.cells.accesses[node], Access::Transient(_))
            || decoded.operand.is_some() && graph.nodes[node].profile.on_stack
    };
    let step = |junk: u64, node: &NodeId| {
        let written = body
            .decoded(*node)
            .effects
            .outputs()
            .filter(|span| span.start == span.whole().start)
            .fold(0, |bits, span| bits | bit(span));
        if is_foreign[graph.nodes[*node].call] && !restores(*node) { junk | written } else { junk & !written }
    };
    let (mut entering, mut at_site) = (vec![0; body.blocks.len()], 0);
    until_settled(0..body.blocks.len(), |id| {
        let junk = body.blocks[id].nodes.iter().fold(entering[id], step);
        at_site |= if body.blocks[id].edges.contains(&To::Site) { junk } else { 0 };
        body.blocks[id].successors().fold(false, |has_grown, next| {
            let before = entering[next];
            entering[next] |= junk;
            has_grown | (entering[next] != before)
        })
    });
    (0..16).map(Span::general).chain((0..32).map(Span::vector)).filter(|span| at_site & bit(*span) != 0).collect()
}
