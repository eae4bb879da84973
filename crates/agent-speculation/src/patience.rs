//! How long a launch waits for the chunk whose turn it is. The times are judgements.

const MAX_CHUNK_NANOS: u64 = 2_000_000_000;
/// A chunk that may have seen stale data has run away if it holds up the others for this long, and for so many times the
/// longest iteration so far.
const RUNAWAY_NANOS: u64 = 6_000_000;
const RUNAWAY_FACTOR: u64 = 12;
/// After this part of that, it is asked to end with its iteration.
const STRAGGLING_ONE_IN: u64 = 3;
/// A straggler has at least this long to do so.
const LEAST_SPARE_NANOS: u64 = 4_000_000;

pub struct Patience {
    /// What the process can afford to lose.
    pub spare_nanos: u64,
    /// Whether the loop has yet to gain, so that a wait in vain may never be repaid.
    pub is_doubtful: bool,
}

fn runaway_nanos(longest_iteration_nanos: u64) -> u64 {
    (RUNAWAY_NANOS + RUNAWAY_FACTOR * longest_iteration_nanos).min(MAX_CHUNK_NANOS)
}

impl Patience {
    pub fn for_straggler(longest_iteration_nanos: u64) -> u64 {
        runaway_nanos(longest_iteration_nanos) / STRAGGLING_ONE_IN
    }

    /// For one that runs from the true state. It may still miss what it has itself put off, and so never end.
    pub fn for_true_chunk(&self, longest_iteration_nanos: u64) -> u64 {
        let nanos = match self.is_doubtful {
            true => Patience::for_straggler(longest_iteration_nanos) + self.spare_nanos.max(LEAST_SPARE_NANOS),
            false => runaway_nanos(longest_iteration_nanos) + self.spare_nanos,
        };
        nanos.min(MAX_CHUNK_NANOS)
    }

    pub fn for_speculative_chunk(&self, longest_iteration_nanos: u64) -> u64 {
        runaway_nanos(longest_iteration_nanos).min(self.for_true_chunk(longest_iteration_nanos))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MILLISECOND: u64 = 1_000_000;

    /// In milliseconds, after an iteration that took one.
    fn waits(spare: u64, is_doubtful: bool) -> [u64; 2] {
        let patience = Patience { spare_nanos: spare * MILLISECOND, is_doubtful };
        [patience.for_speculative_chunk(MILLISECOND), patience.for_true_chunk(MILLISECOND)].map(|own| own / MILLISECOND)
    }

    #[test]
    fn a_loop_that_has_yet_to_gain_risks_little_more_than_the_process_can_afford() {
        assert_eq!([0, 5, 50].map(|spare| waits(spare, true)), [[10, 10], [11, 11], [18, 56]]);
    }

    #[test]
    fn a_loop_that_has_gained_waits_longer_but_not_for_ever() {
        assert_eq!([0, 5, 9000].map(|spare| waits(spare, false)), [[18, 18], [18, 23], [18, 2000]]);
    }
}
