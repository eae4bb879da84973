//! Sets of bytes that lie at even distances, and whether two of them meet.

use std::ops::Range;

/// Two runs whose strides do not settle the matter are compared piece by piece, up to so many pieces.
const MAX_COMPARED: u64 = 4096;

/// `count` pieces of `len` bytes, `stride` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub start: u64,
    pub len: u64,
    pub stride: u64,
    pub count: u64,
}

pub fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Run {
    pub fn of(bytes: Range<u64>) -> Run {
        Run { start: bytes.start, len: bytes.end.saturating_sub(bytes.start), stride: 0, count: 1 }
    }

    /// The pieces that start from `first` to `last`.
    pub fn between(first: u64, last: u64, len: u64, stride: u64) -> Run {
        match last.saturating_sub(first).checked_div(stride).filter(|_| stride > len) {
            Some(steps) => Run { start: first, len, stride, count: steps + 1 },
            None => Run::of(first..last.saturating_add(len)),
        }
    }

    pub fn end(&self) -> u64 {
        self.start.saturating_add((self.count - 1) * self.stride).saturating_add(self.len)
    }

    pub fn hull(&self) -> Range<u64> {
        self.start..self.end()
    }

    /// Those that have any of these bytes.
    pub fn pieces_in(self, bytes: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let first =
            bytes.start.checked_sub(self.start.saturating_add(self.len)).map_or(0, |gap| gap / self.stride.max(1) + 1);
        let starts = (first..self.count).map(move |number| self.start + number * self.stride);
        starts.take_while(move |start| *start < bytes.end).map(move |start| start..start.saturating_add(self.len))
    }

    pub fn pieces(self) -> impl Iterator<Item = Range<u64>> {
        self.pieces_in(0..u64::MAX)
    }

    pub fn touches(&self, bytes: Range<u64>) -> bool {
        bytes.start < self.end() && self.pieces_in(bytes).next().is_some()
    }

    /// It may say so wrongly of long runs with different strides.
    pub fn meets(&self, other: &Run) -> bool {
        if self.start >= other.end() || other.start >= self.end() {
            return false;
        }
        let common = gcd(self.stride, other.stride);
        if self.count > 1 && other.count > 1 {
            let ahead = (other.start % common + common - self.start % common) % common;
            if ahead >= self.len && ahead + other.len <= common {
                return false;
            }
        }
        let (sparse, dense) = if self.count <= other.count { (self, other) } else { (other, self) };
        sparse.pieces_in(dense.hull()).zip(0..).any(|(piece, number)| number == MAX_COMPARED || dense.touches(piece))
    }

    /// Takes in a piece that comes after all of its own, if that keeps to its pattern.
    pub fn extend(&mut self, piece: &Range<u64>) -> bool {
        let fits = piece.end - piece.start == self.len
            && (self.count == 1 || piece.start == self.start + self.count * self.stride);
        if fits {
            (self.stride, self.count) = ((piece.start - self.start) / self.count, self.count + 1);
        }
        fits
    }
}

/// Of runs in order whose hulls are apart, those whose hulls have any of these bytes.
pub fn around<'a>(runs: &'a [Run], bytes: &Range<u64>) -> &'a [Run] {
    let later = &runs[runs.partition_point(|run| run.end() <= bytes.start)..];
    &later[..later.partition_point(|run| run.start < bytes.end)]
}

pub fn first_meeting(runs: &[Run], other: &Run) -> Option<Run> {
    around(runs, &other.hull()).iter().find(|run| run.meets(other)).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_meet_exactly_if_they_share_a_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut any = || {
            let (first, len) = (random.u64(0..200), random.u64(1..12));
            let stride = random.u64(0..40);
            Run::between(first, first + stride * random.u64(0..8), len, stride)
        };
        let bytes = |run: Run| run.pieces().flatten().collect::<std::collections::BTreeSet<u64>>();
        for _ in 0..20_000 {
            let (a, b) = (any(), any());
            assert_eq!(a.meets(&b), !bytes(a).is_disjoint(&bytes(b)), "{a:?} {b:?}");
        }
    }
}
