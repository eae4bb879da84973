//! What a launch on several cores costs the code after it, which finds its data in other cores' caches.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A helper's caches hold no more than this, and the rest is in memory for all cores alike. A judgement.
const MAX_BYTES_PER_HELPER: u64 = 8 << 20;

/// For all kernels of a process.
pub struct Traffic {
    latest_end: AtomicU64,
    /// A running mean of the time from one launch's end to the next one's start.
    gap_nanos: AtomicU64,
}

impl Traffic {
    pub const fn new() -> Traffic {
        Traffic { latest_end: AtomicU64::new(0), gap_nanos: AtomicU64::new(0) }
    }

    /// The bytes that a launch leaves with its helpers. What they have only read costs less: the caller still has it,
    /// and must only take it from them if it writes there.
    pub fn bytes_left(written: u64, only_read: u64, threads: usize) -> u64 {
        let helpers = threads.saturating_sub(1) as u64;
        (written.saturating_add(only_read / 2) / (helpers + 1)).min(MAX_BYTES_PER_HELPER) * helpers
    }

    /// The part of `scattered_nanos` that a launch is charged with. The program's own code cannot lose more than about
    /// half of its time in this way, and what the next launch loses is measured there.
    pub fn charge(&self, started: u64, ended: u64, scattered_nanos: u64) -> u64 {
        let before = self.latest_end.swap(ended, Relaxed);
        let gap = if before == 0 { 0 } else { started.saturating_sub(before) };
        let mean = (7 * self.gap_nanos.load(Relaxed) + gap) / 8;
        self.gap_nanos.store(mean, Relaxed);
        scattered_nanos.min(mean / 2)
    }
}

impl Default for Traffic {
    fn default() -> Traffic {
        Traffic::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_helpers_share_moves_and_no_more_than_their_caches_hold() {
        assert_eq!([1, 2, 4].map(|threads| Traffic::bytes_left(600, 400, threads)), [0, 400, 600]);
        assert_eq!(Traffic::bytes_left(1 << 40, 0, 3), 2 * MAX_BYTES_PER_HELPER);
    }

    #[test]
    fn launches_that_follow_each_other_closely_are_not_charged() {
        let charged = |gap: u64| {
            let traffic = Traffic::new();
            (1..100).map(|n| traffic.charge(n * (1000 + gap), n * (1000 + gap) + 1000, 300)).last().unwrap()
        };
        assert_eq!([0, 100_000].map(charged), [0, 300]);
    }
}
