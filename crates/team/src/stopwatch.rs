//! Measures how long a thread was ready to run, and had no core.

use outboard_os::{now, thread_time};

pub struct Stopwatch {
    wall_nanos: u64,
    thread_nanos: u64,
    /// Its user adds the time in which the thread did not want a core.
    pub slept_nanos: u64,
}

impl Stopwatch {
    pub fn start() -> Stopwatch {
        Stopwatch { wall_nanos: now(), thread_nanos: thread_time(), slept_nanos: 0 }
    }

    pub fn started(&self) -> u64 {
        self.wall_nanos
    }

    /// For how long the thread was ready since the last lap, and for how much of that it had no core.
    pub fn lap(&mut self) -> (u64, u64) {
        let before = std::mem::replace(self, Stopwatch::start());
        let ready = (self.wall_nanos - before.wall_nanos).saturating_sub(before.slept_nanos);
        (ready, ready.saturating_sub(self.thread_nanos - before.thread_nanos))
    }
}
