//! A loop's state at its site: the registers, the cells and the floating-point unit.

use crate::floats::FloatUnit;
use crate::overlay::shared;
use crate::runs::Run;
use crate::setback::Setback;
use crate::territory::Territory;
use crate::traps;
use outboard_translate::{Anchors, Cell, Plan, RBP, REGISTER_BYTES, RSP, Span, Start};
use std::ops::Range;

/// A thread that stands at the site.
#[derive(Clone)]
pub struct Thread {
    /// Numbered as spans are.
    pub registers: [u8; REGISTER_BYTES as usize],
    pub floats: FloatUnit,
    pub thread_pointer: u64,
    pub errno: i32,
    pub blocked_signals: u64,
}

#[derive(Clone)]
pub struct State {
    pub bytes: Vec<u8>,
    pub floats: FloatUnit,
}

/// Where a plan's cells are in one launch.
pub struct CellPlaces {
    /// In the order of their addresses.
    all: Vec<(Range<u64>, Cell)>,
    /// Without the bytes that an earlier one has too.
    apart: Vec<(Range<u64>, Cell)>,
    written: Vec<(Range<u64>, Cell)>,
}

pub fn value_at(bytes: &[u8], span: Span) -> u64 {
    bytes[span.range()].iter().rev().fold(0, |value, byte| value << 8 | u64::from(*byte))
}

impl Thread {
    pub fn anchors(&self) -> Anchors {
        Anchors {
            thread_pointer: self.thread_pointer,
            stack_pointer: self.register(RSP),
            frame_pointer: self.register(RBP),
        }
    }
}

impl Start for Thread {
    fn register(&self, number: u32) -> u64 {
        value_at(&self.registers, Span::general(number))
    }

    fn thread_pointer(&self) -> u64 {
        self.thread_pointer
    }

    /// Traps must be set.
    fn load(&self, address: u64, len: u32) -> Option<u64> {
        let bytes = Some(address..address.checked_add(len.into())?).filter(traps::can_read)?;
        // SAFETY: they were just found readable.
        Some(value_at(unsafe { shared(&bytes) }, Span { start: 0, len }))
    }
}

impl State {
    pub fn value(&self, span: Span) -> u64 {
        value_at(&self.bytes, span)
    }

    pub fn set_value(&mut self, span: Span, value: u64) {
        self.bytes[span.range()].copy_from_slice(&value.to_le_bytes()[..span.len as usize]);
    }

    pub fn take(&mut self, spans: &[Span], from: &[u8]) {
        spans.iter().for_each(|span| self.bytes[span.range()].copy_from_slice(&from[span.range()]));
    }

    pub fn copy_from(&mut self, other: &State) {
        self.bytes.clone_from(&other.bytes);
        self.floats = other.floats;
    }
}

impl CellPlaces {
    /// Fails if a cell that is written has the memory of another now, or one is in a callee's frame. Traps must be set.
    pub fn new(plan: &Plan, thread: &Thread) -> Result<CellPlaces, Setback> {
        let (anchors, mut evaluate, mut territory) =
            (thread.anchors(), plan.terms.evaluator(thread), Territory::default());
        let boundary = anchors.stack_pointer.wrapping_add_signed(plan.boundary);
        let place = |cell: &Cell| {
            let Some(pointer) = cell.pointer else {
                return Some(cell.location.bytes(&anchors))
                    .filter(|own| !cell.location.is_in_frame() || own.start >= boundary);
            };
            let start = evaluate(pointer)?;
            let bytes = start..start.checked_add(cell.span.len.into())?;
            // An instruction that needs its operand aligned must fault if the original would.
            let is_aligned_alike =
                cell.alignment < 16 || (start as u32).wrapping_sub(cell.span.start).is_multiple_of(cell.alignment);
            (is_aligned_alike && territory.around(&bytes, false).is_ok()).then_some(bytes)
        };
        let places = plan.cells.iter().map(place).zip(&plan.cells);
        let mut all: Vec<(Range<u64>, Cell)> = places
            .map(|(place, cell)| Ok((place.ok_or(Setback::Aliased(cell.location))?, *cell)))
            .collect::<Result<_, _>>()?;
        all.sort_unstable_by_key(|(bytes, _)| bytes.start);
        let mut apart: Vec<(Range<u64>, Cell)> = Vec::with_capacity(all.len());
        for (bytes, cell) in &all {
            let Some((known, other)) = apart.last().filter(|(known, _)| known.end > bytes.start) else {
                apart.push((bytes.clone(), *cell));
                continue;
            };
            if cell.is_written || other.is_written {
                return Err(Setback::Aliased(if cell.is_written { cell } else { other }.location));
            }
            if known.end < bytes.end {
                let span = cell.span.part((known.end - bytes.start) as u32..cell.span.len);
                apart.push((known.end..bytes.end, Cell { span, ..*cell }));
            }
        }
        Ok(CellPlaces { written: all.iter().filter(|(_, cell)| cell.is_written).cloned().collect(), apart, all })
    }

    /// Traps must be set.
    pub fn load(&self, plan: &Plan, thread: &Thread) -> Result<State, Setback> {
        let mut bytes = vec![0; plan.frame_cells.end];
        bytes[..thread.registers.len()].copy_from_slice(&thread.registers);
        for (place, cell) in &self.all {
            let is_usable = if cell.is_written { traps::can_write(place) } else { traps::can_read(place) };
            is_usable.then_some(()).ok_or(Setback::Aliased(cell.location))?;
            // SAFETY: they were just found readable.
            bytes[cell.span.range()].copy_from_slice(unsafe { shared(place) });
        }
        Ok(State { bytes, floats: thread.floats })
    }

    /// # Safety
    /// [`CellPlaces::load`] has succeeded in this launch, and the state is one that the original would have reached.
    pub unsafe fn store(&self, state: &State) {
        for (address, value) in
            self.written.iter().flat_map(|(place, cell)| place.clone().zip(&state.bytes[cell.span.range()]))
        {
            // SAFETY: the caller's promise.
            unsafe {
                if (address as *const u8).read() != *value {
                    (address as *mut u8).write(*value);
                }
            }
        }
    }

    pub fn written(&self) -> impl Iterator<Item = Range<u64>> {
        self.written.iter().map(|(place, _)| place.clone())
    }

    /// Those among the bytes that an access must keep off: all for a store, and the written ones for a load.
    pub fn within(&self, bytes: &Range<u64>, is_store: bool) -> impl Iterator<Item = &(Range<u64>, Cell)> {
        let (cells, end) = (if is_store { &self.apart } else { &self.written }, bytes.end);
        cells[cells.partition_point(|(place, _)| place.end <= bytes.start)..]
            .iter()
            .take_while(move |(place, _)| place.start < end)
    }

    pub fn met_by(&self, run: &Run, is_store: bool) -> Option<&(Range<u64>, Cell)> {
        self.within(&run.hull(), is_store).find(|(place, _)| run.touches(place.clone()))
    }
}
