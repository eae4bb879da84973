//! The times around a visit: what the visit itself costs, and how long the original has run since the one before.

use crate::cycles::{self, nanos_between};
use crate::trampoline::Trampoline;
use outboard_agent_process::thread::state::ThreadState;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// For saving and restoring every register, which no clock can be read around. Half of it falls to each direction.
const SAVING_NANOS: u64 = 150;
/// For a visit that the trampoline skips: two jumps and a count in memory, less what the loop's own work hides.
const SKIPPED_VISIT_PICOSECONDS: u64 = 1000;

/// From a handler's end to that of its visit, lately.
static WAY_OUT_NANOS: AtomicU64 = AtomicU64::new(0);

/// What so many skipped visits have cost, roughly.
pub fn skipping_nanos(visits: u64) -> u64 {
    visits.saturating_mul(SKIPPED_VISIT_PICOSECONDS) / 1000
}

#[derive(Clone, Copy)]
pub struct VisitClock {
    trampoline: &'static Trampoline,
    /// Counts of cycles: at the start of the visit, and of its latest round.
    arrived: u64,
    entered: u64,
    /// Whose trial the visit interrupts.
    interrupted: Option<&'static Trampoline>,
}

impl VisitClock {
    pub(crate) fn start(trampoline: &'static Trampoline, state: &ThreadState) -> VisitClock {
        let entered = cycles::count();
        let is_under_way = |timed: &&Trampoline| {
            let is_in_time =
                nanos_between(timed.timed_since.load(Relaxed), entered) < timed.most_timed_nanos.load(Relaxed);
            !std::ptr::eq(*timed, trampoline) && timed.detour.is_armed.load(Relaxed) && is_in_time
        };
        VisitClock {
            trampoline,
            arrived: entered,
            entered,
            interrupted: Trampoline::timed_by(state).filter(is_under_way),
        }
    }

    /// For a further round of the same visit, whose costs so far have been counted.
    pub(crate) fn restart(&mut self) {
        self.entered = cycles::count();
    }

    /// `handled` is the count of cycles when the handler last returned. With `times`, the original's stretch up to the
    /// next visit is timed.
    pub(crate) fn stop(self, state: &ThreadState, handled: u64, times: bool) {
        let left = cycles::count();
        let (before, nanos) = (WAY_OUT_NANOS.load(Relaxed), nanos_between(handled, left));
        // A signal may have come in between.
        WAY_OUT_NANOS.store((3 * before + nanos.min(2 * before + SAVING_NANOS)) / 4, Relaxed);
        if let Some(other) = self.interrupted {
            other.timed_since.fetch_add(left.saturating_sub(self.arrived), Relaxed);
        }
        Trampoline::set_timed_by(state, self.interrupted.or(times.then_some(self.trampoline)));
    }

    pub(crate) fn begin_timing(self, most_nanos: u64) {
        self.trampoline.most_timed_nanos.store(most_nanos, Relaxed);
        self.trampoline.kept_copy_end.store(0, Relaxed);
        self.trampoline.timed_since.store(cycles::count(), Relaxed);
    }

    /// Whether the thread is running a loop around this one against the clock.
    pub fn interrupts_trial(&self) -> bool {
        self.interrupted.is_some()
    }

    /// What the visit will have cost if its handler returns now.
    pub fn nanos_so_far(&self) -> u64 {
        nanos_between(self.entered, cycles::count()) + WAY_OUT_NANOS.load(Relaxed) + SAVING_NANOS
    }

    /// From the end of the site's latest timed visit to the start of this one.
    pub fn nanos_in_loop(&self) -> u64 {
        nanos_between(self.trampoline.timed_since.load(Relaxed), self.arrived).saturating_sub(SAVING_NANOS)
    }

    /// The same up to the end of the loop's copy. `None` if the thread did not get there.
    pub fn nanos_in_copy(&self) -> Option<u64> {
        self.trampoline.keep_copy_end();
        let nanos =
            nanos_between(self.trampoline.timed_since.load(Relaxed), self.trampoline.kept_copy_end.load(Relaxed));
        nanos.checked_sub(SAVING_NANOS / 2)
    }
}
