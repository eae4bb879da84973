//! Times the original on iterations that translated code has been timed on, or on some like them.

use outboard_agent_patch::skipping_nanos;
use outboard_agent_speculation::{Launched, Mark, Thread, WARMING_NANOS};
use outboard_os::{now, thread_time};

/// Judgements: the length of a trial amid a call, and what the ends of its two visits take.
const TRIAL_NANOS: u64 = 400_000;
const VISITS_NANOS: u64 = 1500;
/// With fewer, a launch's last iterations say too little of the next.
const MANY_ITERATIONS: u64 = 48;
/// A trial that has taken so many times too long has left its loop.
const OVERDUE_FACTOR: u64 = 4;
/// After so many trials have not ended where they should, none is likely to.
const MAX_FAILURES: u32 = 6;

pub enum Timed {
    Against {
        original_nanos: u64,
        translated_nanos: u64,
    },
    /// One iteration, with nothing to compare it with.
    Alone {
        nanos: u64,
    },
}

/// So many iterations, and what translated code has taken for them. That is zero if there is none.
#[derive(Clone, Copy)]
struct Task {
    /// Those that the original runs first, untimed.
    warming: u64,
    iterations: u64,
    translated_nanos: u64,
}

#[derive(Default)]
pub struct Trials {
    /// For the next visit.
    planned: Option<Task>,
    /// With the thread's time and the wall clock's at its start.
    running: Option<(Task, Mark, [u64; 2])>,
    /// So many in a row have run into the end of their call.
    failures: u32,
    warm_by: u64,
}

impl Trials {
    /// After a whole call, the original gets the next one, since its iterations may be unlike each other.
    pub fn plan_after(&mut self, launched: &Launched) {
        let tally = &launched.tally;
        let (iterations, nanos, wanted) = match tally.held_back {
            Some(held) => (held.iterations, held.nanos, held.nanos),
            _ if launched.has_ended_call() => {
                (tally.iterations, tally.busy_nanos, tally.busy_nanos >> self.failures.min(8))
            }
            _ if tally.tail.0 < MANY_ITERATIONS => (0, 0, 0),
            _ => (tally.tail.0, tally.tail.1, TRIAL_NANOS >> self.failures.min(8)),
        };
        let within = |wanted: u64| iterations.saturating_mul(wanted).checked_div(nanos).filter(|_| iterations > 0);
        let warming = match tally.held_back {
            Some(held) => held.left_out,
            // Its last iteration is never a launch's.
            _ if launched.has_ended_call() => {
                if nanos < 4 * WARMING_NANOS {
                    iterations + 1
                } else {
                    0
                }
            }
            _ => within(WARMING_NANOS >> self.failures.min(16)).unwrap_or(0),
        };
        let task = |count: u64| Task {
            warming,
            iterations: count,
            translated_nanos: nanos.saturating_mul(count) / iterations,
        };
        self.planned = within(wanted).map(|count| task(count.max(1)));
    }

    /// Gives how many iterations the original is to run, if a trial was planned.
    pub fn begin(&mut self, mark: impl FnOnce() -> Mark) -> Option<u64> {
        let task = self.planned.take()?;
        if task.warming > 0 {
            self.planned = Some(Task { warming: 0, ..task });
            self.warm_by = now() + OVERDUE_FACTOR * (WARMING_NANOS + task.translated_nanos);
            return Some(task.warming);
        }
        self.running = Some((task, mark(), [thread_time(), now()]));
        Some(task.iterations)
    }

    pub fn begin_alone(&mut self, mark: Mark, iterations: u64) {
        self.planned = Some(Task { warming: 0, iterations, translated_nanos: 0 });
        self.begin(|| mark);
    }

    fn is_warming(&self) -> bool {
        self.planned.is_some() && now() < self.warm_by
    }

    pub fn awaits_visit(&self) -> bool {
        self.running.is_some() || self.is_warming()
    }

    pub fn is_counting(&self) -> bool {
        self.is_warming()
            || self
                .running
                .as_ref()
                .is_some_and(|(task, _, [_, started])| now() < started + OVERDUE_FACTOR * task.translated_nanos)
    }

    /// At the next visit, which began at `arrived`.
    pub fn end(&mut self, thread: &Thread, arrived: u64) -> Option<Timed> {
        let (Task { iterations, translated_nanos, .. }, mark, started) = self.running.take()?;
        let nanos = (arrived - started[1])
            .min(thread_time() - started[0])
            .saturating_sub(VISITS_NANOS + skipping_nanos(iterations));
        let is_whole = mark.is_behind(thread, iterations);
        self.failures = if is_whole { self.failures.saturating_sub(1) } else { self.failures + 1 };
        match translated_nanos {
            0 => Some(Timed::Alone { nanos: nanos / iterations }),
            _ if is_whole => Some(Timed::Against { original_nanos: nanos, translated_nanos }),
            _ => (self.failures > MAX_FAILURES)
                .then(|| Timed::Against { original_nanos: stray_nanos(nanos, translated_nanos), translated_nanos }),
        }
    }
}

/// What to make of a trial that has ended elsewhere. If it has timed other code too, checks are taken to halve the speed.
fn stray_nanos(nanos: u64, translated_nanos: u64) -> u64 {
    if nanos > OVERDUE_FACTOR * translated_nanos + VISITS_NANOS { translated_nanos / 2 } else { nanos }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trial_that_has_strayed_far_does_not_speak_for_the_checks() {
        assert_eq!([900, 2500, 119_000].map(|nanos| stray_nanos(nanos, 1560)), [900, 2500, 780]);
    }
}
