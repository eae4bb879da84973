//! Cuts a long call into launches, between which signals are let in.

use crate::Throughput;

/// Signals wait for at most one launch. A judgement of what nobody notices after Ctrl-C.
const SLICE_NANOS: u64 = 80_000_000;
/// For a kernel that has not been timed. It takes a slice's time at about seven operations in a nanosecond.
pub const FIRST_BUDGET: u64 = 1 << 29;
/// It leaves room for the sums in [`cut`].
pub const NO_LIMIT: u64 = u64::MAX / 4;
/// Work need not be in proportion to iterations, as in a triangle, so a guess is corrected so many times at most.
const MAX_GUESSES: usize = 4;

/// The outer iterations of one launch, and their operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slice {
    pub iterations: u64,
    pub work: u64,
}

/// The work that fits in one launch. It is `first` until the kernel has run for about a millisecond.
pub fn budget(throughput: &Throughput, first: u64) -> u64 {
    throughput.amount_in(SLICE_NANOS).filter(|_| throughput.total_nanos() >= SLICE_NANOS / 64).unwrap_or(first)
}

/// At most `most` iterations, with about `budget` work, and if it can in whole tiles of `granule` iterations.
///
/// `work_of` and `fits_in_memory` are asked about a number of iterations.
pub fn cut(
    most: u64,
    budget: u64,
    granule: u64,
    work_of: impl Fn(u64) -> u64,
    fits_in_memory: impl Fn(u64) -> bool,
) -> Slice {
    let (mut iterations, mut work) = (most, work_of(most));
    for _ in 0..MAX_GUESSES {
        if work > budget + budget / 2 && iterations > 1 {
            let fitting = (u128::from(iterations) * u128::from(budget) / u128::from(work)).max(1) as u64;
            // Whole tiles are worth a somewhat longer launch.
            let tiles = (fitting + granule / 2) / granule * granule;
            iterations = if tiles == 0 { 2 * fitting } else { tiles }.min(iterations);
            work = work_of(iterations);
            if work <= 2 * budget {
                break;
            }
        }
    }
    while iterations > 1 && !fits_in_memory(iterations) {
        iterations /= 2;
        work = work_of(iterations);
    }
    Slice { iterations, work }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn even(most: u64, budget: u64, granule: u64) -> u64 {
        cut(most, budget, granule, |iterations| 100 * iterations, |_| true).iterations
    }

    #[test]
    fn a_call_that_nearly_fits_is_not_cut() {
        assert_eq!([150, 151].map(|most| even(most, 10_000, 1)), [150, 100]);
        assert_eq!(even(1 << 40, NO_LIMIT, 1), 1 << 40);
    }

    #[test]
    fn launches_take_whole_tiles_and_at_least_one_iteration() {
        assert_eq!([32, 64, 1000].map(|granule| even(5000, 10_000, granule)), [96, 128, 200]);
        assert_eq!(even(5000, 1, 1), 1);
    }

    #[test]
    fn a_triangle_that_starts_wide_is_cut_again() {
        let slice = cut(1000, 10_000, 1, |n| n * (2000 - n), |_| true);
        assert!((5000..=20_000).contains(&slice.work), "{slice:?}");
    }

    #[test]
    fn temporaries_can_shorten_a_launch() {
        assert_eq!(cut(1000, NO_LIMIT, 1, |n| n, |n| n <= 300), Slice { iterations: 250, work: 250 });
    }

    #[test]
    fn one_tiny_launch_does_not_set_the_budget() {
        let throughput = Throughput::default();
        throughput.add(1000, 1);
        assert_eq!(budget(&throughput, 7), 7);
        throughput.add(SLICE_NANOS - 1000, 4999);
        assert_eq!(budget(&throughput, 7), 5000);
    }
}
