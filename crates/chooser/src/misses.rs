//! Keeps down the cost of a site whose visits launch nothing. Such a visit is a *miss*.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Misses are spaced out to about this. One takes a microsecond or two, so together they cost about one percent.
const SPACING_NANOS: u64 = 150_000;
const MAX_SKIPPED: u64 = 1 << 20;
/// After this many misses in a row the site rests: its jump is taken out, and put back now and then for a few more. All
/// three are judgements. The jump is then in place for only a tick or two in each rest.
const MISSES_BEFORE_REST: u64 = 200;
const MISSES_PER_RETRY: u64 = 20;
const REST_NANOS: u64 = 60_000_000;
/// Tests that want every call launched keep the jump, and have their misses spaced out only slowly. A judgement.
const EAGER_MISSES_PER_SKIP: u64 = 32;

#[derive(Default)]
pub struct Misses {
    in_a_row: AtomicU64,
    backoff: AtomicU64,
    latest_nanos: AtomicU64,
}

impl Misses {
    pub fn note_launch(&self) {
        self.in_a_row.store(0, Relaxed);
        self.backoff.store(0, Relaxed);
    }

    /// Gives how many visits to skip.
    pub fn note_miss(&self, now: u64) -> u64 {
        let backoff = self.backoff.load(Relaxed);
        let is_soon = now.saturating_sub(self.latest_nanos.swap(now, Relaxed)) < SPACING_NANOS;
        self.in_a_row.fetch_add(1, Relaxed);
        self.backoff.store(if is_soon { (2 * backoff + 1).min(MAX_SKIPPED) } else { backoff / 2 }, Relaxed);
        backoff
    }

    /// The same in a run that has no least work for a launch.
    pub fn note_eager_miss(&self) -> u64 {
        self.backoff.fetch_add(1, Relaxed) / EAGER_MISSES_PER_SKIP
    }

    pub fn end_rest(&self) {
        self.in_a_row.store(0, Relaxed);
    }

    pub fn begin_rest(&self, now: u64) {
        self.in_a_row.store(MISSES_BEFORE_REST, Relaxed);
        self.latest_nanos.store(now, Relaxed);
    }

    /// Whether the site rests at this tick. If it has rested long enough, it gets a few more visits from the next on.
    pub fn rests_at(&self, now: impl FnOnce() -> u64) -> bool {
        let is_resting = self.in_a_row.load(Relaxed) >= MISSES_BEFORE_REST;
        if is_resting && now() > self.latest_nanos.load(Relaxed) + REST_NANOS {
            self.in_a_row.store(MISSES_BEFORE_REST - MISSES_PER_RETRY, Relaxed);
        }
        is_resting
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

    #[test]
    fn a_site_rests_and_is_then_tried_briefly() {
        let misses = Misses::default();
        let misses_until_rest = |now| {
            (1..).find(|_| {
                misses.note_miss(now);
                misses.rests_at(|| now)
            })
        };
        assert_eq!(misses_until_rest(0), Some(MISSES_BEFORE_REST));
        assert!(misses.rests_at(|| REST_NANOS) && misses.rests_at(|| REST_NANOS + 1));
        assert_eq!(misses_until_rest(REST_NANOS + 2), Some(MISSES_PER_RETRY));
    }
}
