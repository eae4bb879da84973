//! Measured speeds. Integers only, since the agent must not raise floating-point flags.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Older measurements count for half after this long.
const MEMORY_NANOS: u64 = 2_000_000_000;

/// Threads may update it at once, which only blurs it.
#[derive(Default)]
pub struct Pace {
    nanos: AtomicU64,
    amount: AtomicU64,
    total_nanos: AtomicU64,
}

fn proportion(value: u64, times: u64, over: u64) -> Option<u64> {
    (u128::from(value) * u128::from(times)).checked_div(over.into()).map(|result| result.min(u64::MAX.into()) as u64)
}

impl Pace {
    pub fn add(&self, nanos: u64, amount: u64) {
        let fading = u32::from(self.nanos.load(Relaxed) > MEMORY_NANOS);
        for (total, more, fading) in
            [(&self.nanos, nanos, fading), (&self.amount, amount, fading), (&self.total_nanos, nanos, 0)]
        {
            total.store((total.load(Relaxed) >> fading).saturating_add(more), Relaxed);
        }
    }

    pub fn total_nanos(&self) -> u64 {
        self.total_nanos.load(Relaxed)
    }

    fn amount(&self) -> u64 {
        self.amount.load(Relaxed)
    }

    pub fn time_for(&self, amount: u64) -> Option<u64> {
        proportion(amount, self.nanos.load(Relaxed), self.amount())
    }

    pub fn amount_in(&self, nanos: u64) -> Option<u64> {
        proportion(nanos, self.amount(), self.nanos.load(Relaxed))
    }
}
