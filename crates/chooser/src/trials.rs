//! Keeps track of the iterations that the original runs against the clock.
//!
//! A trial begins at one visit to the site. It ends at the next visit of the same call, or where the loop does.

use crate::SizeClass;
use std::sync::Mutex;

/// A judgement of the work that shows the original's speed with its data in the caches: about half a millisecond.
const TRIAL_WORK: u64 = 1 << 20;
/// With less, a trial is seldom interrupted, and not worth two system calls. A judgement.
const LEAST_WATCHED_WORK: u64 = 1 << 15;
/// Less than this is the error of two clocks that are read in turn, or an interrupt that the original would meet too.
const LEAST_LOST_NANOS: u64 = 100_000;
/// A trial that has not come back by then has left the loop. A judgement.
const ABANDONED_NANOS: u64 = 800_000_000;

/// A clock is read only when it is needed, since that of a thread costs a system call.
pub trait Clock {
    fn wall_nanos(&self) -> u64;
    /// For how long the calling thread has had a core.
    fn thread_nanos(&self) -> u64;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trial {
    /// That of the call.
    pub class: SizeClass,
    /// Tells the call, and its thread, from others.
    pub stack_pointer: u64,
    /// The call's iterations that are left at the start.
    pub remaining: u64,
    pub iterations: u64,
    pub work: u64,
    /// Whether it goes on to the loop's end, and not to a visit.
    pub is_whole: bool,
}

impl Trial {
    /// How many of the `remaining` iterations, which have `whole` work, make a trial.
    pub fn length(remaining: u64, whole: u64) -> u64 {
        let fitting = u128::from(remaining) * u128::from(TRIAL_WORK) / u128::from(whole.max(1));
        fitting.clamp(1, remaining.max(1).into()) as u64
    }
}

/// A trial that has come back. Its iterations and work are those that were done.
#[derive(Debug, PartialEq, Eq)]
pub struct Ended {
    pub trial: Trial,
    pub nanos: u64,
}

struct Running {
    trial: Trial,
    wall_nanos: u64,
    thread_nanos: Option<u64>,
}

impl Running {
    /// The stacks of two threads are further apart than this.
    fn is_near(&self, stack_pointer: u64) -> bool {
        self.trial.stack_pointer.abs_diff(stack_pointer) < 1 << 16
    }

    fn ends_at(&self, stack_pointer: u64) -> bool {
        if self.trial.is_whole { self.is_near(stack_pointer) } else { self.trial.stack_pointer == stack_pointer }
    }
}

/// For one site.
#[derive(Default)]
pub struct Trials(Mutex<Option<Running>>);

impl Trials {
    /// False if another thread has come first.
    pub fn begin(&self, trial: Trial, clock: &impl Clock) -> bool {
        let Ok(mut running) = self.0.try_lock() else { return false };
        let wall_nanos = clock.wall_nanos();
        let is_anothers = |other: &Running| !other.is_near(trial.stack_pointer);
        if running.as_ref().is_some_and(|other| is_anothers(other) && wall_nanos < other.wall_nanos + ABANDONED_NANOS) {
            return false;
        }
        let thread_nanos = (trial.work >= LEAST_WATCHED_WORK).then(|| clock.thread_nanos());
        *running = Some(Running { trial, wall_nanos, thread_nanos });
        true
    }

    /// Ends the trial that was begun with this stack pointer, if any, at a visit to a call with `remaining` iterations.
    /// Without those, it is taken to be complete. `elapsed` gives its time by the wall clock, unless it did not end as
    /// it should.
    pub fn end(
        &self,
        stack_pointer: u64,
        remaining: Option<u64>,
        elapsed: impl FnOnce(&Trial) -> Option<u64>,
        clock: &impl Clock,
    ) -> Option<Ended> {
        let Running { trial, wall_nanos, thread_nanos } =
            self.0.try_lock().ok()?.take_if(|running| running.ends_at(stack_pointer))?;
        let nanos = elapsed(&trial)?;
        let lost = thread_nanos.map_or(0, |before| {
            (clock.wall_nanos() - wall_nanos).saturating_sub(clock.thread_nanos().saturating_sub(before))
        });
        // A loss that is longer than the trial has come after the loop's end.
        let nanos = if (LEAST_LOST_NANOS..nanos).contains(&lost) { nanos - lost } else { nanos };
        let done = |remaining| trial.remaining.saturating_sub(remaining);
        let iterations = remaining.filter(|_| !trial.is_whole).map_or(trial.iterations, done);
        // Any other number shows that this is another call.
        (1..=trial.iterations).contains(&iterations).then(|| {
            let work = (u128::from(trial.work) * u128::from(iterations) / u128::from(trial.iterations)) as u64;
            Ended { trial: Trial { iterations, work, ..trial }, nanos }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The wall clock, and the thread's.
    struct At(u64, u64);

    impl Clock for At {
        fn wall_nanos(&self) -> u64 {
            self.0
        }

        fn thread_nanos(&self) -> u64 {
            self.1
        }
    }

    fn trial(stack_pointer: u64) -> Trial {
        Trial { class: SizeClass::of(0), stack_pointer, remaining: 100, iterations: 10, work: 1 << 20, is_whole: false }
    }

    fn ended(trial: Trial, remaining: u64, nanos: u64, clocks: At) -> Option<(u64, u64)> {
        let trials = Trials::default();
        assert!(trials.begin(trial, &At(0, 0)));
        trials.end(8, Some(remaining), |_| Some(nanos), &clocks).map(|ended| (ended.trial.work, ended.nanos))
    }

    #[test]
    fn a_trial_that_is_cut_short_counts_for_what_it_did() {
        let after = |remaining| ended(trial(8), remaining, 500, At(500, 500));
        assert_eq!([90, 95, 100, 89].map(after), [Some((1 << 20, 500)), Some((1 << 19, 500)), None, None]);
    }

    #[test]
    fn time_without_a_core_does_not_count() {
        assert_eq!(ended(trial(8), 90, 5_000_000, At(5_000_000, 1_000_000)), Some((1 << 20, 1_000_000)));
        let whole = Trial { is_whole: true, ..trial(8) };
        assert_eq!(ended(whole, 700, 1_000_000, At(9_000_000, 5_000_000)), Some((1 << 20, 1_000_000)));
    }

    #[test]
    fn other_threads_neither_end_a_trial_nor_begin_a_second() {
        let (trials, other) = (Trials::default(), 1 << 30);
        assert!(trials.begin(trial(8), &At(0, 0)));
        assert_eq!(trials.end(other, Some(90), |_| Some(5), &At(5, 5)), None);
        assert!(!trials.begin(trial(other), &At(ABANDONED_NANOS - 1, 0)));
        assert!(trials.begin(trial(other), &At(ABANDONED_NANOS, 0)));
    }
}
