//! What the worker keeps in the cache about a loop nest.

use outboard_contract::Plan;
use outboard_worker_api::ledger::Listing;
use serde::{Deserialize, Serialize};
use std::time::{Duration, SystemTime};

#[derive(Serialize, Deserialize)]
pub enum Finding {
    Kernel {
        plan: Box<Plan>,
        streams: bool,
        listing: Listing,
        /// A run that has the kernel from its start takes no samples of the loop.
        seen: crate::regions::Seen,
    },
    /// Only for reasons that took long to find. Most depend on how busy the machine was, so they expire.
    Declined(String, SystemTime),
    /// The kernel with this id has given the original's results.
    Trusted(u32),
    /// It was being worked on, perhaps as the program ended.
    Hot,
    /// How long a run spent on attempts that gave no kernel.
    Fruitless(Duration),
}

#[derive(Serialize, Deserialize)]
pub struct Entry {
    /// A hash of the whole module.
    pub contents: u128,
    pub header: u64,
    /// The first instruction of the loop that the nest is called in or lies in.
    pub parent: Option<u64>,
    pub finding: Finding,
}
