//! Takes a nest through many launches on another engine, while the thread's registers stay where the offload began.

use crate::call::AdmittedCall;
use crate::launch::cells::{self, Change};
use outboard_agent_offload::Offload;
use outboard_agent_patch::Context;
use outboard_chooser::slices;
use outboard_contract::{Cell, Footprint, Machine};

/// A simulator may be a million times slower than the cores, so its first launch is short. A judgement.
const FIRST_SIMULATED_BUDGET: u64 = 1 << 20;

/// The thread as it will be once the offload's launches count. What only the engine knows cannot be read.
struct Ahead<'a> {
    context: &'a Context,
    offload: &'a Offload<'a>,
    /// The cells that have changed. Those that the engine carries come after the `known` ones, and have stale bits.
    changes: Vec<Change>,
    known: usize,
}

/// What an offload has done.
pub struct Done {
    pub iterations: u64,
    /// The thread's exception flags after it.
    pub flags: u32,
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
        self.context.load(address, len).filter(|_| !self.offload.has_changed(address, len))
    }

    fn is_readable(&self, pages: std::ops::Range<u64>) -> bool {
        self.context.is_readable(pages)
    }

    fn module_base(&self) -> u64 {
        self.context.module_base()
    }

    fn cell(&self, cell: Cell, len: usize) -> Option<u64> {
        let mut bytes = self.context.cell(cell, len)?.to_le_bytes();
        for (number, change) in self.changes.iter().enumerate() {
            let Some(start) = distance(cell, change.cell) else { continue };
            for at in (0..len as i64).filter(|at| (start..start + change.len as i64).contains(at)) {
                (number < self.known).then_some(())?;
                bytes[at as usize] = change.bits.to_le_bytes()[(at - start) as usize];
            }
        }
        Some(u64::from_le_bytes(bytes))
    }
}

/// Brings the `carried` values up to date, of which there is one for each array. `None` means that nothing has changed.
pub fn run_launches(call: &AdmittedCall, mut offload: Offload, context: &Context, carried: &mut [u64]) -> Option<Done> {
    let (kernel, guard) = (call.kernel, &call.kernel.guard);
    let carried_bytes = Footprint::bytes(carried.as_ptr().addr() as i128, size_of_val(carried) as i128);
    let mut total = call.admitted.iterations;
    while !offload.lay_out(guard.footprints(&call.admitted, total).into_iter().flatten().chain([carried_bytes])) {
        total /= 2;
        if total == 0 {
            offload.note_too_large();
            return None;
        }
    }
    let first_budget = if offload.is_simulated() { FIRST_SIMULATED_BUDGET } else { slices::FIRST_BUDGET };
    let mut done = 0;
    loop {
        let changes = if done > 0 { cells::changes(guard, context, done, carried) } else { Vec::new() };
        let ahead = Ahead { context, offload: &offload, changes, known: guard.steps.len() };
        let mut prepare_next = || {
            let admitted = guard.admit(&ahead).ok().filter(|admitted| admitted.iterations >= total - done)?;
            let budget = if offload.takes_whole_calls() {
                slices::NO_LIMIT
            } else {
                slices::budget(offload.throughput(), first_budget)
            };
            let slice = kernel.slice(&admitted, total - done, budget, offload.granule());
            let mut bound = guard.bind(&ahead, &admitted, slice.iterations).ok()?;
            cells::point_at(guard, &mut bound, carried);
            Some((slice.iterations, offload.prepare(&bound.arguments, slice.work)?))
        };
        let goes_on = done == 0 || !offload.should_end(&kernel.on_cores);
        let (iterations, launch) = goes_on.then(&mut prepare_next).flatten().unzip();
        if done == 0 && launch.is_none() {
            return None;
        }
        done += iterations.unwrap_or(0);
        let is_last = launch.is_none() || done == total;
        // SAFETY: the guard has bound the launch for the state that the earlier ones leave.
        unsafe { offload.request(launch, is_last) }?;
        if is_last {
            return Some(Done { iterations: done, flags: offload.end() });
        }
    }
}
