//! What a process may spend on trying loops that then gain nothing.

use outboard_agent_process::purse::PURSE;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

/// It may spend this much, one part in so many of its time, and one in so many of what checked loops have gained. With
/// what kernels may lose, a run is to stay within 2% and 15 ms of its time alone.
const FIRST_NANOS: i64 = 6_000_000;
const TIME_ONE_IN: u64 = 100;
const GAIN_ONE_IN: i64 = 3;
/// This much of its time adds nothing, since the worker's start costs it most then.
const STARTING_NANOS: u64 = 250_000_000;
/// Few loops run well on their first plan. So one that has a plan may borrow the first of these, plus half of what its launches
/// have gained or minus half of what they have lost, up to the second.
const FIRST_CREDIT_NANOS: i64 = 4_000_000;
const MOST_CREDIT_NANOS: i64 = 12_000_000;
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
    granted(PURSE.run_nanos()) + BALANCE.load(Relaxed)
}

fn granted(run_nanos: u64) -> i64 {
    FIRST_NANOS + (run_nanos.saturating_sub(STARTING_NANOS) / TIME_ONE_IN) as i64
}

pub fn credit(gain_nanos: i64) -> i64 {
    (FIRST_CREDIT_NANOS + gain_nanos / 2).clamp(0, MOST_CREDIT_NANOS)
}

pub fn nanos() -> u64 {
    balance().max(0) as u64
}

/// For how long the process must run until the balance is this.
pub fn wait_nanos(wanted: i64) -> u64 {
    time_to_earn(wanted - balance(), PURSE.run_nanos())
}

fn time_to_earn(nanos: i64, run_nanos: u64) -> u64 {
    if nanos > 0 { STARTING_NANOS.saturating_sub(run_nanos) + nanos as u64 * TIME_ONE_IN } else { 0 }
}

pub fn is_overdrawn() -> bool {
    BALANCE.load(Relaxed) < -FORCED_NANOS
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    #[test]
    fn a_short_command_gets_only_the_first_grant() {
        assert_eq!([0, 250, 1250].map(|run| granted(run * MILLISECOND)), [6_000_000, 6_000_000, 16_000_000]);
    }

    #[test]
    fn a_wait_ends_just_when_the_sum_has_been_granted() {
        for run in [0, 100, 250, 4000].map(|run| run * MILLISECOND) {
            assert_eq!(granted(run + time_to_earn(2_500_000, run)) - granted(run), 2_500_000);
            assert_eq!(time_to_earn(-1, run), 0);
        }
    }

    #[test]
    fn credit_follows_what_the_launches_have_gained() {
        assert_eq!([-9_000_000, 0, 2_000_000, 90_000_000].map(credit), [0, 4_000_000, 5_000_000, 12_000_000]);
    }
}
