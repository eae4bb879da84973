//! What a process may spend on trying loops that then gain nothing.

use outboard_agent_process::purse::PURSE;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// It may spend this much, one part in so many of its time, and one in so many of what checked loops have gained. With
/// what kernels may lose, a run is to stay within 2% and 15 ms of its time alone.
const FIRST_NANOS: i64 = 6_000_000;
const TIME_ONE_IN: u64 = 100;
const GAIN_ONE_IN: i64 = 3;
/// Loops that tests force may lose this much.
const FORCED_NANOS: i64 = 150_000_000;

static BALANCE: AtomicI64 = AtomicI64::new(0);

pub fn spend(nanos: u64) {
    BALANCE.fetch_sub(nanos as i64, Relaxed);
}

/// What all of one loop's launches have gained has changed. A loss is negative.
pub fn earn(before: i64, after: i64) {
    let share = |nanos: i64| if nanos > 0 { nanos / GAIN_ONE_IN } else { nanos };
    BALANCE.fetch_add(share(after) - share(before), Relaxed);
}

/// A debt is negative.
pub fn balance() -> i64 {
    FIRST_NANOS + (PURSE.run_nanos() / TIME_ONE_IN) as i64 + BALANCE.load(Relaxed)
}

pub fn nanos() -> u64 {
    balance().max(0) as u64
}

/// For how long the process must run until the balance is this.
pub fn wait_nanos(wanted: i64) -> u64 {
    (wanted - balance()).max(0) as u64 * TIME_ONE_IN
}

pub fn is_overdrawn() -> bool {
    BALANCE.load(Relaxed) < -FORCED_NANOS
}
