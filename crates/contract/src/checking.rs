//! What the worker and the agent tell each other about a loop that is to run with checks.

use crate::Site;
use outboard_reason::Reason;
use serde::{Deserialize, Serialize};
use std::ops::Range;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckOrder {
    pub module_base: u64,
    pub site: Site,
    /// The offsets of the loop's instructions, in order.
    pub code: Vec<Range<u64>>,
    pub has_calls: bool,
    pub counters: usize,
    /// Whether it has gained in an earlier run, so that watching it may take long.
    pub has_gained: bool,
    /// Whether each translation must wait for the worker to see that it holds nothing excluded.
    pub needs_approval: bool,
    pub wants_log: bool,
    /// Whether the original is only to be timed.
    pub is_survey: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum CheckNews {
    /// A thread has come to the site. With a reason, it has had to leave the loop to the original for now.
    Visited(Option<Reason>),
    /// The translation stands for the code at these addresses.
    Translated(Vec<Range<u64>>),
    /// It gains. `has_headroom` says that a loop around it might gain much more.
    Gains { has_headroom: bool },
    /// That is all that a survey does.
    Surveyed { iteration_nanos: u64 },
    /// A line for a developer's dump.
    Log(String),
    /// It has been put aside, since the process cannot afford to try any loop until it has run for this much longer.
    Unaffordable { wait_nanos: u64 },
    /// It is left to the original. The addresses are those of the instructions that the reason is about.
    Refused { reason: Reason, instructions: [Option<u64>; 2] },
}
