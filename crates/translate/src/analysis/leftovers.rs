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

pub struct Leftovers {
    /// No iteration ends with a value of its own there.
    pub always: Vec<Span>,
    /// Some do, but the loop's own module never looks at it in the next.
    pub unread: Vec<Span>,
}

/// A bit for each register that may hold each kind of value.
#[derive(Clone, Copy, Default, PartialEq)]
struct Origins {
    foreign: u64,
    own: u64,
    from_site: u64,
}

impl Origins {
    fn add(&mut self, other: Origins) -> bool {
        let before = *self;
        *self = Origins {
            foreign: self.foreign | other.foreign,
            own: self.own | other.own,
            from_site: self.from_site | other.from_site,
        };
        *self != before
    }
}

pub fn leftovers(body: &Body) -> Leftovers {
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
    let (mut entering, mut at_site, mut read) = (vec![Origins::default(); body.blocks.len()], Origins::default(), 0);
    entering[0].from_site = SCRATCH;
    let mut step = |before: Origins, node: &NodeId| {
        let (effects, is_foreign) = (&body.decoded(*node).effects, is_foreign[graph.nodes[*node].call]);
        let low_ends = |spans: &mut dyn Iterator<Item = Span>| {
            spans.filter(|span| span.start == span.whole().start).fold(0, |bits, span| bits | bit(span))
        };
        read |=
            if is_foreign || body.is_saving(*node) { 0 } else { before.from_site & low_ends(&mut effects.inputs()) };
        let written = low_ends(&mut effects.outputs());
        let junk = if is_foreign && !restores(*node) { written } else { 0 };
        Origins {
            foreign: if is_foreign { before.foreign | written } else { before.foreign & !written },
            own: (before.own | written) & !junk,
            from_site: before.from_site & !written,
        }
    };
    until_settled(0..body.blocks.len(), |id| {
        let origins = body.blocks[id].nodes.iter().fold(entering[id], &mut step);
        body.blocks[id].edges.contains(&To::Site).then(|| at_site.add(origins));
        body.blocks[id].successors().fold(false, |has_grown, next| has_grown | entering[next].add(origins))
    });
    let spans = |bits: u64| {
        (0..16).map(Span::general).chain((0..32).map(Span::vector)).filter(|span| bits & bit(*span) != 0).collect()
    };
    Leftovers { always: spans(at_site.foreign & !at_site.own), unread: spans(at_site.foreign & at_site.own & !read) }
}
