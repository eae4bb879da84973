//! Keeps a kernel from an engine that would only void its launches again.

use super::Demand;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

/// After so many void launches, the engine gets only those whose doubts would not matter.
const MAX_VOIDS: u32 = 3;

/// One kernel's record on one engine. Threads may update it at once, which only blurs it.
#[derive(Default)]
pub struct Voids {
    count: AtomicU32,
    /// Once a thread has raised all these flags, they void nothing.
    doubts: AtomicU32,
    /// The kernel's time on the cores by which they are past the launch that was void.
    passed_at_nanos: AtomicU64,
}

impl Voids {
    pub fn note(&self, doubts: u32, passed_at_nanos: u64) {
        self.count.fetch_add(1, Relaxed);
        self.doubts.fetch_or(doubts, Relaxed);
        self.passed_at_nanos.store(passed_at_nanos, Relaxed);
    }

    pub fn allows(&self, demand: &Demand) -> bool {
        let is_settled = self.doubts.load(Relaxed) & !demand.raised() == 0;
        let is_passed = demand.local.total_nanos() > self.passed_at_nanos.load(Relaxed);
        is_settled || is_passed && self.count.load(Relaxed) < MAX_VOIDS
    }
}
