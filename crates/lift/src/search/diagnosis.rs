//! Finds the cause behind a failure, for the user.
//!
//! The prover only sees that a value is not affine. It stops in the middle of a loop's body, before it knows how the
//! variable at fault is updated, so a linked list, a sparse row and a convergence test all look alike to it. A slice of
//! the machine code tells them apart. Where the slice shows nothing definite, the prover's weaker reason stands.

use crate::stop::Culprit;
use outboard_control_flow::{Flow, Graph, Modules, NodeId, Operands, Slice};
use outboard_reason::LiftReason;
use std::collections::BTreeSet;

/// Each slice may walk the whole loop, within the proof's time. A judgement: further exits are mostly error checks.
const MAX_EXITS: usize = 16;

/// A reason, and the offset of the instruction that it is about.
pub struct Diagnosis {
    pub reason: LiftReason,
    pub instruction: u64,
}

/// The nest's header is the first node of `graph`.
pub fn diagnose(
    modules: &Modules,
    graph: &Graph,
    nest: &BTreeSet<NodeId>,
    culprit: Culprit,
    reason: LiftReason,
) -> Diagnosis {
    use LiftReason::*;
    let id = match culprit {
        Culprit::Instruction(id) | Culprit::Branch(id) | Culprit::Loop(id) => id,
        Culprit::Effect(instruction) => return Diagnosis { reason, instruction },
    };
    let slice = |within: &BTreeSet<NodeId>, start, operands| Slice::of(modules, graph, within, start, operands);
    let (chase, reason) = match (culprit, reason) {
        (Culprit::Instruction(_), reason @ (AddressDependsOnData | AddressNotStrided | AddressNotLinear)) => {
            let address = slice(nest, id, Operands::Address);
            (address.pointer_chase, if address.reads_array { AddressDependsOnData } else { reason })
        }
        (Culprit::Branch(_), reason @ (ExitDependsOnData | ExitNotStrided | ExitNotLinear)) => {
            let in_loop = slice(&graph.innermost_loop(nest, 0, id), id, Operands::All);
            let in_nest = slice(nest, id, Operands::All);
            (in_nest.pointer_chase, exit_reason(&in_loop, &in_nest).unwrap_or(reason))
        }
        (Culprit::Loop(_), reason @ (LoopEndNotFound | StridesNotFound | StridesNotProved | ExitDependsOnData)) => {
            let body = graph.innermost_loop(nest, 0, id);
            let is_exit = |id: &&NodeId| {
                let node = &graph.nodes[**id];
                node.flow == Flow::Branch && node.next.iter().any(|next| !body.contains(next))
            };
            let mut exits = body.iter().filter(is_exit).take(MAX_EXITS);
            (exits.find_map(|exit| slice(&body, *exit, Operands::All).pointer_chase), reason)
        }
        (_, reason) => (None, reason),
    };
    let offset = |id: NodeId| graph.nodes[id].instruction.ip();
    match chase {
        Some(load) => Diagnosis { reason: PointerChasing, instruction: offset(load) },
        None => Diagnosis { reason, instruction: offset(id) },
    }
}

/// From the slices of an exit's test within its own loop, and within the whole nest.
fn exit_reason(in_loop: &Slice, in_nest: &Slice) -> Option<LiftReason> {
    if in_loop.reads_array {
        Some(LiftReason::ExitDependsOnData)
    } else if in_loop.has_recurrence {
        Some(LiftReason::ExitDependsOnResult)
    } else if in_nest.reads_array {
        Some(if in_loop.has_counter { LiftReason::LoopBoundsFromArray } else { LiftReason::ExitDependsOnData })
    } else {
        None
    }
}
