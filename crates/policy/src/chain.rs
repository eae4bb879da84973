//! The loops around a place that is sampled, with those of all its callers.

use crate::loops::LoopId;
use std::collections::BTreeMap;

#[derive(Default)]
pub(crate) struct Chain {
    /// Outermost first.
    pub loops: Vec<LoopId>,
    /// Those that proofs are tried on first.
    pub provable: Vec<LoopId>,
    pub heat: u64,
    pub ticks: u64,
    /// Whether a sample has shown all of its callers, and how often a deeper one has been asked for.
    pub is_whole: bool,
    pub deepenings: u64,
}

/// By the innermost loop, or else by the function.
pub(crate) type Chains = BTreeMap<u64, Chain>;
