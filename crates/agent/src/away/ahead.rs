//! Takes a nest through many launches on another engine, while the thread's registers stay where the trip began.

use super::{Pace, Slice, Trip};
use crate::context::Context;
use crate::launch::{FIRST_SLICE_WORK, Variant};
use outboard_contract::{Admitted, Binding, Cell, Footprint, Machine};

/// A simulator may be a million times slower than the cores.
const FIRST_SIMULATED_WORK: u64 = 1 << 20;

/// The thread as it will be once the trip's launches count. What only the engine knows cannot be read.
struct Ahead<'a> {
    context: &'a Context,
    trip: &'a Trip<'a>,
    /// Each cell that changes, with its length and its value if that is known.
    changes: Vec<(Cell, usize, Option<u64>)>,
}

/// How many bytes `later` is after `cell`.
fn distance(cell: Cell, later: Cell) -> Option<i64> {
    match (cell, later) {
        (Cell::Register(a), Cell::Register(b)) => Some(b as i64 - a as i64),
        (Cell::Frame(a), Cell::Frame(b)) => Some(b - a),
        _ => None,
    }
}

impl Machine for Ahead<'_> {
    fn register(&self, offset: usize, len: usize) -> u64 {
        self.context.register(offset, len)
    }

    fn load(&self, address: u64, len: usize) -> Option<u64> {
        self.context.load(address, len).filter(|_| !self.trip.has_changed(address, len))
    }

    fn is_readable(&self, pages: std::ops::Range<u64>) -> bool {
        self.context.is_readable(pages)
    }

    fn module_base(&self) -> u64 {
        self.context.module_base()
    }

    fn cell(&self, cell: Cell, len: usize) -> Option<u64> {
        let mut bytes = self.context.cell(cell, len)?.to_le_bytes();
        for (changed, changed_len, value) in &self.changes {
            let Some(start) = distance(cell, *changed) else { continue };
            for at in (0..len as i64).filter(|at| (start..start + *changed_len as i64).contains(at)) {
                bytes[at as usize] = (*value)?.to_le_bytes()[(at - start) as usize];
            }
        }
        Some(u64::from_le_bytes(bytes))
    }
}

impl Variant {
    /// Gives how many iterations were done and their flags, and brings the carried `cells` up to date. `None` means
    /// that nothing has changed.
    pub fn travel(
        &self,
        mut trip: Trip,
        context: &Context,
        admitted: &Admitted,
        cells: &mut [u64],
    ) -> Option<(u64, u32)> {
        let carried = Footprint::bytes(cells.as_ptr().addr() as i128, size_of_val(cells) as i128);
        let mut total = admitted.iterations;
        while !trip.lay_out(self.guard.footprints(admitted, total).into_iter().flatten().chain([carried])) {
            total /= 2;
            if total == 0 {
                trip.note_too_large();
                return None;
            }
        }
        let (first_work, mut done) = (if trip.is_simulated() { FIRST_SIMULATED_WORK } else { FIRST_SLICE_WORK }, 0);
        let unknown = Pace::default();
        loop {
            let steps = self.guard.steps.len();
            let changes =
                crate::cells::changes(&self.guard, context, done, cells).into_iter().enumerate().filter(|_| done > 0);
            let changes = changes.map(|(at, (cell, len, bits))| (cell, len, (at < steps).then_some(bits))).collect();
            let ahead = Ahead { context, trip: &trip, changes };
            let mut next = || {
                let admitted = self.guard.admit(&ahead).ok().filter(|admitted| admitted.iterations >= total - done)?;
                let (pace, budget) =
                    if trip.takes_whole_calls() { (&unknown, u64::MAX / 4) } else { (trip.pace(), first_work) };
                let (count, work) = self.slice(&admitted, total - done, pace, budget, trip.terms.granule);
                let mut bound = self.guard.bind(&ahead, &admitted, count).ok()?;
                for (at, _) in
                    self.guard.arrays.iter().enumerate().filter(|array| matches!(array.1.1, Binding::Cell(_)))
                {
                    bound.arguments[bound.first_array + at] =
                        cells.as_mut_ptr().wrapping_add(at).expose_provenance() as u64;
                }
                Some((count, trip.prepare(&Slice { arguments: &bound.arguments, work })?, work))
            };
            let next = (done == 0 || !trip.should_end(&self.pace)).then(&mut next).flatten();
            done += next.as_ref().map(|next| next.0).or((done > 0).then_some(0))?;
            let goes_home = next.is_none() || done == total;
            // SAFETY: the guard has bound the launch for the state that the earlier ones leave.
            unsafe { trip.call(next.map(|(_, launch, work)| (launch, work)), goes_home) }?;
            if goes_home {
                return Some((done, trip.end()));
            }
        }
    }
}
