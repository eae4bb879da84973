//! Times a few iterations of the original, to judge a kernel by and to estimate what it saves.

use outboard_os::{now, thread_time};
use outboard_shared_memory::session::Counters;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The original is timed over at least this much work, and only where that is a small part of the whole.
const WORK: u64 = 200_000;
const SHARE: u64 = 400;
const MAX_TRIALS: u64 = 3;
/// A trial that has not come back by then has left the loop.
const ABANDONED_NANOS: u64 = 800_000_000;

/// Iterations that the original is running against the clock.
pub struct Trial {
    pub stack: u64,
    pub remaining: u64,
    pub count: u64,
    pub work: u64,
}

#[derive(Default)]
struct State {
    /// With the wall time and the thread's time at its start.
    running: Option<(Trial, u64, u64)>,
    ended: u64,
    /// The nanoseconds and the work of the quickest. The others may have met page faults or cold caches.
    quickest: (u64, u64),
}

#[derive(Default)]
pub struct Trials {
    state: Mutex<State>,
    rate: AtomicU64,
}

/// How many of the `remaining` iterations, which have `whole` work, make a trial.
pub fn length(remaining: u64, whole: u64) -> u64 {
    let fitting = u128::from(remaining) * u128::from(WORK) / u128::from(whole.max(1));
    fitting.clamp(1, u128::from(remaining / 2).max(1)) as u64
}

impl Trials {
    /// The original's nanoseconds per 2^20 operations, or zero.
    pub fn rate(&self) -> u64 {
        self.rate.load(Relaxed)
    }

    /// Gives the trial's iterations if it is worth making, in a nest that has `total` work so far. The first always is
    /// for a kernel that is suspected of being slow.
    pub fn begin(&self, total: u64, is_suspect: bool, trial: impl FnOnce() -> Trial) -> Option<u64> {
        let mut state = self.state.try_lock().ok().filter(|state| state.ended < MAX_TRIALS)?;
        let trial = trial();
        let is_due = is_suspect && state.ended == 0 || trial.work.saturating_mul(SHARE << (2 * state.ended)) <= total;
        let is_free = state.running.as_ref().is_none_or(|(_, started, _)| now() > started + ABANDONED_NANOS);
        (is_due && is_free).then(|| state.running.insert((trial, now(), thread_time())).0.count)
    }

    /// Ends the trial that was begun at this depth of the stack, if any.
    pub fn end(&self, stack: u64, remaining: u64, counters: &Counters) {
        let Ok(mut state) = self.state.try_lock() else { return };
        let Some((trial, _, used)) = state.running.take_if(|(trial, ..)| trial.stack == stack) else { return };
        let (done, nanos) = (trial.remaining.saturating_sub(remaining), thread_time().saturating_sub(used));
        if !(1..=trial.count).contains(&done) {
            return;
        }
        let work = (u128::from(trial.work) * u128::from(done) / u128::from(trial.count)) as u64;
        let rate = ((u128::from(nanos) << 20) / u128::from(work.max(1))).clamp(1, u64::MAX.into()) as u64;
        state.ended += 1;
        if state.ended == 1 || rate < self.rate() {
            let (old_nanos, old_work) = std::mem::replace(&mut state.quickest, (nanos, work));
            self.rate.store(rate, Relaxed);
            counters.original_nanos.fetch_add(nanos.wrapping_sub(old_nanos), Relaxed);
            counters.original_work.fetch_add(work.wrapping_sub(old_work), Relaxed);
        }
    }
}
