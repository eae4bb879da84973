//! Sets of bytes in an engine's memory.

use serde::{Deserialize, Serialize};
use std::ops::Range;

/// `count` rows of `len` bytes, with `padding` bytes between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StridedRange {
    pub start: u64,
    pub len: u64,
    pub padding: u64,
    pub count: u64,
}

impl StridedRange {
    pub fn contiguous(start: u64, len: u64) -> StridedRange {
        StridedRange { start, len, padding: 0, count: 1 }
    }

    /// Whether it has bytes, and all of them are below `end`. The other methods rely on it.
    pub fn fits(&self, end: u64) -> bool {
        let last =
            || self.len.checked_add(self.padding)?.checked_mul(self.count.checked_sub(1)?)?.checked_add(self.start);
        self.len > 0 && last().and_then(|last| last.checked_add(self.len)).is_some_and(|own| own <= end)
    }

    pub fn rows(self) -> impl Iterator<Item = Range<usize>> {
        let starts = (0..self.count).map(move |row| self.start + row * (self.len + self.padding));
        starts.map(move |start| start as usize..(start + self.len) as usize)
    }

    pub fn bytes(list: &[StridedRange]) -> u64 {
        list.iter().fold(0, |sum, range| sum.saturating_add(range.len.saturating_mul(range.count)))
    }
}

/// Ranges in order, none of which is empty or touches another.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Extents(Vec<Range<u64>>);

impl FromIterator<Range<u64>> for Extents {
    fn from_iter<T: IntoIterator<Item = Range<u64>>>(ranges: T) -> Extents {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        // The stable sort is quick on lists that are a few sorted ones joined.
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| (next.start <= kept.end).then(|| kept.end = kept.end.max(next.end)).is_some());
        Extents(ranges)
    }
}

impl Extents {
    pub fn of(list: &[StridedRange]) -> Extents {
        list.iter().flat_map(|range| range.rows()).map(|row| row.start as u64..row.end as u64).collect()
    }

    pub fn ranges(&self) -> &[Range<u64>] {
        &self.0
    }

    pub fn touches(&self, range: Range<u64>) -> bool {
        self.0.get(self.0.partition_point(|own| own.end <= range.start)).is_some_and(|own| own.start < range.end)
    }

    #[must_use]
    pub fn with(&self, other: &Extents) -> Extents {
        self.0.iter().chain(&other.0).cloned().collect()
    }

    #[must_use]
    pub fn without(&self, other: &Extents) -> Extents {
        let (mut kept, mut holes) = (Vec::new(), &other.0[..]);
        for range in &self.0 {
            holes = &holes[holes.iter().take_while(|hole| hole.end <= range.start).count()..];
            let mut start = range.start;
            for hole in holes.iter().take_while(|hole| hole.start < range.end) {
                kept.extend((start < hole.start).then_some(start..hole.start));
                start = hole.end;
            }
            kept.extend((start < range.end).then_some(start..range.end));
        }
        Extents(kept)
    }

    #[must_use]
    pub fn within(&self, other: &Extents) -> Extents {
        self.without(&self.without(other))
    }

    /// The same bytes in the same order, with evenly spaced ranges joined.
    pub fn strided(&self) -> Vec<StridedRange> {
        let (mut joined, mut end) = (Vec::<StridedRange>::new(), 0);
        for range in &self.0 {
            let (len, padding) = (range.end - range.start, range.start - end);
            match joined.last_mut() {
                Some(last) if last.len == len && (last.count == 1 || last.padding == padding) => {
                    last.padding = padding;
                    last.count += 1;
                }
                _ => joined.push(StridedRange::contiguous(range.start, len)),
            }
            end = range.end;
        }
        joined
    }
}
