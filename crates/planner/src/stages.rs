//! Cuts a run of calls into the stages of a pipeline.

/// Each call's stage, from 1, for at most `most` stages, such that the longest stage is as short as it can be.
pub fn balance(times: &[f64], most: usize) -> Vec<usize> {
    let cut = |limit: f64| -> Vec<usize> {
        let (mut stage, mut filled) = (1, 0.0);
        let stage_of_next = |time: &f64| {
            if filled > 0.0 && filled + time > limit {
                stage += 1;
                filled = 0.0;
            }
            filled += time;
            stage
        };
        times.iter().map(stage_of_next).collect()
    };
    // No limit below the longest call helps, and small calls should ride along with their neighbours.
    let longest = times.iter().copied().fold(0.0, f64::max);
    let sums = (0..times.len()).flat_map(|start| {
        times[start..].iter().scan(0.0, |sum, time| Some(std::mem::replace(sum, *sum + time) + time))
    });
    let limits = sums.filter(|limit| *limit >= longest && cut(*limit).last().is_none_or(|stages| *stages <= most));
    cut(limits.fold(f64::INFINITY, f64::min))
}

/// Every stage may hold several frames at once, so each thread needs one, and one more each is being read and used.
pub fn frames_in_flight(threads: usize) -> usize {
    threads + 2
}

#[cfg(test)]
mod tests {
    use super::balance;

    #[test]
    fn the_longest_stage_is_as_short_as_it_can_be() {
        assert_eq!(balance(&[1.0, 1.0, 8.0, 4.0, 3.0], 3), [1, 1, 2, 3, 3]);
        assert_eq!(balance(&[1.0, 1.0, 8.0, 4.0, 3.0], 2), [1, 1, 1, 2, 2]);
        assert_eq!(balance(&[2.0, 2.0], 1), [1, 1]);
        assert_eq!(balance(&[], 3), []);
    }
}
