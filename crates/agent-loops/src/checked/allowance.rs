//! What a process may spend on watching and translating loops that then gain nothing.

use outboard_agent_process::purse::PURSE;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

/// It may spend this much, one part in so many of its time, and one in so many of what checked loops have gained. With
/// what kernels may lose, a run is to stay within 2% and 15 ms of its time alone.
const FIRST_NANOS: i64 = 7_000_000;
const TIME_ONE_IN: u64 = 100;
const GAIN_ONE_IN: i64 = 3;
/// So much is given back in all.
const MOST_REFUNDED_NANOS: u64 = 12_000_000;
/// Loops that tests force may lose this much.
const FORCED_NANOS: i64 = 150_000_000;

static BALANCE: AtomicI64 = AtomicI64::new(0);

pub fn spend(nanos: u64) {
    BALANCE.fetch_sub(nanos as i64, Relaxed);
}

/// For a try that was ended before it could pay.
pub fn refund(nanos: u64) {
    static REFUNDED: AtomicU64 = AtomicU64::new(0);
    let left = MOST_REFUNDED_NANOS.saturating_sub(REFUNDED.fetch_add(nanos, Relaxed));
    BALANCE.fetch_add(nanos.min(left) as i64, Relaxed);
}

/// A loss is negative.
pub fn earn(nanos: i64) {
    BALANCE.fetch_add(if nanos > 0 { nanos / GAIN_ONE_IN } else { nanos }, Relaxed);
}

pub fn nanos() -> u64 {
    (FIRST_NANOS + (PURSE.run_nanos() / TIME_ONE_IN) as i64 + BALANCE.load(Relaxed)).max(0) as u64
}

pub fn is_overdrawn() -> bool {
    BALANCE.load(Relaxed) < -FORCED_NANOS
}
