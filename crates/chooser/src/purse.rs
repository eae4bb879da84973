//! Bounds what a process loses by trying kernels, however many it has.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

/// A process may lose this much, and one part in so many of its time. Both are judgements: the last try overshoots, and
/// with that and the ticks, a run is to stay within 2% of its time alone.
const FIRST_NANOS: i64 = 3_000_000;
const TIME_ONE_IN: u64 = 400;

/// What all the kernels of a process have gained, and how long it has run.
#[derive(Default)]
pub struct Purse {
    gained_nanos: AtomicI64,
    run_nanos: AtomicU64,
}

impl Purse {
    pub const fn new() -> Purse {
        Purse { gained_nanos: AtomicI64::new(0), run_nanos: AtomicU64::new(0) }
    }

    /// A loss is negative.
    pub fn add(&self, nanos: i64) {
        self.gained_nanos.fetch_add(nanos, Relaxed);
    }

    pub fn pass_time(&self, nanos: u64) {
        self.run_nanos.fetch_add(nanos, Relaxed);
    }

    pub fn run_nanos(&self) -> u64 {
        self.run_nanos.load(Relaxed)
    }

    pub fn has_gained(&self) -> bool {
        self.gained_nanos.load(Relaxed) > FIRST_NANOS
    }

    /// Whether something may be begun that will perhaps not pay.
    pub fn allows_risk(&self) -> bool {
        FIRST_NANOS + (self.run_nanos.load(Relaxed) / TIME_ONE_IN) as i64 + self.gained_nanos.load(Relaxed) >= 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_is_made_up_by_time_or_by_a_gain() {
        let after = |time, gain: i64| {
            let purse = Purse::new();
            purse.add(gain - 5_000_000);
            purse.pass_time(time);
            purse.allows_risk()
        };
        assert_eq!([after(799_000_000, 0), after(800_000_000, 0), after(0, 2_000_000)], [false, true, true]);
    }
}
