//! One loop of a process: what the worker knows of it that the policy does not.

use super::callers::{ProgramsCall, names_above};
use crate::library::Library;
use crate::maps::Located;
use outboard_control_flow::Nest;
use outboard_planner::Placement;
use outboard_policy::{Shape, SiteKind};
use outboard_reason::Reason;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// A loop that is longer is an interpreter or a main loop, and neither it nor those around it can be lifted.
pub const MAX_NEST_INSTRUCTIONS: usize = 6000;
/// Threads that run a loop one after another change places at most this often.
const MOST_SERIAL_SWITCHES: u32 = 2;

const TUNED_BLAS: &str =
    "this is a reference BLAS; a tuned one such as OpenBLAS is the simpler fix, if the last bits may change";
const PARALLEL: &str = "the program already runs it on several threads";
const VECTORISED: &str = "it is already vectorised";

pub struct Region {
    pub library: Arc<Library>,
    pub base: u64,
    pub nest: Arc<Nest>,
    pub placement: Placement,
    /// Where the agent counts its launches, once it has had a kernel.
    pub counters: Option<usize>,
    pub has_parallel_kernel: bool,
    /// The same for running it with checks.
    pub check_counters: Option<usize>,
    /// Why its latest kernel cannot leave the program.
    pub kept_here: Option<Reason>,
    /// Whether this run has put a kernel for it in the cache.
    pub is_newly_cached: bool,
    pub observations: Observations,
}

/// What its samples have shown of a loop, for the report.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Observations {
    pub callers: Vec<String>,
    /// Other programs share the cache.
    #[serde(skip)]
    pub programs_call: Option<ProgramsCall>,
    in_blas: bool,
    is_vectorised: bool,
    is_parallel: bool,
    /// These two stay out of the cache, since a later run's thread would pass for a second one.
    #[serde(skip)]
    latest_thread: i32,
    #[serde(skip)]
    thread_switches: u32,
}

impl Observations {
    fn note_thread(&mut self, thread: i32) {
        if std::mem::replace(&mut self.latest_thread, thread) != thread {
            self.thread_switches = self.thread_switches.saturating_add(1);
        }
        self.is_parallel |= self.thread_switches > MOST_SERIAL_SWITCHES;
    }
}

impl Region {
    pub fn name(&self) -> String {
        self.library.name_of(self.nest.header)
    }

    pub fn shape(&self) -> Shape {
        let kind = |site: &outboard_contract::Site| match site.only_within {
            Some(_) => SiteKind::SeveralInstructions,
            None => SiteKind::OneInstruction,
        };
        Shape {
            sites: self.nest.sites.iter().map(kind).collect(),
            is_compound: self.nest.compound,
            is_placed: self.placement != Placement::Auto,
        }
    }

    /// The address of one of its sites.
    pub fn site_address(&self, site: usize) -> Option<u64> {
        self.nest.sites.get(site).map(|site| self.base + site.offset)
    }

    /// The loop is in the function at `depth` of a sample's frames.
    pub fn observe(&mut self, frames: &[Located], depth: usize, thread: i32) {
        let (seen, innermost) = (&mut self.observations, &frames[0]);
        if seen.callers.is_empty() {
            seen.callers = names_above(frames, depth);
        }
        seen.programs_call = seen.programs_call.take().or_else(|| ProgramsCall::above(frames, depth));
        let nests =
            (!innermost.library.is_system()).then(|| innermost.library.nests_around(innermost.offset).ok()).flatten();
        seen.is_vectorised |= nests.is_some_and(|nests| nests.last().is_some_and(|nest| nest.is_wide));
        seen.in_blas |= innermost.library.is_reference_blas();
        seen.note_thread(thread);
    }

    /// What might help more than Outboard does, or explains a small gain.
    pub fn hint(&self) -> Option<String> {
        let seen = &self.observations;
        let hints = [
            (seen.in_blas || self.library.is_reference_blas()).then_some(TUNED_BLAS),
            seen.is_parallel.then_some(PARALLEL),
            seen.is_vectorised.then_some(VECTORISED),
        ];
        let hints: Vec<&str> = hints.into_iter().flatten().collect();
        (!hints.is_empty()).then(|| hints.join("; "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use outboard_contract::{decode, encode};

    /// Each run has samples from these threads, and starts from what the run before left in the cache.
    fn is_parallel_after(runs: &[&[i32]]) -> bool {
        let mut seen = Observations::default();
        for threads in runs {
            threads.iter().for_each(|thread| seen.note_thread(*thread));
            seen = decode(&encode(&seen)).unwrap();
        }
        seen.is_parallel
    }

    #[test]
    fn only_threads_that_alternate_within_a_run_make_a_loop_parallel() {
        assert!(is_parallel_after(&[&[10, 11, 10], &[]]));
        assert!(!is_parallel_after(&[&[10, 10], &[20, 20], &[30, 30], &[40, 40]]));
        assert!(!is_parallel_after(&[&[10, 10, 11, 11], &[20, 20, 21, 21]]));
    }
}
