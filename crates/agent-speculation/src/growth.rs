//! How much memory to copy when a window is missed, so that misses stay few and copies small.

use crate::sandbox::{holds, joined};
use std::ops::Range;

const LEAST_STEP: u64 = 128;
const MOST_STEP: u64 = 32 << 10;
/// A window that has been missed so often, and once for so many bytes of the hull of those misses, gets all of that.
const MANY_MISSES: u64 = 6;
const BYTES_PER_MISS: u64 = 512;
const MAX_JOINED_BYTES: u64 = 1 << 20;

#[derive(Clone, Default)]
pub struct Growth {
    /// What the window was last given in this chunk.
    pub granted: Range<u64>,
    step: u64,
    misses: u64,
    missed: Range<u64>,
    /// What it came to need in an earlier chunk. Scratch stays where it is.
    habit: Range<u64>,
}

impl Growth {
    pub fn start_chunk(&mut self) {
        *self = Growth { habit: self.habit.clone(), ..Growth::default() };
    }

    /// Whether a miss at these bytes goes on from what was granted.
    pub fn leads_to(&self, bytes: &Range<u64>) -> bool {
        let distance = self.granted.start.saturating_sub(bytes.end).max(bytes.start.saturating_sub(self.granted.end));
        !self.granted.is_empty() && distance <= self.step.max(LEAST_STEP)
    }

    /// The bytes that must be in one extent, and those that it would be good to have too.
    pub fn after_miss(&mut self, bytes: &Range<u64>) -> [Range<u64>; 2] {
        let is_first = self.granted.is_empty();
        self.missed = if self.misses == 0 { bytes.clone() } else { joined(&self.missed, bytes) };
        self.misses += 1;
        let missed_len = self.missed.end - self.missed.start;
        let is_downward = bytes.start < self.granted.start;
        let ahead = |bytes: &Range<u64>, step: u64| {
            if is_downward {
                bytes.start.saturating_sub(step)..bytes.end
            } else {
                bytes.start..bytes.end.saturating_add(step)
            }
        };
        if is_first && holds(&self.habit, bytes) {
            return [self.habit.clone(), self.habit.clone()];
        }
        if self.misses >= MANY_MISSES && missed_len <= MAX_JOINED_BYTES.min(self.misses * BYTES_PER_MISS) {
            self.habit = self.missed.clone();
            return [self.missed.clone(), ahead(&self.missed, missed_len / 2)];
        }
        self.step = if self.leads_to(bytes) { (4 * self.step).clamp(LEAST_STEP, MOST_STEP) } else { 0 };
        [bytes.clone(), ahead(bytes, self.step)]
    }
}
