//! What the policy has the worker do.

use outboard_reason::Reason;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Ask the agent for a snapshot at the loop's present site. Without `waits_for_sample`, the snapshot could be of the
    /// call that the last one came from.
    Watch {
        waits_for_sample: bool,
    },
    /// Tell the agent that the loop will get no more kernels.
    Settle,
    /// Have the agent run the loop with checks, at its present site for that. It may be known to gain.
    Check {
        has_gained: bool,
    },
    /// Have it time a few of the loop's iterations, from the same site.
    Survey,
    StopChecking {
        site: usize,
    },
    /// Ask for a sample with more of the stack. It is about no loop.
    SampleDeeper,
    /// Spare the run's other processes the attempt.
    ShareRefusal(Reason),
    /// Tell later runs, through the cache.
    Remember(Slot, Note),
}

/// Where the cache keeps something about a loop. What is put in a slot replaces what was there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    Kernel(usize),
    /// How fast the original runs.
    Rates,
    Status,
    TimeWasted,
    /// Whether it gains with checks.
    Check,
    /// For the kernel with this id.
    Trust(u32),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// The loop was being worked on, perhaps as the program ended.
    Hot,
    /// The same for a major loop whose attempt has not failed, but was put off or cut short. It gets one more.
    Unfinished,
    /// Its kernel escaped too often, so the next is made with caution.
    Escaped {
        holds_for: Duration,
    },
    Declined {
        reason: Reason,
        holds_for: Duration,
    },
    /// An attempt that `took` so long gave no kernel. It is not repeated until the loop has run for `retry_after`.
    Unproved {
        reason: Reason,
        took: Duration,
        retry_after: Duration,
        /// False for a note from a run with another command line.
        is_of_this_command: bool,
    },
    /// It has gained with checks, from this one of its sites.
    Checked {
        site: usize,
    },
    /// It has not, and is not tried again until it has run for `retry_after`.
    Unchecked {
        reason: Reason,
        retry_after: Duration,
    },
    /// A kernel inside it has taken its place.
    Superseded,
    /// How long a run spent on attempts that gave no kernel.
    TimeWasted(Duration),
    /// The kernel with this id has given the original's results.
    Trusted(u32),
}
