//! All that a launch has written, roughly. Most loads are far from it, and need no test against each earlier chunk.

use std::ops::Range;

const FIRST_GRAIN: u64 = 64;
const MAX_RANGES: usize = 256;

pub struct Summary {
    /// In order, apart, and of whole grains.
    ranges: Vec<Range<u64>>,
    grain: u64,
}

impl Default for Summary {
    fn default() -> Summary {
        Summary { ranges: Vec::new(), grain: FIRST_GRAIN }
    }
}

impl Summary {
    pub fn add(&mut self, bytes: &Range<u64>) {
        let (start, end) = (bytes.start / self.grain * self.grain, bytes.end.next_multiple_of(self.grain));
        let first = self.ranges.partition_point(|own| own.end < start);
        let joined = first..first + self.ranges[first..].partition_point(|own| own.start <= end);
        let all = self.ranges[joined.clone()]
            .iter()
            .fold(start..end, |all, own| all.start.min(own.start)..all.end.max(own.end));
        self.ranges.splice(joined, [all]);
        if self.ranges.len() > MAX_RANGES {
            self.grain *= 16;
            std::mem::take(&mut self.ranges).iter().for_each(|own| self.add(own));
        }
    }

    pub fn may_have(&self, bytes: &Range<u64>) -> bool {
        self.ranges
            .get(self.ranges.partition_point(|own| own.end <= bytes.start))
            .is_some_and(|own| own.start < bytes.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_stays_short_and_forgets_nothing() {
        let (mut random, mut summary) = (fastrand::Rng::with_seed(1), Summary::default());
        let all: Vec<Range<u64>> =
            (0..3000).map(|_| random.u64(1 << 20..1 << 40)).map(|start| start..start + start % 999 + 1).collect();
        all.iter().for_each(|bytes| summary.add(bytes));
        assert!(all.iter().all(|bytes| summary.may_have(&(bytes.end - 1..bytes.end))));
        assert!(summary.ranges.len() <= MAX_RANGES && !summary.may_have(&(1 << 50..1 << 51)));
    }
}
