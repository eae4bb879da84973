//! Takes back a launch that has met a rare branch, and decides how far the next one goes.

use crate::{memory, sampler};
use outboard_link::{Bound, Guard, Traffic};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A launch with no more work than this is not worth halving: the original runs it.
const LEAST_WORK: u64 = 1 << 19;
const FIRST_WORK: u64 = 1 << 25;
const ORIGINAL_WORK_PER_NANOSECOND: u64 = 8;
/// A kernel is dropped once escapes have cost this much, and twice what good launches took besides.
const MAX_WASTED_NANOS: u64 = 10_000_000;

/// What a launch may overwrite.
pub struct Saved {
    ranges: Vec<Range<u64>>,
    bytes: Vec<u8>,
}

impl Saved {
    /// `None` if the launch could not be taken back.
    pub fn new(undo: &Traffic, guard: &Guard, bound: &Bound) -> Option<Saved> {
        let arrays: Vec<_> = guard.arrays.iter().map(|array| array.0.clone()).collect();
        let bases: Vec<i64> = bound.arguments[bound.first_array..].iter().map(|base| *base as i64).collect();
        let mut written =
            bound.footprints.iter().zip(&arrays).filter_map(|(span, array)| span.filter(|_| array.writable));
        written.all(|footprint| memory::is_all_writable(footprint.pages())).then_some(())?;
        let touched = undo.touched(&arrays, &bound.sizes, &bases)?;
        // A cell that the nest may leave alone could be another thread's.
        (touched.doubtful.ranges().is_empty() || sampler::is_alone()).then_some(())?;
        let ranges = [touched.writes.ranges(), touched.doubtful.ranges()].concat();
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(ranges.iter().map(|range| (range.end - range.start) as usize).sum()).ok()?;
        for range in &ranges {
            // SAFETY: the range is in an array that was just found writable.
            bytes.extend(unsafe {
                std::slice::from_raw_parts(range.start as *const u8, (range.end - range.start) as usize)
            });
        }
        Some(Saved { ranges, bytes })
    }

    pub fn restore(self) {
        let mut rest = &self.bytes[..];
        for range in self.ranges {
            let own;
            (own, rest) = rest.split_at((range.end - range.start) as usize);
            // SAFETY: as in `new`, and the cells are this thread's to write.
            unsafe { std::ptr::copy_nonoverlapping(own.as_ptr(), range.start as *mut u8, own.len()) };
        }
    }
}

/// Launches shrink towards an escape, and grow again after it.
pub struct Reach {
    work: AtomicU64,
    wasted_nanos: AtomicU64,
}

pub enum AfterEscape {
    TryFewer,
    LeaveToOriginal,
    GiveUp,
}

impl Default for Reach {
    fn default() -> Reach {
        Reach { work: FIRST_WORK.into(), wasted_nanos: 0.into() }
    }
}

impl Reach {
    pub fn limit(&self, count: u64, work: u64) -> u64 {
        let fitting = u128::from(count) * u128::from(self.work.load(Relaxed)) / u128::from(work.max(1));
        fitting.clamp(1, count.into()) as u64
    }

    pub fn passed(&self, work: u64) {
        self.work.fetch_max(work.saturating_mul(2), Relaxed);
    }

    pub fn escaped(&self, count: u64, work: u64, nanos: u64, useful_nanos: u64) -> AfterEscape {
        self.work.store((work / 4).max(LEAST_WORK), Relaxed);
        let is_small = count == 1 || work <= 2 * LEAST_WORK;
        let lost = nanos + if is_small { work / ORIGINAL_WORK_PER_NANOSECOND } else { 0 };
        match self.wasted_nanos.fetch_add(lost, Relaxed) + lost {
            wasted if wasted > MAX_WASTED_NANOS + 2 * useful_nanos => AfterEscape::GiveUp,
            _ if is_small => AfterEscape::LeaveToOriginal,
            _ => AfterEscape::TryFewer,
        }
    }
}
