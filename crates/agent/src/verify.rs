//! `--verify`: runs the kernel on copies, lets the original run the same iterations, and compares.

use crate::context::Context;
use crate::launch::Variant;
use crate::memory;
use outboard_ir::Type;
use outboard_link::{Bound, Cell, Footprint, Machine};
use outboard_runtime::{FloatState, Mapping, Outcome};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

/// Stands for the flags of an engine that raises none.
pub const UNKNOWN_FLAGS: u32 = u32::MAX;

struct Expected {
    /// Tells the thread and the call.
    stack: u64,
    visits_left: u64,
    arrays: Vec<(Footprint, Type, Mapping)>,
    cells: Vec<(Cell, usize, u64)>,
    flags: u32,
}

#[derive(Default)]
pub struct Verifier(Mutex<Option<Expected>>);

fn same(ty: Type, a: u64, b: u64) -> bool {
    let is_nan = |bits: u64| ty.is_float() && bits & !ty.sign_bit() > ty.encode(f64::INFINITY);
    a == b || is_nan(a) && is_nan(b)
}

impl Verifier {
    pub fn begin(
        &self,
        variant: &Variant,
        context: &Context,
        mut bound: Bound,
        count: u64,
        run: impl FnOnce(&Context, &mut Bound) -> Option<(Outcome, Vec<u64>)>,
    ) -> Option<()> {
        let mut slot = self.0.try_lock().ok().filter(|slot| slot.is_none())?;
        let mut arrays = Vec::new();
        for (at, (array, _)) in variant.guard.arrays.iter().enumerate().filter(|(_, (array, _))| array.writable) {
            let Some(footprint) = bound.footprints[at] else { continue };
            let (start, len) = (footprint.start as usize, (footprint.end - footprint.start) as usize);
            let copy = Mapping::private(len).filter(|_| memory::readable(start, len) == len)?;
            // SAFETY: the source was just found readable, and the copy is ours and as long.
            unsafe { std::ptr::copy_nonoverlapping(start as *const u8, copy.address() as *mut u8, len) };
            let pointer = &mut bound.arguments[bound.first_array + at];
            *pointer = pointer.wrapping_add(copy.address().wrapping_sub(start) as u64);
            arrays.push((footprint, array.ty, copy));
        }
        let (outcome, cells) = run(context, &mut bound)?;
        let cells = variant.changes(context, count, &cells);
        *slot = Some(Expected {
            stack: context.stack_pointer(),
            visits_left: count * variant.guard.period,
            arrays,
            cells,
            flags: outcome.flags,
        });
        Some(())
    }

    /// Whether the original has yet to catch up. When it has, the results are compared.
    pub fn is_waiting(&self, variant: &Variant, context: &Context) -> bool {
        let Ok(mut slot) = self.0.lock() else { return true };
        let Some(expected) = slot.as_mut() else { return false };
        if expected.stack == context.stack_pointer() {
            expected.visits_left -= 1;
        }
        if let Some(expected) = slot.take_if(|expected| expected.visits_left == 0)
            && !expected.is_met(context)
        {
            variant.counters.mismatches.fetch_add(1, Relaxed);
        }
        slot.is_some()
    }
}

impl Expected {
    fn is_met(&self, context: &Context) -> bool {
        let cell_matches = |(cell, len, bits): &(Cell, usize, u64)| {
            context.cell(*cell, *len).is_some_and(|found| same(Type::float(*len).unwrap_or(Type::I64), found, *bits))
        };
        let array_matches = |(footprint, ty, copy): &(Footprint, Type, Mapping)| {
            let len = (footprint.end - footprint.start) as usize;
            let (pitch, width) = footprint.rows.map_or((len, len), |(pitch, width)| (pitch as usize, width as usize));
            let element = |base: usize, offset: usize| {
                let mut bytes = [0; 8];
                // SAFETY: both ranges were readable when the copy was made, and the nest has only written to them since.
                unsafe { std::ptr::copy_nonoverlapping((base + offset) as *const u8, bytes.as_mut_ptr(), ty.bytes()) };
                u64::from_le_bytes(bytes)
            };
            let mut offsets = (0..len).step_by(pitch).flat_map(|row| (row..len.min(row + width)).step_by(ty.bytes()));
            offsets.all(|offset| same(*ty, element(footprint.start as usize, offset), element(copy.address(), offset)))
        };
        let flags_match =
            self.flags == UNKNOWN_FLAGS || (context.float_state().mxcsr ^ self.flags) & FloatState::VISIBLE_FLAGS == 0;
        flags_match && self.cells.iter().all(cell_matches) && self.arrays.iter().all(array_matches)
    }
}
