//! Tells the time that a thread has spent on a visit from the time that it has waited for a core meanwhile.
//!
//! On a busy machine the waits are not rare: Linux ends a thread's turn at the system calls that visits make.

use crate::Clock;

/// No other thread gets a turn as short as this. A judgement.
const SHORTEST_TURN_NANOS: u64 = 50_000;

#[derive(Clone, Copy)]
pub struct Stint {
    thread_nanos: u64,
}

impl Stint {
    pub fn begin(clock: &impl Clock) -> Stint {
        Stint { thread_nanos: clock.thread_nanos() }
    }

    /// The part of the `wall_nanos` since the beginning in which the thread has run.
    pub fn with_core(self, wall_nanos: u64, clock: &impl Clock) -> u64 {
        if wall_nanos < SHORTEST_TURN_NANOS {
            return wall_nanos;
        }
        wall_nanos.min(clock.thread_nanos().saturating_sub(self.thread_nanos))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct HasRun(u64);

    impl Clock for HasRun {
        fn wall_nanos(&self) -> u64 {
            unreachable!()
        }

        fn thread_nanos(&self) -> u64 {
            self.0
        }
    }

    #[test]
    fn a_wait_for_a_core_is_no_cost_but_long_work_is() {
        let cost = |wall, ran: u64| Stint::begin(&HasRun(7)).with_core(wall, &HasRun(7 + ran));
        assert_eq!([cost(4_010_000, 10_000), cost(4_010_000, 4_000_000), cost(900, 0)], [10_000, 4_000_000, 900]);
    }
}
