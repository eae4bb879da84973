//! Keeps a launch's stores from whatever could see them, until they are known to be the original's.
//!
//! A kernel that escapes has stored to cells that the original may never touch. Those may be another thread's, or lie
//! past the array's end in memory that the agent itself is using. So it writes to copies, which are committed if it
//! ends well.

use super::hazards::Exposure;
use super::shadow::{CopyRequest, Filling, Shadow};
use outboard_contract::{AccessSets, Binding, Bound, Guard, Plan, Stores};
use outboard_os::Mapping;
use outboard_protocol::Extents;
use std::sync::Mutex;

pub struct StoreBuffer {
    stores: Stores,
    written: AccessSets,
    write_only: Vec<usize>,
    /// The last shadow's memory, whose pages are already there.
    spare: Mutex<Option<Mapping>>,
}

/// The stores of one launch.
#[derive(Default)]
pub struct Held {
    shadow: Option<Shadow>,
    /// For each copy, the bytes that the launch writes if those are known exactly.
    written: Vec<Option<Extents>>,
}

impl StoreBuffer {
    pub fn new(stores: Stores, plan: &Plan) -> StoreBuffer {
        StoreBuffer {
            stores,
            written: plan.written.clone(),
            write_only: plan.write_only.clone(),
            spare: Mutex::default(),
        }
    }

    pub fn may_escape(&self) -> bool {
        self.stores.may_escape
    }

    /// Whether the order in which the results appear may matter.
    pub fn is_order_seen(&self, exposure: Exposure) -> bool {
        !self.stores.possible_flags.is_empty() && exposure.is_seen_by_others()
    }

    /// Whether it may matter in a way that copies cannot keep.
    pub fn needs_original(&self, exposure: Exposure) -> bool {
        self.stores.has_flag_field && exposure.is_seen_by_others()
    }

    /// May point the launch at copies. `None` if memory has run out.
    ///
    /// # Safety
    /// The launch's arrays are readable, and those that it writes are writable.
    pub unsafe fn hold(&self, guard: &Guard, bound: &mut Bound, exposure: Exposure) -> Option<Held> {
        let flags = &self.stores.possible_flags;
        let mut arrays = Vec::new();
        if self.stores.may_escape {
            let is_data = |at: &usize| {
                matches!(&guard.arrays[*at], (array, Binding::Address(_)) if array.writable) && !flags.contains(at)
            };
            arrays.extend((0..guard.arrays.len()).filter(is_data));
        } else if !self.is_order_seen(exposure) {
            return Some(Held::default());
        }
        arrays.extend(flags);
        arrays.retain(|array| bound.footprints[*array].is_some());
        let written: Vec<Option<Extents>> = arrays.iter().map(|array| self.exactly(*array, guard, bound)).collect();
        let request = |(&array, written): (&usize, &Option<Extents>)| {
            let filling = match written {
                None => Filling::ValuesTwice,
                Some(_) if self.write_only.contains(&array) => Filling::Anything,
                Some(_) => Filling::Values,
            };
            CopyRequest { array, ty: guard.arrays[array].0.ty, filling }
        };
        let requests: Vec<_> = arrays.iter().zip(&written).map(request).collect();
        let spare = self.spare.try_lock().ok().and_then(|mut spare| spare.take());
        // SAFETY: the caller's promise.
        Some(Held { shadow: Some(unsafe { Shadow::new(bound, &requests, spare) }?), written })
    }

    fn exactly(&self, array: usize, guard: &Guard, bound: &Bound) -> Option<Extents> {
        let cells = &self.written;
        cells.doubtful.iter().all(|cover| cover.array != array).then_some(())?;
        let writes = cells.writes.iter().filter(|cover| cover.array == array).cloned().collect();
        Some(touched(&AccessSets { writes, ..AccessSets::default() }, guard, bound)?.writes)
    }

    /// Leaves the launch's stores in the program's memory, or none of them if it `has_escaped`.
    ///
    /// # Safety
    /// `held` is from `hold`, for the launch that has just ended.
    pub unsafe fn release(&self, held: Held, has_escaped: bool) {
        let Some(shadow) = held.shadow else { return };
        for (copy, written) in shadow.copies.iter().zip(held.written).filter(|_| !has_escaped) {
            let is_flag = self.stores.possible_flags.contains(&copy.array);
            let ranges = written.iter().flat_map(Extents::ranges).map(|own| own.start as usize..own.end as usize);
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
}

/// The bytes that a launch may write. `None` if they are too scattered to list.
pub fn possible_stores(written: &AccessSets, guard: &Guard, bound: &Bound) -> Option<Extents> {
    touched(written, guard, bound).map(|touched| touched.writes.with(&touched.doubtful))
}

pub fn touched(cells: &AccessSets, guard: &Guard, bound: &Bound) -> Option<outboard_contract::Touched> {
    let arrays: Vec<_> = guard.arrays.iter().map(|(array, _)| array.clone()).collect();
    let bases: Vec<i64> = bound.arguments[bound.first_array..].iter().map(|base| *base as i64).collect();
    cells.touched(&arrays, &bound.sizes, &bases)
}
