//! Keeps a launch's stores from whatever could see them, until they are known to be the original's.
//!
//! A kernel that escapes has stored to cells that the original may never touch. Putting their old values back is safe
//! only if nothing else uses that memory. Otherwise the kernel writes to copies, which are committed if it ends well.

use crate::hazards::Exposure;
use crate::shadow::{Filling, Shadow};
use outboard_link::{Binding, Bound, Guard, Stores, Traffic};
use outboard_runtime::Mapping;
use outboard_wire::Extents;
use std::ops::Range;
use std::sync::Mutex;

/// Copying this much takes about as long as finding out that there is no need to.
const CHEAP_COPY_BYTES: usize = 128 << 10;

pub struct Shield {
    stores: Stores,
    written: Traffic,
    /// The last shadow's memory, whose pages are already there.
    spare: Mutex<Option<Mapping>>,
}

/// The stores of one launch.
pub enum Held {
    Nothing,
    /// They go to the program's memory, which held these bytes.
    Saved {
        ranges: Vec<Range<u64>>,
        bytes: Vec<u8>,
    },
    /// For each copy, the bytes that the launch writes if those are known exactly.
    Shadowed {
        shadow: Shadow,
        written: Vec<Option<Extents>>,
    },
}

impl Shield {
    pub fn new(stores: Stores, written: Traffic) -> Shield {
        Shield { stores, written, spare: Mutex::default() }
    }

    /// Whether the order in which the results appear may matter.
    pub fn is_order_seen(&self, exposure: Exposure) -> bool {
        !self.stores.possible_flags.is_empty() && exposure.is_seen_by_others()
    }

    /// May point the launch at copies. `None` if memory has run out.
    ///
    /// # Safety
    /// The launch's arrays are readable, and those that it writes are writable.
    pub unsafe fn hold(&self, guard: &Guard, bound: &mut Bound, exposure: Exposure) -> Option<Held> {
        let flags = &self.stores.possible_flags;
        let mut arrays = Vec::new();
        if self.stores.may_be_void {
            let bytes: usize = guard.written(&bound.footprints).map(|footprint| footprint.size()).sum();
            if bytes > CHEAP_COPY_BYTES
                && exposure.is_unobserved()
                // SAFETY: the caller's promise.
                && let Some(saved) = unsafe { self.save(guard, bound) }
            {
                return Some(saved);
            }
            let is_data = |at: &usize| {
                matches!(&guard.arrays[*at], (array, Binding::Address(_)) if array.writable) && !flags.contains(at)
            };
            arrays.extend((0..guard.arrays.len()).filter(is_data));
        } else if !self.is_order_seen(exposure) {
            return Some(Held::Nothing);
        }
        arrays.extend(flags);
        arrays.retain(|array| bound.footprints[*array].is_some());
        let written: Vec<Option<Extents>> = arrays.iter().map(|array| self.exactly(*array, guard, bound)).collect();
        let request = |(&array, written): (&usize, &Option<Extents>)| {
            let filling = match written {
                None => Filling::ValuesTwice,
                Some(_) if self.stores.write_only.contains(&array) => Filling::Anything,
                Some(_) => Filling::Values,
            };
            (array, guard.arrays[array].0.ty, filling)
        };
        let requests: Vec<_> = arrays.iter().zip(&written).map(request).collect();
        let spare = self.spare.try_lock().ok().and_then(|mut spare| spare.take());
        // SAFETY: the caller's promise.
        Some(Held::Shadowed { shadow: unsafe { Shadow::new(bound, &requests, spare) }?, written })
    }

    /// # Safety
    /// As for `hold`.
    unsafe fn save(&self, guard: &Guard, bound: &Bound) -> Option<Held> {
        let ranges = possible_stores(&self.written, guard, bound)?.ranges().to_vec();
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(ranges.iter().map(|range| (range.end - range.start) as usize).sum()).ok()?;
        for range in &ranges {
            // SAFETY: the range is in an array of the launch.
            bytes.extend_from_slice(unsafe {
                std::slice::from_raw_parts(range.start as *const u8, (range.end - range.start) as usize)
            });
        }
        Some(Held::Saved { ranges, bytes })
    }

    fn exactly(&self, array: usize, guard: &Guard, bound: &Bound) -> Option<Extents> {
        let cells = &self.written;
        cells.doubtful.iter().all(|cover| cover.array != array).then_some(())?;
        let writes = cells.writes.iter().filter(|cover| cover.array == array).cloned().collect();
        Some(touched(&Traffic { writes, ..Traffic::default() }, guard, bound)?.writes)
    }

    /// Leaves the launch's stores in the program's memory, or none of them if it `is_void`.
    ///
    /// # Safety
    /// `held` is from `hold`, for the launch that has just ended.
    pub unsafe fn release(&self, held: Held, is_void: bool) {
        match held {
            Held::Saved { ranges, bytes } if is_void => {
                let mut rest = &bytes[..];
                for range in ranges {
                    let own;
                    (own, rest) = rest.split_at((range.end - range.start) as usize);
                    // SAFETY: the range is writable, and nothing else uses it.
                    unsafe { std::ptr::copy_nonoverlapping(own.as_ptr(), range.start as *mut u8, own.len()) };
                }
            }
            Held::Shadowed { shadow, written } => {
                for (copy, written) in shadow.copies.iter().zip(written).filter(|_| !is_void) {
                    let is_flag = self.stores.possible_flags.contains(&copy.array);
                    let ranges =
                        written.iter().flat_map(Extents::ranges).map(|own| own.start as usize..own.end as usize);
                    // SAFETY: the launch has run to its end, so the original would make the same stores.
                    unsafe {
                        match written {
                            None => copy.footprint.pieces().for_each(|piece| copy.commit_elements(piece)),
                            Some(_) if is_flag => ranges.for_each(|range| copy.commit_elements(range)),
                            Some(_) => ranges.for_each(|range| copy.commit(range)),
                        }
                    }
                    // Long copies use stores that a later one may overtake.
                    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
                }
                if let Ok(mut spare) = self.spare.try_lock() {
                    *spare = Some(shadow.memory);
                }
            }
            Held::Nothing | Held::Saved { .. } => {}
        }
    }
}

/// The bytes that a launch may write. `None` if they are too scattered to list.
pub fn possible_stores(written: &Traffic, guard: &Guard, bound: &Bound) -> Option<Extents> {
    touched(written, guard, bound).map(|touched| touched.writes.with(&touched.doubtful))
}

fn touched(cells: &Traffic, guard: &Guard, bound: &Bound) -> Option<outboard_link::Touched> {
    let arrays: Vec<_> = guard.arrays.iter().map(|array| array.0.clone()).collect();
    let bases: Vec<i64> = bound.arguments[bound.first_array..].iter().map(|base| *base as i64).collect();
    cells.touched(&arrays, &bound.sizes, &bases)
}
