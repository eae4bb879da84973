//! Decides how far a launch goes, for a kernel that may meet a rare branch.
//!
//! A launch that meets one *escapes*: its work is thrown away. The numbers here are judgements.

use crate::slices::Slice;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A launch with no more work than this is not worth halving: the original runs it.
const LEAST_WORK: u64 = 1 << 19;
/// Some milliseconds, which is all that a first escape can waste.
const FIRST_WORK: u64 = 1 << 25;
/// About the most that one core does, so the iterations that the original is left are never overcharged.
const ORIGINAL_WORK_PER_NANOSECOND: u64 = 8;
/// A kernel is dropped once escapes have cost this much, and twice what good launches took besides.
const MAX_WASTED_NANOS: u64 = 10_000_000;

/// Launches shrink towards an escape, and grow again after it.
pub struct EscapeLimit {
    work: AtomicU64,
    wasted_nanos: AtomicU64,
}

#[derive(Debug, PartialEq, Eq)]
pub enum AfterEscape {
    TryFewer,
    LeaveToOriginal,
    GiveUp,
}

impl Default for EscapeLimit {
    fn default() -> EscapeLimit {
        EscapeLimit { work: FIRST_WORK.into(), wasted_nanos: 0.into() }
    }
}

impl EscapeLimit {
    /// How many iterations of `whole` the next launch may take. `work_of` is asked about a number of them.
    pub fn limit(&self, whole: Slice, work_of: impl Fn(u64) -> u64) -> u64 {
        let allowed = self.work.load(Relaxed);
        if whole.work <= allowed {
            return whole.iterations;
        }
        // A share in proportion would leave the first rows of a triangle with too little work ever to raise the limit.
        let (mut fitting, mut too_many) = (1, whole.iterations);
        while fitting + 1 < too_many {
            let middle = fitting.midpoint(too_many);
            if work_of(middle) <= allowed {
                fitting = middle;
            } else {
                too_many = middle;
            }
        }
        fitting
    }

    pub fn passed(&self, work: u64) {
        self.work.fetch_max(work.saturating_mul(2), Relaxed);
    }

    /// A launch of `count` iterations has escaped after `nanos`. The kernel's good launches have taken `useful_nanos`.
    pub fn escaped(&self, count: u64, work: u64, nanos: u64, useful_nanos: u64) -> AfterEscape {
        self.work.store((work / 4).max(LEAST_WORK), Relaxed);
        let is_small = count == 1 || work <= 2 * LEAST_WORK;
        let lost = nanos + if is_small { work / ORIGINAL_WORK_PER_NANOSECOND } else { 0 };
        match self.wasted_nanos.fetch_add(lost, Relaxed) + lost {
            wasted if wasted > MAX_WASTED_NANOS + 2 * useful_nanos => AfterEscape::GiveUp,
            _ if is_small => AfterEscape::LeaveToOriginal,
            _ => AfterEscape::TryFewer,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn launches_close_in_on_an_escape_and_grow_after_it() {
        let limit = EscapeLimit::default();
        let next = || limit.limit(Slice { iterations: 1 << 40, work: 1 << 40 }, |count| count);
        assert_eq!(next(), FIRST_WORK);
        let answers = [(); 4].map(|()| limit.escaped(next(), next(), 1000, 0));
        assert_eq!(answers[..3], [AfterEscape::TryFewer, AfterEscape::TryFewer, AfterEscape::TryFewer]);
        assert_eq!((&answers[3], next()), (&AfterEscape::LeaveToOriginal, LEAST_WORK));
        limit.passed(next());
        assert_eq!(next(), 2 * LEAST_WORK);
    }

    #[test]
    fn launches_grow_through_a_triangle_that_starts_narrow() {
        let (limit, rows) = (EscapeLimit::default(), 500);
        let work_before = |row: u64| row * (row + 1) * FIRST_WORK / 1000;
        let (mut done, mut launches) = (0, 0);
        while done < rows {
            let work_of = |count| work_before(done + count) - work_before(done);
            let count = limit.limit(Slice { iterations: rows - done, work: work_of(rows - done) }, work_of);
            limit.passed(work_of(count));
            (done, launches) = (done + count, launches + 1);
        }
        // The whole has 250 times the first launch's work, and each launch has about twice that of the one before.
        assert_eq!(launches, 9);
    }

    #[test]
    fn waste_is_weighed_against_useful_time() {
        let after = |useful| EscapeLimit::default().escaped(100, FIRST_WORK, 3 * MAX_WASTED_NANOS, useful);
        assert_eq!([0, MAX_WASTED_NANOS].map(after), [AfterEscape::GiveUp, AfterEscape::TryFewer]);
    }
}
