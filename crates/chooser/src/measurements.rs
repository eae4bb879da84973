//! What a kernel and its original have been measured to take, and whether the kernel is worth keeping.

use crate::{Clock, Throughput, Trial, Trials};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A loop's kernel is judged only after it has run for this long. A judgement: its first launches fault pages in.
const PROBATION_NANOS: u64 = 40_000_000;
/// A guard that takes longer is faulting pages in, which the original would have to do as well. A judgement.
const MAX_GUARD_NANOS: u64 = 50_000;
/// A kernel that does more operations than this in a nanosecond is faster than the original can be. A judgement of
/// what one core does.
const PLAINLY_FAST_WORK_PER_NANOSECOND: u64 = 10;
/// A chain is judged after so many launches. The library has then been timed twice, at the first and at the last.
const PROBATION_LAUNCHES: u64 = 16;

/// Whether one time is longer than another by more than an eighth, which is a judgement of the noise in both.
pub fn is_clearly_slower(nanos: u64, other_nanos: u64) -> bool {
    nanos > other_nanos.saturating_add(other_nanos / 8)
}

/// For one kernel of a loop.
#[derive(Default)]
pub struct LoopMeasurements {
    pub original: Trials,
    pub on_cores: Throughput,
    /// The same with all that surrounds a launch, which can outweigh a short one.
    with_overhead: Throughput,
}

impl LoopMeasurements {
    /// A visit has spent `guard_nanos` before a launch of so much work, and `rest_nanos` from the launch's start on.
    pub fn note_visit(&self, guard_nanos: u64, rest_nanos: u64, work: u64) {
        self.with_overhead.add(guard_nanos.min(MAX_GUARD_NANOS) + rest_nanos, work);
    }

    fn is_past_probation(&self) -> bool {
        self.with_overhead.total_nanos() > PROBATION_NANOS
    }

    /// Whether to time the original now, in a nest that has `total_work` so far.
    pub fn is_trial_due(&self, total_work: u64, trial: impl FnOnce() -> Trial, clock: &impl Clock) -> bool {
        // A kernel that is plainly fast is not worth slowing for the sake of an estimate.
        let is_suspect =
            self.is_past_probation() && self.with_overhead.time_for(PLAINLY_FAST_WORK_PER_NANOSECOND) > Some(0);
        self.original.is_due(total_work, is_suspect, trial, clock)
    }

    pub fn is_kernel_slower(&self) -> bool {
        let kernel = || self.with_overhead.time_for(Trials::RATE_WORK);
        let is_slower = |original| kernel().is_some_and(|kernel| is_clearly_slower(kernel, original));
        self.is_past_probation() && self.original.rate().is_some_and(is_slower)
    }
}

/// For the kernel of a chain of library calls. It is judged once, by its best time and the library's.
pub struct ChainMeasurements {
    pub on_cores: Throughput,
    launches: AtomicU64,
    best_kernel_nanos: AtomicU64,
    best_library_nanos: AtomicU64,
}

impl Default for ChainMeasurements {
    fn default() -> ChainMeasurements {
        ChainMeasurements {
            on_cores: Throughput::default(),
            launches: 0.into(),
            best_kernel_nanos: u64::MAX.into(),
            best_library_nanos: u64::MAX.into(),
        }
    }
}

impl ChainMeasurements {
    /// Gives the launch's number, from 1.
    pub fn begin_launch(&self) -> u64 {
        self.launches.fetch_add(1, Relaxed) + 1
    }

    pub fn launches(&self) -> u64 {
        self.launches.load(Relaxed)
    }

    pub fn note_kernel(&self, nanos: u64) {
        self.best_kernel_nanos.fetch_min(nanos, Relaxed);
    }

    pub fn note_library(&self, nanos: u64) {
        self.best_library_nanos.fetch_min(nanos, Relaxed);
    }

    /// True only at the launch that ends the probation.
    pub fn is_kernel_slower_at(&self, launch: u64) -> bool {
        launch == PROBATION_LAUNCHES + 1
            && is_clearly_slower(self.best_kernel_nanos.load(Relaxed), self.best_library_nanos.load(Relaxed))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trials::tests::{At, time, trial};

    /// After `launches` that each took so long for the work of one trial.
    fn after(launches: u64, guard_nanos: u64, kernel_nanos: u64) -> LoopMeasurements {
        let measurements = LoopMeasurements::default();
        (0..launches).for_each(|_| measurements.note_visit(guard_nanos, kernel_nanos, trial().work));
        measurements
    }

    fn is_dropped(measurements: LoopMeasurements, original_nanos: u64) -> bool {
        assert!(!measurements.is_kernel_slower(), "nothing is known of the original yet");
        time(&measurements.original, original_nanos);
        measurements.is_kernel_slower()
    }

    #[test]
    fn a_kernel_is_dropped_once_it_has_had_its_chance_and_clearly_lost() {
        assert!(is_dropped(after(100, 0, 1_000_000), 800_000));
        assert!(!is_dropped(after(100, 0, 1_000_000), 900_000));
        assert!(!is_dropped(after(10, 0, 1_000_000), 1));
    }

    #[test]
    fn a_guard_counts_against_its_kernel_but_its_page_faults_do_not() {
        assert!(is_dropped(after(1000, 40_000, 10_000), 20_000));
        assert!(!is_dropped(after(1000, 5_000_000, 10_000), 100_000));
    }

    #[test]
    fn only_a_kernel_that_may_be_slow_gets_a_costly_trial() {
        let is_due = |kernel_nanos| after(10_000, 0, kernel_nanos).is_trial_due(0, trial, &At(0));
        assert_eq!([20_000, 200_000].map(is_due), [false, true]);
    }

    #[test]
    fn a_chain_is_judged_once_by_best_times() {
        let measurements = ChainMeasurements::default();
        measurements.note_kernel(1000);
        assert!(!measurements.is_kernel_slower_at(PROBATION_LAUNCHES + 1), "the library has not been timed");
        [5000, 800].into_iter().for_each(|nanos| measurements.note_library(nanos));
        let judged: Vec<u64> = (1..100).filter(|launch| measurements.is_kernel_slower_at(*launch)).collect();
        assert_eq!(judged, [PROBATION_LAUNCHES + 1]);
        measurements.note_kernel(900);
        assert!(!measurements.is_kernel_slower_at(PROBATION_LAUNCHES + 1));
    }
}
