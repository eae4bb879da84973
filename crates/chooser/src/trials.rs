//! Times a few iterations of the original, to judge a kernel by and to estimate what it saves.
//!
//! A trial begins at one visit to the site, and ends at the next visit of the same call.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A judgement of the least work that outweighs the two visits around it.
const TRIAL_WORK: u64 = 200_000;
/// The first trial is at most one part in this many of the nest's work, and each later one a quarter of that. So
/// beside a kernel that is ten times as fast, trials add about 3%.
const SHARE: u64 = 400;
/// The quickest counts, since the others may have met page faults or cold caches. A judgement.
const MAX_TRIALS: u64 = 3;
/// A trial that has not come back by then has left the loop. A judgement.
const ABANDONED_NANOS: u64 = 800_000_000;

/// A clock is read only when it is needed, since that of a thread costs a system call.
pub trait Clock {
    fn wall_nanos(&self) -> u64;
    /// For how long the calling thread has had a core.
    fn thread_nanos(&self) -> u64;
}

/// Iterations that the original runs against the clock.
pub struct Trial {
    /// Tells the call, and its thread, from others.
    pub stack_pointer: u64,
    /// The call's iterations that are left at the start.
    pub remaining: u64,
    pub iterations: u64,
    pub work: u64,
}

impl Trial {
    /// How many of the `remaining` iterations, which have `whole` work, make a trial.
    pub fn length(remaining: u64, whole: u64) -> u64 {
        let fitting = u128::from(remaining) * u128::from(TRIAL_WORK) / u128::from(whole.max(1));
        fitting.clamp(1, u128::from(remaining / 2).max(1)) as u64
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Timing {
    pub nanos: u64,
    pub work: u64,
}

/// A trial has taken the place of the quickest so far.
#[derive(Debug, PartialEq, Eq)]
pub struct QuickerTrial {
    pub before: Timing,
    pub after: Timing,
}

struct Running {
    trial: Trial,
    wall_nanos: u64,
    thread_nanos: u64,
}

#[derive(Default)]
struct State {
    running: Option<Running>,
    ended: u64,
    quickest: Timing,
}

impl State {
    fn is_free(&self, clock: &impl Clock) -> bool {
        self.running.as_ref().is_none_or(|running| clock.wall_nanos() > running.wall_nanos + ABANDONED_NANOS)
    }
}

#[derive(Default)]
pub struct Trials {
    state: Mutex<State>,
    /// Nanoseconds for [`Trials::RATE_WORK`], or zero.
    rate: AtomicU64,
}

impl Trials {
    pub(crate) const RATE_WORK: u64 = 1 << 20;

    /// The original's nanoseconds for [`Trials::RATE_WORK`] operations.
    pub(crate) fn rate(&self) -> Option<u64> {
        Some(self.rate.load(Relaxed)).filter(|rate| *rate > 0)
    }

    /// Whether a trial is worth making in a nest that has `total_work` so far. The first always is for a kernel that is
    /// suspected of being slow.
    pub(crate) fn is_due(
        &self,
        total_work: u64,
        is_suspect: bool,
        trial: impl FnOnce() -> Trial,
        clock: &impl Clock,
    ) -> bool {
        let Some(state) = self.state.try_lock().ok().filter(|state| state.ended < MAX_TRIALS) else { return false };
        let is_cheap = || trial().work.saturating_mul(SHARE << (2 * state.ended)) <= total_work;
        (is_suspect && state.ended == 0 || is_cheap()) && state.is_free(clock)
    }

    /// False if another thread has come first.
    pub fn begin(&self, trial: Trial, clock: &impl Clock) -> bool {
        let Ok(mut state) = self.state.try_lock() else { return false };
        if state.ended >= MAX_TRIALS || !state.is_free(clock) {
            return false;
        }
        state.running = Some(Running { trial, wall_nanos: clock.wall_nanos(), thread_nanos: clock.thread_nanos() });
        true
    }

    /// Ends the trial that was begun with this stack pointer, if any. The call has `remaining` iterations left.
    pub fn end(&self, stack_pointer: u64, remaining: u64, clock: &impl Clock) -> Option<QuickerTrial> {
        let mut state = self.state.try_lock().ok()?;
        let Running { trial, thread_nanos, .. } =
            state.running.take_if(|running| running.trial.stack_pointer == stack_pointer)?;
        let nanos = clock.thread_nanos().saturating_sub(thread_nanos);
        // Any other number shows that this is another call.
        let done =
            Some(trial.remaining.saturating_sub(remaining)).filter(|done| (1..=trial.iterations).contains(done))?;
        let work = (u128::from(trial.work) * u128::from(done) / u128::from(trial.iterations)) as u64;
        let rate = u128::from(nanos) * u128::from(Trials::RATE_WORK) / u128::from(work.max(1));
        let rate = rate.clamp(1, u64::MAX.into()) as u64;
        state.ended += 1;
        self.rate().is_none_or(|quickest| rate < quickest).then(|| {
            self.rate.store(rate, Relaxed);
            let after = Timing { nanos, work };
            QuickerTrial { before: std::mem::replace(&mut state.quickest, after), after }
        })
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// Both clocks stand at this time.
    pub struct At(pub u64);

    impl Clock for At {
        fn wall_nanos(&self) -> u64 {
            self.0
        }

        fn thread_nanos(&self) -> u64 {
            self.0
        }
    }

    pub fn trial() -> Trial {
        Trial { stack_pointer: 8, remaining: 100, iterations: 10, work: Trials::RATE_WORK }
    }

    pub fn time(trials: &Trials, nanos: u64) -> Option<QuickerTrial> {
        assert!(trials.begin(trial(), &At(0)));
        trials.end(8, 90, &At(nanos))
    }

    #[test]
    fn the_quickest_of_a_few_counts() {
        let trials = Trials::default();
        assert_eq!(time(&trials, 500).unwrap().before, Timing::default());
        assert_eq!(time(&trials, 900), None);
        assert_eq!(time(&trials, 400).unwrap().before.nanos, 500);
        assert_eq!(trials.rate(), Some(400));
        assert!(!trials.is_due(u64::MAX, true, trial, &At(0)) && !trials.begin(trial(), &At(0)));
    }

    #[test]
    fn each_trial_is_a_smaller_share_of_the_work() {
        let trials = Trials::default();
        let due = |share: u64| trials.is_due(share * trial().work, false, trial, &At(0));
        assert_eq!([SHARE - 1, SHARE].map(due), [false, true]);
        time(&trials, 1);
        assert_eq!([SHARE, 4 * SHARE].map(due), [false, true]);
    }

    #[test]
    fn other_calls_neither_end_a_trial_nor_begin_a_second() {
        let trials = Trials::default();
        assert!(trials.begin(trial(), &At(0)));
        assert_eq!(trials.end(16, 90, &At(5)), None);
        assert!(!trials.begin(trial(), &At(ABANDONED_NANOS)));
        assert!(trials.begin(trial(), &At(ABANDONED_NANOS + 1)));
        assert_eq!(trials.end(8, 100, &At(2 * ABANDONED_NANOS)), None);
        assert_eq!(trials.rate(), None);
    }
}
