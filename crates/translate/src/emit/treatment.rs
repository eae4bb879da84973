//! Chooses the cheapest check for each access of a chunk that will probably do.

use super::checks::Treatment;
use super::operands::fixed_treatment;
use super::replay::Stores;
use crate::analysis::body::Body;
use crate::analysis::carried::Carriage;
use crate::analysis::deferral::Memory;
use crate::graph::NodeId;
use crate::interface::{Class, Timing};
use crate::profile::Precision;

pub fn timing(carriage: &Carriage, node: NodeId) -> Timing {
    if carriage.gates.contains(&node) { Timing::InTurn } else { Timing::InChunk }
}

pub fn treatment(body: &Body, carriage: &Carriage, stores: Stores, node: NodeId) -> Treatment {
    let (own, timing) = (&body.graph.nodes[node], timing(carriage, node));
    let (profile, step) = (&own.profile, carriage.deferral.as_ref().and_then(|deferral| deferral.steps.get(&node)));
    let is_read_only =
        own.decoded.operand.is_some_and(|operand| !operand.writes) && profile.precision != Precision::Exact;
    // One that has never run may be like the others of its function.
    let may_be_on_stack = profile.on_stack || profile.count == 0 && body.uses_stack_by_pointer[own.call];
    fixed_treatment(body, node).unwrap_or(
        match (step.map(|step| step.memory), [profile.on_stack, profile.in_arena, profile.in_shared]) {
            (Some(Memory::AtLoggedAddress), _) if stores != Stores::Aside => {
                Treatment::Windowed(if profile.is_of_fields { Class::Strided } else { Class::Hull }, Timing::AtCommit)
            }
            (Some(Memory::AtLoggedAddress | Memory::AtLateAddress), _) => Treatment::Unchecked,
            (_, [true, false, false]) => Treatment::Windowed(Class::Stack, timing),
            (_, [false, true, false]) => Treatment::Windowed(Class::Arena, timing),
            _ if is_owned(body, node) && timing == Timing::InChunk => Treatment::Windowed(Class::Owned, timing),
            _ if !is_read_only || may_be_on_stack || timing == Timing::InTurn => {
                Treatment::Windowed(Class::Marked, timing)
            }
            _ if profile.precision == Precision::Hull => Treatment::Windowed(Class::Hull, timing),
            _ => Treatment::Windowed(Class::Strided, timing),
        },
    )
}

/// Whether it only touches what earlier parts of the iteration have filled, or reads a few variables. If a store of its
/// own loop does the filling, its window would have to grow at each step.
fn is_owned(body: &Body, node: NodeId) -> bool {
    /// Instructions of one inner loop are usually found within so many of each other.
    const NEAR: usize = 48;
    let own = &body.graph.nodes[node];
    let feeds = |other: NodeId| {
        let theirs = &body.graph.nodes[other].profile;
        let is_alongside = theirs.count.abs_diff(own.profile.count) <= own.profile.count / 64;
        is_alongside && theirs.finds_unwritten && body.stores_elsewhere(other) && theirs.meets(&own.profile)
    };
    let mut near = node.saturating_sub(NEAR)..body.graph.nodes.len().min(node + NEAR);
    let is_variable =
        |len: u32| own.profile.hulls.iter().all(|hull| hull.end - hull.start == len.into()) && !own.profile.is_rising;
    let is_read_again = own.profile.precision == Precision::Exact
        && own
            .decoded
            .operand
            .is_some_and(|operand| !operand.writes && (is_variable(operand.len) || own.profile.on_stack));
    !own.profile.cannot_own
        && (is_read_again || own.profile.finds_written && !own.profile.finds_unwritten && !near.any(feeds))
}
