//! The times around a visit: what the visit itself costs, and how long the original has run since the one before.

use crate::cycles::{self, nanos_between};
use outboard_agent_process::detour::Detour;
use outboard_agent_process::thread::state::ThreadState;
use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};

/// For saving and restoring every register, which no clock can be read around. Half of it falls to each direction.
const SAVING_NANOS: u64 = 150;
/// For a visit that the trampoline skips: two jumps and a count in memory, less what the loop's own work hides.
const SKIPPED_VISIT_NANOS: u64 = 1;

/// From a handler's end to that of its visit, lately.
static WAY_OUT_NANOS: AtomicU64 = AtomicU64::new(0);

/// What so many skipped visits have cost, roughly.
pub fn skipping_nanos(visits: u64) -> u64 {
    visits.saturating_mul(SKIPPED_VISIT_NANOS)
}

/// A site's latest timed stretch of the original, in counts of cycles. Zeros are one that has not begun.
#[repr(C)]
pub struct Stamps {
    /// The trampoline writes it when a thread that is being timed leaves the loop's copy.
    pub copy_ended: AtomicU64,
    /// That count, once a short entry may have timed a call of its own since. Or zero.
    kept_copy_end: AtomicU64,
    since: AtomicU64,
    /// After so long, the thread has left the loop.
    most_nanos: AtomicU64,
    pub detour: AtomicPtr<Detour>,
}

impl Stamps {
    /// Those of the loop that the thread runs against the clock, until its next visit there.
    #[inline]
    pub fn of_trial(state: &ThreadState) -> Option<&'static Stamps> {
        // SAFETY: only `VisitClock::stop` stores anything but null there, and stamps are never unmapped.
        unsafe { state.trial.load(Relaxed).cast::<Stamps>().as_ref() }
    }

    /// Gives the latest end.
    pub fn keep_copy_end(&self) -> u64 {
        let ended = self.copy_ended.load(Relaxed);
        let _ = self.kept_copy_end.compare_exchange(0, ended.max(1), Relaxed, Relaxed);
        ended
    }

    fn is_under_way(&self, now: u64) -> bool {
        // SAFETY: detours are never freed.
        let is_armed = unsafe { self.detour.load(Relaxed).as_ref() }.is_some_and(|own| own.is_armed.load(Relaxed));
        is_armed && nanos_between(self.since.load(Relaxed), now) < self.most_nanos.load(Relaxed)
    }
}

#[derive(Clone, Copy)]
pub struct VisitClock {
    stamps: &'static Stamps,
    /// Counts of cycles: at the start of the visit, and of its latest round.
    arrived: u64,
    entered: u64,
    /// Those of another site, whose trial the visit interrupts.
    interrupted: Option<&'static Stamps>,
    ends_trial: bool,
}

impl VisitClock {
    pub(crate) fn start(stamps: &'static Stamps, state: &ThreadState) -> VisitClock {
        let now = cycles::count();
        let interrupted =
            Stamps::of_trial(state).filter(|other| !std::ptr::eq(*other, stamps) && other.is_under_way(now));
        let ends_trial = Stamps::of_trial(state).is_some_and(|timed| std::ptr::eq(timed, stamps));
        VisitClock { stamps, arrived: now, entered: now, interrupted, ends_trial }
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
            other.since.fetch_add(left.saturating_sub(self.arrived), Relaxed);
        }
        let trial = self.interrupted.or(times.then_some(self.stamps));
        state.trial.store(trial.map_or(std::ptr::null(), std::ptr::from_ref).cast_mut().cast(), Relaxed);
    }

    pub(crate) fn begin_timing(self, most_nanos: u64) {
        self.stamps.most_nanos.store(most_nanos, Relaxed);
        self.stamps.kept_copy_end.store(0, Relaxed);
        self.stamps.since.store(cycles::count(), Relaxed);
    }

    /// Whether the thread is running a loop around this one against the clock.
    pub fn interrupts_trial(&self) -> bool {
        self.interrupted.is_some()
    }

    /// What the visit will have cost if its handler returns now.
    pub fn nanos_so_far(&self) -> u64 {
        nanos_between(self.entered, cycles::count()) + WAY_OUT_NANOS.load(Relaxed) + SAVING_NANOS
    }

    /// From the end of the thread's latest visit here to the start of this one, if that was timed.
    pub fn nanos_in_loop(&self) -> Option<u64> {
        let nanos = nanos_between(self.stamps.since.load(Relaxed), self.arrived).saturating_sub(SAVING_NANOS);
        self.ends_trial.then_some(nanos)
    }

    /// The same up to the end of the loop's copy. `None` if the thread did not get there.
    pub fn nanos_in_copy(&self) -> Option<u64> {
        self.stamps.keep_copy_end();
        nanos_between(self.stamps.since.load(Relaxed), self.stamps.kept_copy_end.load(Relaxed))
            .checked_sub(SAVING_NANOS / 2)
    }
}
