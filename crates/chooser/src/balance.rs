//! Decides whether a site's jump pays, from all that its visits have gained and cost.
//!
//! A site that has lost *rests*: its jump is taken out, and later put back for another try. The numbers here are
//! judgements.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

/// Old gains cover no more than this of later losses.
const MAX_SAVINGS_NANOS: i64 = 20_000_000;
/// What a site may lose with a new kernel, and after a rest.
const FIRST_STAKE_NANOS: i64 = 400_000;
const LATER_STAKE_NANOS: i64 = 60_000;
/// A rest takes this many times the loss, but no less than a while, and is up to eight times as long if the one before
/// did not help. So a site that never pays costs a thousandth of the time, and one that comes to is soon found to.
const REST_FACTOR: u64 = 120;
const SHORTEST_REST_NANOS: u64 = 60_000_000;
const MAX_DOUBLINGS: u64 = 3;

pub struct Balance {
    nanos: AtomicI64,
    /// Zero while it does not rest.
    rests_until: AtomicU64,
    rests_in_a_row: AtomicU64,
}

impl Default for Balance {
    fn default() -> Balance {
        Balance { nanos: FIRST_STAKE_NANOS.into(), rests_until: 0.into(), rests_in_a_row: 0.into() }
    }
}

impl Balance {
    /// A loss is negative. Says whether the site rests from now on.
    pub fn add(&self, nanos: i64, now: impl FnOnce() -> u64) -> bool {
        let balance = self.nanos.load(Relaxed).saturating_add(nanos).min(MAX_SAVINGS_NANOS);
        self.nanos.store(if balance < 0 { LATER_STAKE_NANOS } else { balance }, Relaxed);
        if balance > FIRST_STAKE_NANOS {
            self.rests_in_a_row.store(0, Relaxed);
        } else if balance < 0 && !self.is_resting() {
            let rest = (REST_FACTOR.saturating_mul(balance.unsigned_abs())).max(SHORTEST_REST_NANOS);
            let doublings = self.rests_in_a_row.fetch_add(1, Relaxed).min(MAX_DOUBLINGS);
            self.rests_until.store(now().saturating_add(rest.saturating_mul(1 << doublings)), Relaxed);
        }
        self.is_resting()
    }

    pub fn is_resting(&self) -> bool {
        self.rests_until.load(Relaxed) != 0
    }

    /// Ends a rest that has been long enough, and says whether it did.
    pub fn wakes_at(&self, now: impl FnOnce() -> u64) -> bool {
        let wakes = self.is_resting() && now() >= self.rests_until.load(Relaxed);
        if wakes {
            self.rests_until.store(0, Relaxed);
        }
        wakes
    }

    /// For a new kernel.
    pub fn start_over(&self) {
        self.nanos.fetch_max(FIRST_STAKE_NANOS, Relaxed);
        self.rests_until.store(0, Relaxed);
        self.rests_in_a_row.store(0, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of ten seconds that is lost, in thousandths, to a site that loses so much in each millisecond.
    fn lost_to(loss_nanos: i64) -> i64 {
        let (balance, mut lost) = (Balance::default(), 0);
        for now in (1..10_000).map(|millis| millis * 1_000_000) {
            if balance.wakes_at(|| now) || !balance.is_resting() {
                balance.add(-loss_nanos, || now);
                lost += loss_nanos;
            }
        }
        lost / 10_000_000
    }

    #[test]
    fn a_site_that_never_pays_costs_next_to_nothing() {
        assert_eq!([2000, 100_000, 1_000_000].map(lost_to), [0, 0, 1]);
    }

    #[test]
    fn gains_cover_later_losses_but_not_for_ever() {
        let balance = Balance::default();
        balance.add(1 << 40, || 0);
        assert_eq!((1..).find(|_| balance.add(-1_000_000, || 0)), Some(21));
        assert!(!balance.wakes_at(|| 119_000_000) && balance.wakes_at(|| 120_000_000));
    }
}
