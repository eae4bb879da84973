//! Keeps a kernel from an engine whose results would only be discarded again.
//!
//! An engine *doubts* a floating-point flag if it cannot tell whether the original would raise it. Its results are then
//! discarded, unless the thread has that flag set already.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// After so many, the engine gets only the calls whose doubts would not matter. A judgement: each doubles a launch's
/// cost.
const MAX_DISCARDS: u32 = 3;

/// One kernel's record on one engine.
#[derive(Default)]
pub struct Discards {
    count: AtomicU32,
    doubts: AtomicU32,
    /// The kernel's time on the cores by which they have redone the latest launch that was discarded.
    redone_at_nanos: AtomicU64,
}

impl Discards {
    pub fn note(&self, doubts: u32, redone_at_nanos: u64) {
        self.count.fetch_add(1, Relaxed);
        self.doubts.fetch_or(doubts, Relaxed);
        self.redone_at_nanos.store(redone_at_nanos, Relaxed);
    }

    /// For a thread that has `raised` these flags, and a kernel that has had so much time on the cores.
    pub fn allows(&self, raised: u32, nanos_on_cores: u64) -> bool {
        let is_settled = self.doubts.load(Relaxed) & !raised == 0;
        let is_redone = nanos_on_cores > self.redone_at_nanos.load(Relaxed);
        is_settled || is_redone && self.count.load(Relaxed) < MAX_DISCARDS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_engine_gets_a_few_more_tries_and_then_only_calls_that_settle_its_doubts() {
        let discards = Discards::default();
        assert!(discards.allows(0, 0));
        discards.note(0b10, 500);
        assert_eq!([500, 501].map(|nanos| discards.allows(0, nanos)), [false, true]);
        (1..MAX_DISCARDS).for_each(|_| discards.note(0b01, 500));
        assert_eq!([0, 0b10, 0b11].map(|raised| discards.allows(raised, u64::MAX)), [false, false, true]);
    }
}
