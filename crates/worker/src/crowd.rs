//! Tells whether a process has no core to spare, because of its own threads or of other processes.

use outboard_worker_api::ledger::Scheduling;
use std::collections::HashMap;

/// A thread counts until the process has had so many samples for each core without one of its own. A judgement.
const SAMPLES_PER_CORE: u64 = 32;

pub struct Crowd {
    cores: u64,
    samples: u64,
    /// The number of each thread's latest sample.
    latest: HashMap<i32, u64>,
    waits_for_core: bool,
}

impl Crowd {
    pub fn new(cores: u64) -> Crowd {
        Crowd { cores, samples: 0, latest: HashMap::new(), waits_for_core: false }
    }

    pub fn sampled(&mut self, thread: i32) {
        self.samples += 1;
        self.latest.insert(thread, self.samples);
        self.latest.retain(|_, number| *number + SAMPLES_PER_CORE * self.cores > self.samples);
    }

    /// Beside one other process a thread waits as long as it runs, and beside the worker for far less.
    pub fn scheduled(&mut self, before: &Scheduling, after: &Scheduling) {
        let ran = after.ran_nanos.saturating_sub(before.ran_nanos);
        self.waits_for_core = after.waited_nanos.saturating_sub(before.waited_nanos) > ran / 2;
    }

    pub fn fills_cores(&self) -> bool {
        self.waits_for_core || self.latest.len() as u64 >= self.cores.max(2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_a_thread_for_each_core_that_has_run_lately() {
        let fills = |cores, threads: &[i32]| {
            let mut crowd = Crowd::new(cores);
            threads.iter().for_each(|thread| crowd.sampled(*thread));
            crowd.fills_cores()
        };
        assert_eq!([fills(2, &[1, 2]), fills(4, &[1, 2, 3]), fills(1, &[1, 1])], [true, false, false]);
        assert!(!fills(2, &[&[2][..], &[1; 64]].concat()));
    }

    #[test]
    fn other_processes_count_for_as_long_as_they_keep_it_waiting() {
        let mut crowd = Crowd::new(2);
        let times =
            [(0, 0), (100, 90), (200, 110)].map(|(ran_nanos, waited_nanos)| Scheduling { ran_nanos, waited_nanos });
        for (pair, fills) in times.windows(2).zip([true, false]) {
            crowd.scheduled(&pair[0], &pair[1]);
            assert_eq!(crowd.fills_cores(), fills);
        }
    }
}
