//! How much has been done in how much time.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Older measurements count for half after this long. A judgement: it is 25 launches of the usual length.
const MEMORY_NANOS: u64 = 2_000_000_000;

#[derive(Default)]
pub struct Throughput {
    nanos: AtomicU64,
    amount: AtomicU64,
    total_nanos: AtomicU64,
}

fn proportion(value: u64, times: u64, over: u64) -> Option<u64> {
    (u128::from(value) * u128::from(times)).checked_div(over.into()).map(|result| result.min(u64::MAX.into()) as u64)
}

impl Throughput {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_predicts_in_proportion_once_it_has_a_measurement() {
        let throughput = Throughput::default();
        assert_eq!((throughput.time_for(10), throughput.amount_in(10)), (None, None));
        throughput.add(300, 100);
        assert_eq!((throughput.time_for(10), throughput.amount_in(30)), (Some(30), Some(10)));
        assert_eq!(throughput.time_for(u64::MAX), Some(u64::MAX));
    }

    #[test]
    fn old_measurements_fade_but_count_in_the_total() {
        let throughput = Throughput::default();
        throughput.add(10 * MEMORY_NANOS, 1000);
        (0..20).for_each(|_| throughput.add(MEMORY_NANOS, 1000));
        assert!(throughput.time_for(1000).unwrap() < MEMORY_NANOS + MEMORY_NANOS / 100);
        assert_eq!(throughput.total_nanos(), 30 * MEMORY_NANOS);
    }
}
