//! The bytes that an array may touch.

use outboard_ir::{Array, Storage};

const PAGE: u64 = 4096;
const ADDRESS_LIMIT: i128 = 1 << 56;

/// A range of addresses. With `rows`, only the first `width` bytes of every `pitch` are touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Footprint {
    pub start: i128,
    pub end: i128,
    pub rows: Option<(i128, i128)>,
}

impl Footprint {
    pub fn bytes(start: i128, len: i128) -> Footprint {
        Footprint { start, end: start + len, rows: None }
    }

    /// `None` for an empty array, and for one that is not a view.
    pub fn of(array: &Array, base: i128, sizes: &[i64]) -> Option<Footprint> {
        let Storage::View { strides } = &array.storage else { return None };
        let element = array.ty.bytes() as i128;
        let mut start = base;
        let mut spans = Vec::new();
        for (dim, stride) in array.dims.iter().zip(strides) {
            let (first, last) = (dim.start.eval_wide(sizes), dim.end.eval_wide(sizes) - 1);
            if last < first {
                return None;
            }
            let stride = stride.eval_wide(sizes).saturating_mul(element);
            start = start.saturating_add(first.saturating_mul(stride).min(last.saturating_mul(stride)));
            spans.push((stride.abs(), (last - first).saturating_mul(stride.abs())));
        }
        spans.sort_unstable();
        let total = spans.iter().fold(element, |sum, (_, span)| sum.saturating_add(*span));
        let rows = spans.last().map(|&(pitch, span)| (pitch, total - span)).filter(|(pitch, width)| width < pitch);
        Some(Footprint { start, end: start.saturating_add(total), rows })
    }

    /// Whether a process could have memory there. The methods that give addresses rely on it.
    pub fn is_plausible(&self) -> bool {
        self.start >= PAGE.into() && self.end <= ADDRESS_LIMIT
    }

    /// From its first byte to its last.
    pub fn size(&self) -> usize {
        (self.end - self.start) as usize
    }

    /// The whole pages that it lies in.
    pub fn pages(&self) -> std::ops::Range<u64> {
        self.start as u64 / PAGE * PAGE..(self.end as u64).next_multiple_of(PAGE)
    }

    /// Its rows, or else the whole of it.
    pub fn pieces(&self) -> impl Iterator<Item = std::ops::Range<usize>> + use<> {
        let (start, end) = (self.start as usize, self.end as usize);
        let (pitch, width) =
            self.rows.map_or((end - start, end - start), |(pitch, width)| (pitch as usize, width as usize));
        (start..end).step_by(pitch).map(move |row| row..end.min(row + width))
    }

    /// May say yes for footprints that merely interleave.
    pub fn overlaps(&self, other: &Footprint) -> bool {
        if self.end <= other.start || other.end <= self.start {
            return false;
        }
        let Some((pitch, _)) = self.rows.or(other.rows) else { return true };
        let width = |side: &Footprint| match side.rows {
            Some((own, width)) if own % pitch == 0 => width,
            _ => side.end - side.start,
        };
        let phase = (other.start - self.start).rem_euclid(pitch);
        phase < width(self) || phase + width(other) > pitch
    }
}
