//! Turns what has gone wrong into what a user can be told.

use crate::setback::Setback;
use crate::study::{Program, Study};
use outboard_translate::interface::Stop;
use outboard_translate::{Barrier, Dependence, Graph, Guess, MAX_NODES, NodeId, Plan};
use std::ops::Range;

/// Why a loop does not run in chunks, or not well. Instructions are given by their addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hindrance {
    /// With the instruction of the loop's own function that leads there.
    Barrier {
        barrier: Barrier,
        at: u64,
        within: u64,
    },
    Dependence {
        store: Option<u64>,
        load: Option<u64>,
    },
    /// The call ended after so many observed iterations.
    Ended {
        iterations: u64,
    },
    /// No iteration ended in the time that was allowed.
    LongIteration,
    /// That time went on finding code, which the next observation need not do again.
    UnseenCode,
    TooMuchMemory,
    TooMuchCode,
    SlowChecks,
    SharedMemory,
    Faults,
    NewPaths,
    LastingBlocks,
    FloatState,
    /// No helper has come for the observation, or it was called off.
    Interrupted,
    /// The system has refused something.
    Unavailable,
}

impl Hindrance {
    pub(crate) fn of_dependence(graph: &Graph, Dependence { store, load }: Dependence) -> Hindrance {
        Hindrance::Dependence {
            store: store.map(|node| graph.address(node)),
            load: load.map(|node| graph.address(node)),
        }
    }

    pub(crate) fn of_setback(setback: Setback, study: &Study, plan: Option<&Plan>) -> Hindrance {
        let Some(Program { graph, .. }) = &study.program else { return Hindrance::Unavailable };
        let touching = |bytes: Range<u64>, writes: bool| {
            let does = |node: &NodeId| {
                graph.nodes[*node]
                    .decoded
                    .operand
                    .map_or(graph.nodes[*node].decoded.is_bulk(), |own| if writes { own.writes } else { own.reads })
            };
            let distance = |node: &NodeId| {
                graph.nodes[*node]
                    .profile
                    .hulls
                    .iter()
                    .map(|hull| bytes.start.saturating_sub(hull.end).max(hull.start.saturating_sub(bytes.end)))
                    .min()
            };
            (0..graph.nodes.len()).filter(does).filter(|node| distance(node).is_some()).min_by_key(distance)
        };
        let between = |bytes: Range<u64>, load: Option<NodeId>| {
            Hindrance::of_dependence(
                graph,
                Dependence { store: touching(bytes.clone(), true), load: load.or(touching(bytes, false)) },
            )
        };
        match setback {
            Setback::Stopped(Stop::Barrier(barrier, node)) => {
                Hindrance::Barrier { barrier, at: graph.address(node), within: graph.address(graph.outermost(node)) }
            }
            Setback::Stopped(Stop::NewPath(_)) if graph.nodes.len() >= MAX_NODES => Hindrance::TooMuchCode,
            Setback::Stopped(Stop::NewPath(_)) => Hindrance::NewPaths,
            Setback::Stopped(Stop::LoopEnds) => Hindrance::Ended { iterations: 0 },
            Setback::Stopped(Stop::Misguessed(node)) | Setback::Misplaced(node) => {
                Hindrance::of_dependence(graph, Dependence { store: None, load: Some(node) })
            }
            Setback::Fault => Hindrance::Faults,
            Setback::Overran(_) | Setback::Unowned(_) | Setback::IdleKernel(_) | Setback::Unwritten => {
                Hindrance::SlowChecks
            }
            Setback::Full => Hindrance::TooMuchMemory,
            Setback::Abandoned => Hindrance::LongIteration,
            Setback::SharedMemory => Hindrance::SharedMemory,
            Setback::Overlap { load, written, .. } => between(written.hull(), Some(load)),
            Setback::OutOfOrder { bytes, load, .. } => between(bytes.hull(), load),
            Setback::Conflict(bytes) => between(bytes.hull(), None),
            Setback::Aliased(location) => between(location.bytes(&study.history.anchors), None),
            Setback::LastingBlock(_) | Setback::LeakedAddress => Hindrance::LastingBlocks,
            Setback::FloatState => Hindrance::FloatState,
            Setback::Mispredicted(_) | Setback::ScoutStopped => {
                let mut carried = plan.iter().flat_map(|plan| &plan.carried);
                let found = carried.find(|(own, _)| {
                    setback == Setback::Mispredicted(own.home)
                        || setback == Setback::ScoutStopped && own.guess == Guess::Scouted
                });
                Hindrance::of_dependence(
                    graph,
                    found.map_or(Dependence { store: None, load: None }, |(_, dependence)| *dependence),
                )
            }
        }
    }
}
