//! A chunk's own copies of the memory that it writes, with marks for what it has written and read.

use crate::runs::Run;
use crate::setback::Setback;
use crate::traps;
use outboard_translate::layout::{FIRST_VALUES, READ_MARKS, WRITE_MARKS, WRITTEN};
use std::arch::x86_64::{__m128i, _mm_cmpeq_epi8, _mm_loadu_si128, _mm_movemask_epi8, _mm_setzero_si128};
use std::ops::Range;

const LINE: u64 = 64;
/// An extent of up to this size keeps the values that it began with, so that a store of the same value is no conflict.
const MAX_COMPARED_BYTES: u64 = 32 << 10;

/// Whole cache lines of the program's memory.
#[derive(Clone, Debug)]
pub struct Extent {
    pub bytes: Range<u64>,
    /// From an address to its copy.
    pub delta: i64,
    /// If not, it holds only what was written.
    is_filled: bool,
    has_first_values: bool,
    /// Whether it began with guesses.
    pub is_seeded: bool,
}

pub struct Overlay {
    pool: Range<u64>,
    used: u64,
    /// In order, and apart.
    extents: Vec<Extent>,
    /// The program may then be running, so each extent keeps its first values, and is filled with care.
    is_observed: bool,
}

/// A bit for each of the 64 bytes that is not zero.
fn marked(marks: &[u8]) -> u64 {
    // SAFETY: each load is within the slice, and SSE2 is part of x86-64.
    let zeros = |part: &[u8]| unsafe {
        _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(part.as_ptr().cast::<__m128i>()), _mm_setzero_si128())) as u64
    };
    !marks[..64].chunks_exact(16).rev().fold(0, |bits, part| bits << 16 | zeros(part))
}

/// The program's memory.
///
/// # Safety
/// The bytes are readable. Commits may be storing to them, which a chunk's validation allows for.
pub unsafe fn shared<'a>(bytes: &Range<u64>) -> &'a [u8] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(bytes.start as *const u8, (bytes.end - bytes.start) as usize) }
}

impl Extent {
    /// The copies of those of the bytes that it has, or with a `plane`, their marks or first values.
    #[expect(clippy::mut_from_ref, reason = "the pool is not the extent's own memory, and the planes are apart")]
    pub fn plane(&self, plane: i64, bytes: &Range<u64>) -> &mut [u8] {
        let (start, end) = (bytes.start.max(self.bytes.start), bytes.end.min(self.bytes.end));
        // SAFETY: the overlay has set those bytes aside in each plane, and only the chunk's holder uses them.
        unsafe {
            std::slice::from_raw_parts_mut(
                start.wrapping_add_signed(self.delta + plane) as *mut u8,
                end.saturating_sub(start) as usize,
            )
        }
    }

    pub fn has_mark(&self, plane: i64, bytes: &Range<u64>) -> bool {
        self.plane(plane, bytes).chunks(64).any(|part| part.iter().fold(0, |any, mark| any | mark) != 0)
    }

    /// Calls `found` with each run of bytes whose marks in a plane are not zero.
    fn each_marked(&self, plane: i64, mut found: impl FnMut(Range<u64>)) {
        let mut open = None;
        for (line, marks) in (self.bytes.start..).step_by(64).zip(self.plane(plane, &self.bytes).chunks_exact(64)) {
            let bits = marked(marks);
            let mut changes = bits ^ (bits << 1 | u64::from(open.is_some()));
            while changes != 0 {
                let address = line + u64::from(changes.trailing_zeros());
                changes &= changes - 1;
                match open.take() {
                    Some(start) => found(start..address),
                    None => open = Some(address),
                }
            }
        }
        open.into_iter().for_each(|start| found(start..self.bytes.end));
    }

    /// Takes the program's present values for the bytes that the chunk has not touched.
    fn refresh(&mut self) -> Result<(), Setback> {
        traps::can_read(&self.bytes).then_some(()).ok_or(Setback::Fault)?;
        let [data, written, read] = [0, WRITE_MARKS, READ_MARKS].map(|plane| self.plane(plane, &self.bytes));
        // SAFETY: they were just found readable.
        let present = unsafe { shared(&self.bytes) };
        for (((own, written), read), present) in data.iter_mut().zip(&*written).zip(&*read).zip(present) {
            *own = if written | read == 0 { *present } else { *own };
        }
        if !self.is_filled {
            self.keep_first_values();
        }
        self.is_filled = true;
        Ok(())
    }

    /// They must be the very values of the copy. The compiler would rather read the program's memory a second time, by
    /// when a commit may have changed it.
    fn keep_first_values(&self) {
        if self.has_first_values {
            // SAFETY: it is empty. The compiler must assume that it changes any memory.
            unsafe { std::arch::asm!("", options(nostack, preserves_flags)) };
            self.plane(FIRST_VALUES, &self.bytes).copy_from_slice(self.plane(0, &self.bytes));
        }
    }

    /// The run of bytes that has all of these, and that have been written, or else `or_read`.
    pub fn marked_around(&self, bytes: &Range<u64>, or_read: bool) -> Option<Range<u64>> {
        let planes = &[WRITE_MARKS, READ_MARKS][..1 + usize::from(or_read)];
        let grow = |run: Range<u64>, plane: &i64| {
            let (below, above) = (self.plane(*plane, &(0..run.start)), self.plane(*plane, &(run.end..u64::MAX)));
            let start = memchr::memrchr(0, below).map_or(0, |last| last + 1);
            self.bytes.start + start as u64..run.end + memchr::memchr(0, above).unwrap_or(above.len()) as u64
        };
        let next = |run: &Range<u64>| Some(planes.iter().fold(run.clone(), grow)).filter(|next| next != run);
        std::iter::successors(Some(bytes.start..bytes.start), next).last().filter(|run| run.end >= bytes.end)
    }

    pub fn is_filled(&self) -> bool {
        self.is_filled
    }

    pub fn can_be_compared(&self) -> bool {
        self.has_first_values
    }

    /// Whether the program's memory has what the chunk has read here. `None` if that was not kept.
    pub fn is_still_true(&self) -> Option<bool> {
        self.has_first_values.then_some(())?;
        let mut is_true = true;
        // SAFETY: the extent was filled from there.
        self.each_marked(READ_MARKS, |bytes| is_true &= self.plane(FIRST_VALUES, &bytes) == unsafe { shared(&bytes) });
        Some(is_true)
    }

    /// The first bytes that the chunk has read here and that have changed.
    pub fn first_change(&self) -> Run {
        // SAFETY: as above.
        let has_changed = |bytes: &Range<u64>| self.plane(FIRST_VALUES, bytes) != unsafe { shared(bytes) };
        let mut first = None;
        self.each_marked(READ_MARKS, |bytes| first = first.take().or(Some(bytes).filter(has_changed)));
        Run::of(first.unwrap_or(self.bytes.clone()))
    }
}

impl Overlay {
    pub fn new(pool: Range<u64>) -> Overlay {
        Overlay { pool, used: 0, extents: Vec::new(), is_observed: false }
    }

    pub fn clear(&mut self) {
        (self.used, self.is_observed) = (0, false);
        self.extents.clear();
    }

    pub fn clear_for_observation(&mut self) {
        self.clear();
        self.is_observed = true;
    }

    pub fn used_bytes(&self) -> u64 {
        self.used
    }

    pub fn extents(&self) -> &[Extent] {
        &self.extents
    }

    fn positions(&self, bytes: &Range<u64>) -> Range<usize> {
        let first = self.extents.partition_point(|extent| extent.bytes.end <= bytes.start);
        first..first + self.extents[first..].partition_point(|extent| extent.bytes.start < bytes.end)
    }

    pub fn holding(&self, bytes: &Range<u64>) -> &[Extent] {
        &self.extents[self.positions(bytes)]
    }

    /// The memory around these bytes that has no copy, if they have none.
    pub fn gap_around(&self, bytes: &Range<u64>) -> Option<Range<u64>> {
        let at = Some(self.positions(bytes)).filter(Range::is_empty)?.start;
        Some(
            at.checked_sub(1).map_or(0, |before| self.extents[before].bytes.end)
                ..self.extents.get(at).map_or(u64::MAX, |after| after.bytes.start),
        )
    }

    pub fn has_mark(&self, plane: i64, run: &Run) -> bool {
        self.holding(&run.hull())
            .iter()
            .any(|extent| run.pieces_in(extent.bytes.clone()).any(|piece| extent.has_mark(plane, &piece)))
    }

    pub fn has_touched(&self, run: &Run) -> bool {
        self.has_mark(WRITE_MARKS, run) || self.has_mark(READ_MARKS, run)
    }

    /// One extent with all of `bytes`, and with as much of `wanted` as no other has. Also says whether others have
    /// moved into it.
    pub fn cover(&mut self, bytes: &Range<u64>, wanted: &Range<u64>, fills: bool) -> Result<(&Extent, bool), Setback> {
        let positions = self.positions(bytes);
        if let [extent] = &mut self.extents[positions.clone()]
            && extent.bytes.start <= bytes.start
            && bytes.end <= extent.bytes.end
        {
            if fills && !extent.is_filled {
                extent.refresh()?;
            }
            return Ok((&self.extents[positions.start], false));
        }
        let joined = &self.extents[positions.clone()];
        let floor = positions.start.checked_sub(1).map_or(0, |before| self.extents[before].bytes.end);
        let ceiling = self.extents.get(positions.end).map_or(u64::MAX, |after| after.bytes.start);
        let start = joined
            .iter()
            .map(|own| own.bytes.start)
            .fold(wanted.start.min(bytes.start).max(floor) / LINE * LINE, u64::min);
        let end = joined
            .iter()
            .map(|own| own.bytes.end)
            .fold(wanted.end.max(bytes.end).min(ceiling).next_multiple_of(LINE), u64::max);
        (end - start <= self.pool.end - self.pool.start - self.used).then_some(()).ok_or(Setback::Full)?;
        let is_seeded = joined.iter().any(|own| own.is_seeded);
        let extent = Extent {
            bytes: start..end,
            delta: (self.pool.start + self.used).wrapping_sub(start) as i64,
            is_filled: fills || joined.iter().any(|own| own.is_filled),
            has_first_values: (is_seeded || self.is_observed || end - start <= MAX_COMPARED_BYTES)
                && joined.iter().all(|own| own.has_first_values),
            is_seeded,
        };
        // Guesses could not be checked.
        (extent.has_first_values || !is_seeded).then_some(()).ok_or(Setback::Full)?;
        extent.begin(joined, self.is_observed)?;
        self.used += end - start;
        self.extents.splice(positions.clone(), [extent]);
        Ok((&self.extents[positions.start], !positions.is_empty()))
    }

    /// Has the bytes begin with these values, which are checked if the chunk reads them.
    pub fn seed(&mut self, bytes: &Range<u64>, values: &[u8]) -> Result<(), Setback> {
        self.cover(bytes, bytes, true)?;
        let position = self.positions(bytes).start;
        let extent = &mut self.extents[position];
        extent.has_first_values.then_some(()).ok_or(Setback::Full)?;
        extent.is_seeded = true;
        [0, FIRST_VALUES].into_iter().for_each(|plane| extent.plane(plane, bytes).copy_from_slice(values));
        Ok(())
    }

    /// Once all earlier chunks have been committed, and what this one has read so far has been found true.
    pub fn catch_up(&mut self) -> Result<(), Setback> {
        self.extents.iter_mut().filter(|extent| extent.is_filled).try_for_each(Extent::refresh)
    }

    /// In order. None goes from one extent into another.
    pub fn list_written(&self, runs: &mut Vec<Run>) {
        runs.clear();
        for extent in &self.extents {
            let first = runs.len();
            extent.each_marked(WRITE_MARKS, |bytes| {
                if !runs[first..].last_mut().is_some_and(|run| run.extend(&bytes)) {
                    runs.push(Run::of(bytes));
                }
            });
        }
    }

    /// The copy of a piece of a written run.
    pub fn copy_of(&self, piece: &Range<u64>) -> &[u8] {
        self.holding(piece).first().map_or(&[], |extent| extent.plane(0, piece))
    }

    /// Stores what the chunk has written.
    ///
    /// # Safety
    /// `runs` are from [`Overlay::list_written`], are writable, and nothing else stores to them meanwhile.
    pub unsafe fn apply(&self, runs: &[Run]) {
        let mut extents = self.extents.iter().peekable();
        for run in runs {
            while extents.next_if(|extent| extent.bytes.end <= run.start).is_some() {}
            let delta = extents.peek().map_or(0, |extent| extent.delta);
            let starts = (0..run.count).map(|number| run.start + number * run.stride);
            // SAFETY: the caller's promise, and the copy is in the pool.
            let copy = |start: u64, len: usize| unsafe {
                std::ptr::copy_nonoverlapping(start.wrapping_add_signed(delta) as *const u8, start as *mut u8, len)
            };
            match run.len {
                4 => starts.for_each(|start| copy(start, 4)),
                8 => starts.for_each(|start| copy(start, 8)),
                len => starts.for_each(|start| copy(start, len as usize)),
            }
        }
    }
}

impl Extent {
    /// Gives a new extent its contents, with those of the ones that it replaces.
    fn begin(&self, joined: &[Extent], is_observed: bool) -> Result<(), Setback> {
        [WRITE_MARKS, READ_MARKS].into_iter().for_each(|plane| self.plane(plane, &self.bytes).fill(0));
        if self.is_filled {
            if is_observed {
                traps::copy(self.bytes.start, self.plane(0, &self.bytes)).then_some(()).ok_or(Setback::Fault)?;
            } else {
                traps::can_read(&self.bytes).then_some(()).ok_or(Setback::Fault)?;
                // SAFETY: they were just found readable.
                self.plane(0, &self.bytes).copy_from_slice(unsafe { shared(&self.bytes) });
            }
            self.keep_first_values();
        }
        for old in joined {
            let take =
                |plane: i64, bytes: &Range<u64>| self.plane(plane, bytes).copy_from_slice(old.plane(plane, bytes));
            take(WRITE_MARKS, &old.bytes);
            if old.is_filled {
                [0, READ_MARKS]
                    .into_iter()
                    .chain(self.has_first_values.then_some(FIRST_VALUES))
                    .for_each(|plane| take(plane, &old.bytes));
            } else {
                old.each_marked(WRITE_MARKS, |bytes| take(0, &bytes));
            }
        }
        Ok(())
    }

    /// As translated code marks a load.
    pub fn mark_read(&self, bytes: &Range<u64>) {
        let written = self.plane(WRITE_MARKS, bytes);
        // Scratch has usually been written.
        if memchr::memchr(0, written).is_some() {
            self.plane(READ_MARKS, bytes).iter_mut().zip(written).for_each(|(read, written)| *read |= !*written);
        }
    }

    pub fn mark_written(&self, bytes: &Range<u64>) {
        self.plane(WRITE_MARKS, bytes).fill(WRITTEN);
    }
}
