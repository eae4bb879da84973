//! Decides how far a launch goes, for a kernel that may meet a rare branch.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A launch with no more work than this is not worth halving: the original runs it.
const LEAST_WORK: u64 = 1 << 19;
const FIRST_WORK: u64 = 1 << 25;
const ORIGINAL_WORK_PER_NANOSECOND: u64 = 8;
/// A kernel is dropped once escapes have cost this much, and twice what good launches took besides.
const MAX_WASTED_NANOS: u64 = 10_000_000;

/// Launches shrink towards an escape, and grow again after it.
pub struct Reach {
    work: AtomicU64,
    wasted_nanos: AtomicU64,
}

pub enum AfterEscape {
    TryFewer,
    LeaveToOriginal,
    GiveUp,
}

impl Default for Reach {
    fn default() -> Reach {
        Reach { work: FIRST_WORK.into(), wasted_nanos: 0.into() }
    }
}

impl Reach {
    pub fn limit(&self, count: u64, work: u64) -> u64 {
        let fitting = u128::from(count) * u128::from(self.work.load(Relaxed)) / u128::from(work.max(1));
        fitting.clamp(1, count.into()) as u64
    }

    pub fn passed(&self, work: u64) {
        self.work.fetch_max(work.saturating_mul(2), Relaxed);
    }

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
