//! What a process may spend on trying loops that then gain nothing.

use outboard_agent_process::purse::PURSE;
use outboard_agent_process::session;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

/// It may spend this much, one part in so many of its time, and one in so many of what checked loops have gained. With
/// what kernels may lose, a run is to stay within 2% and 15 ms of its time alone.
const FIRST_NANOS: i64 = 6_000_000;
const TIME_ONE_IN: u64 = 100;
const GAIN_ONE_IN: i64 = 3;
/// The worker slows a program that shares a physical core with it. So past the first of these, one part in so many of the
/// worker's time counts as spent, up to the last.
const FREE_WORKER_NANOS: u64 = 40_000_000;
const WORKER_ONE_IN: u64 = 16;
const MOST_FOR_WORKER_NANOS: u64 = 5_000_000;
/// Few loops run well on their first plan. So one that has a plan may borrow the first of these, plus half of what its launches
/// have gained or minus half of what they have lost, plus the second for each that only a new path has ended, up to the third.
const FIRST_CREDIT_NANOS: i64 = 4_000_000;
const PROMISE_NANOS: i64 = 4_000_000;
const MOST_CREDIT_NANOS: i64 = 20_000_000;
/// Loops that tests force may lose this much.
const FORCED_NANOS: i64 = 150_000_000;

static BALANCE: AtomicI64 = AtomicI64::new(0);
pub static HAS_ANY_GAINED: AtomicBool = AtomicBool::new(false);

/// One part in so many of a lookout's time counts as spent. Launches that gain may miss its helper.
pub fn lookout_one_in() -> u64 {
    if HAS_ANY_GAINED.load(Relaxed) || PURSE.has_gained() { 4 } else { WORKER_ONE_IN }
}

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
    let worker_nanos = session::settings().map_or(0, |settings| settings.worker_nanos.load(Relaxed));
    granted(PURSE.run_nanos(), worker_nanos) + BALANCE.load(Relaxed)
}

fn granted(run_nanos: u64, worker_nanos: u64) -> i64 {
    let for_worker = (worker_nanos.saturating_sub(FREE_WORKER_NANOS) / WORKER_ONE_IN).min(MOST_FOR_WORKER_NANOS);
    FIRST_NANOS + (run_nanos / TIME_ONE_IN) as i64 - for_worker as i64
}

pub fn credit(gain_nanos: i64, promising_launches: u32) -> i64 {
    (FIRST_CREDIT_NANOS + gain_nanos / 2 + PROMISE_NANOS * i64::from(promising_launches)).clamp(0, MOST_CREDIT_NANOS)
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

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    #[test]
    fn a_busy_worker_takes_a_bounded_part_of_the_grant() {
        let after = |[run, worker]: [u64; 2]| granted(run * MILLISECOND, worker * MILLISECOND);
        assert_eq!([[0, 0], [100, 40], [200, 72]].map(after), [6_000_000, 7_000_000, 6_000_000]);
        assert_eq!([[200, 200], [2000, 9000]].map(after), [3_000_000, 21_000_000]);
    }

    #[test]
    fn credit_follows_what_the_launches_have_gained() {
        let after = |gain_nanos| credit(gain_nanos, 0);
        assert_eq!([-9_000_000, 0, 2_000_000, 90_000_000].map(after), [0, 4_000_000, 5_000_000, 20_000_000]);
        assert_eq!([1, 1000].map(|launches| credit(-2_000_000, launches)), [7_000_000, 20_000_000]);
    }
}
