//! Keeps down the cost of a site whose visits launch nothing. Such a visit is a *miss*.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Misses are spaced out to about this. One takes a microsecond or two, so together they cost about one percent.
const SPACING_NANOS: u64 = 150_000;
const MAX_SKIPPED: u64 = 1 << 20;
/// Tests that want every call launched keep the jump, and have their misses spaced out only slowly. A judgement.
const EAGER_MISSES_PER_SKIP: u64 = 32;

#[derive(Default)]
pub struct Misses {
    backoff: AtomicU64,
    latest_nanos: AtomicU64,
}

impl Misses {
    pub fn note_launch(&self) {
        self.backoff.store(0, Relaxed);
    }

    /// Gives how many visits to skip.
    pub fn note_miss(&self, now: u64) -> u64 {
        let backoff = self.backoff.load(Relaxed);
        let is_soon = now.saturating_sub(self.latest_nanos.swap(now, Relaxed)) < SPACING_NANOS;
        self.backoff.store(if is_soon { (2 * backoff + 1).min(MAX_SKIPPED) } else { backoff / 2 }, Relaxed);
        backoff
    }

    /// The same in a run that has no least work for a launch.
    pub fn note_eager_miss(&self) -> u64 {
        self.backoff.fetch_add(1, Relaxed) / EAGER_MISSES_PER_SKIP
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tight_loop_is_entered_about_once_in_the_spacing() {
        const ITERATION_NANOS: u64 = 10;
        let (misses, mut now, mut entries) = (Misses::default(), 0, 0);
        while now < 1000 * SPACING_NANOS {
            now += ITERATION_NANOS * (1 + misses.note_miss(now));
            entries += 1;
        }
        assert!((500..2000).contains(&entries), "{entries}");
        misses.note_launch();
        assert_eq!(misses.note_miss(now), 0);
    }
}
