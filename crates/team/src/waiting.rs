//! Waits for another thread of the team.

use outboard_os::{futex_wait, now};
use std::sync::atomic::AtomicU32;
use std::time::Duration;

// All three are judgements: a few microseconds between looks at the clock, more than the uneven ends of most launches,
// and about the least that Linux sleeps.
const SPINS: u32 = 200;
const AWAKE_NANOS: u64 = 1_000_000;
const NAP: Duration = Duration::from_micros(50);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Manner {
    /// The other thread has a core of its own. To give way would only hand a whole time slice to a stranger.
    Spin,
    /// It may need this one's core.
    Yield,
}

/// Gives how long it slept.
pub fn wait_until(manner: Manner, done: impl Fn() -> bool) -> u64 {
    let look = || {
        let is_done = done();
        if !is_done {
            std::hint::spin_loop();
        }
        is_done
    };
    let spin = |times| (0..times).any(|_| look());
    if spin(SPINS) {
        return 0;
    }
    let (started, mut slept_nanos) = (now(), 0);
    while !spin(if manner == Manner::Spin { SPINS } else { 1 }) {
        let time = now();
        if time > started + AWAKE_NANOS {
            futex_wait(&AtomicU32::new(0), 0, NAP);
            slept_nanos += now() - time;
        } else if manner == Manner::Yield {
            std::thread::yield_now();
        }
    }
    slept_nanos
}
