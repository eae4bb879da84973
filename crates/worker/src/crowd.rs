//! Tells whether a process's own threads take up the cores.

use std::collections::HashMap;

/// A thread counts until the process has had so many samples for each core without one of its own. A judgement.
const SAMPLES_PER_CORE: u64 = 32;

pub struct Crowd {
    cores: u64,
    samples: u64,
    /// The number of each thread's latest sample.
    latest: HashMap<i32, u64>,
}

impl Crowd {
    pub fn new(cores: u64) -> Crowd {
        Crowd { cores, samples: 0, latest: HashMap::new() }
    }

    pub fn sampled(&mut self, thread: i32) {
        self.samples += 1;
        self.latest.insert(thread, self.samples);
        self.latest.retain(|_, number| *number + SAMPLES_PER_CORE * self.cores > self.samples);
    }

    pub fn fills_cores(&self) -> bool {
        self.latest.len() as u64 >= self.cores.max(2)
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
}
