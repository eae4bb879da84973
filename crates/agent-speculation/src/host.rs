//! A chunk that stands at an inner loop's site, as that loop's proved kernel sees it.

use crate::bulk::{Memory, Use};
use crate::reach::Reach;
use crate::runs::Run;
use crate::sandbox::{Zone, holds};
use crate::setback::Setback;
use crate::state::{CellPlaces, value_at};
use crate::traps;
use crate::windows::Claim;
use outboard_translate::layout::WRITE_MARKS;
use outboard_translate::{Anchors, KernelSite, RBP, RSP, Span};
use std::ops::Range;

/// An array up to the first size is always read from a copy, and one up to the second once a claim on it has failed.
const SMALL_BYTES: u64 = 256;
const MAX_EXACT_BYTES: u64 = 256 << 10;

pub trait InnerKernels: Sync {
    /// Runs as many of the loop's iterations as a kernel may. `None` if the chunk is left in no defined state, and
    /// otherwise whether there were any.
    fn run(&self, site: u64, host: &mut Host) -> Option<bool>;
}

/// Until a mark is written or a value is set, none of its methods changes what the chunk computes.
pub struct Host<'a> {
    reach: Reach<'a>,
    site: &'a KernelSite,
    cells: &'a CellPlaces,
    anchors: Anchors,
    is_exact: bool,
}

impl<'a> Host<'a> {
    pub(crate) fn new(reach: Reach<'a>, site: &'a KernelSite, cells: &'a CellPlaces, anchors: Anchors) -> Host<'a> {
        Host { is_exact: reach.is_exact, reach: Reach { is_exact: true, ..reach }, site, cells, anchors }
    }

    pub fn is_given_up(&self) -> bool {
        traps::is_given_up()
    }

    pub fn thread_pointer(&self) -> u64 {
        self.anchors.thread_pointer
    }

    /// Memory that the kernel may use as it likes, aligned to a page.
    pub fn workspace(&self) -> Range<u64> {
        self.reach.sandbox.machine.workspace()
    }

    /// Where the chunk has a register or a cell.
    fn state(&mut self, span: Span) -> &mut [u8] {
        let (plan, machine) = (self.reach.plan, &mut self.reach.sandbox.machine);
        match span.range().start.checked_sub(plan.frame_cells.start) {
            Some(at) => {
                &mut machine.frame_cells(plan.frame_cells_offset, plan.frame_cells.len())[at..][..span.len as usize]
            }
            None => &mut machine.context_mut().state[span.range()],
        }
    }

    /// Of up to eight bytes, as for all values here.
    pub fn register(&mut self, span: Span) -> Option<u64> {
        let machine = &self.reach.sandbox.machine;
        match span {
            _ if span == Span::general(RSP) => {
                Some(machine.register(RSP).wrapping_add_signed(machine.context().to_original))
            }
            _ if span == Span::general(RBP) && self.site.has_outer_frame_pointer => Some(self.anchors.frame_pointer),
            _ => self.site.may_read(span).then(|| value_at(self.state(span), Span { start: 0, ..span })),
        }
    }

    pub fn may_set_register(&self, span: Span) -> bool {
        self.site.may_write(span)
    }

    pub fn set_register(&mut self, span: Span, value: u64) {
        self.state(span).copy_from_slice(&value.to_le_bytes()[..span.len as usize]);
    }

    /// The inner `None` if the bytes are no cell, and the outer if some are.
    fn cell(&self, bytes: &Range<u64>) -> Option<Option<Span>> {
        let Some((place, cell)) = self.cells.within(bytes, true).next() else { return Some(None) };
        holds(place, bytes)
            .then(|| Some(cell.span.part((bytes.start - place.start) as u32..(bytes.end - place.start) as u32)))
    }

    pub fn load(&mut self, bytes: &Range<u64>) -> Option<u64> {
        if let Some(span) = self.cell(bytes)? {
            return self.register(span);
        }
        let (start, len) =
            (self.reach.locate(self.site.node, bytes, Use::Read).ok()?, (bytes.end - bytes.start) as u32);
        // SAFETY: `locate` has vouched for them.
        Some(value_at(unsafe { std::slice::from_raw_parts(start as *const u8, len as usize) }, Span { start: 0, len }))
    }

    pub fn may_store(&self, bytes: &Range<u64>) -> bool {
        self.cell(bytes).is_some_and(|cell| cell.is_none_or(|span| self.site.may_write(span)))
    }

    pub fn store(&mut self, bytes: &Range<u64>, value: u64) -> Option<()> {
        match self.cell(bytes)? {
            Some(span) => self.set_register(span, value),
            None => {
                let start = self.reach.locate(self.site.node, bytes, Use::Write).ok()?;
                // SAFETY: `locate` has vouched for them.
                unsafe {
                    (start as *mut u8).copy_from(value.to_le_bytes().as_ptr(), (bytes.end - bytes.start) as usize)
                };
            }
        }
        Some(())
    }

    /// Gives how far from an array's own address the kernel finds it, with its present values and without a fault. It
    /// may move arrays that have been placed, unless each has been placed before.
    pub fn place(&mut self, array: Run, is_written: bool) -> Option<i64> {
        let (hull, node, sandbox) = (array.hull(), self.site.node, &mut self.reach.sandbox);
        let is_copied = is_written
            || hull.end - hull.start <= if self.is_exact { MAX_EXACT_BYTES } else { SMALL_BYTES }
            || sandbox.overlay.has_mark(WRITE_MARKS, &array);
        if is_copied || sandbox.zone_of(&hull).ok()?.0 != Zone::Shared {
            let start = self.reach.locate(node, &hull, Use::Fill).ok()?;
            (!is_written).then(|| array.pieces().for_each(|piece| self.mark(&piece, false)));
            return Some(start.wrapping_sub(hull.start) as i64);
        }
        sandbox.territory.around(&hull, false).ok()?;
        let claims = &mut self.reach.windows.claims;
        let is_known = claims.iter().rev().take(16).any(|claim| claim.node == node && claim.run == array);
        (is_known || traps::can_read(&hull)).then_some(())?;
        claims.extend((!is_known).then_some(Claim { node, run: array, is_late: false, writes: false }));
        Some(0)
    }

    /// For bytes of an array that has been placed.
    pub fn mark(&mut self, bytes: &Range<u64>, is_written: bool) {
        for extent in self.reach.sandbox.overlay.holding(bytes) {
            if is_written { extent.mark_written(bytes) } else { extent.mark_read(bytes) }
        }
    }
}

/// How a seat's stops for kernels have gone in a launch.
#[derive(Clone, Copy, Default)]
pub struct Stops {
    fruitful: u64,
    idle: u64,
}

impl Stops {
    /// The original's last iterations make a few idle ones after each launch.
    pub(crate) fn note(&mut self, site: &KernelSite, has_run: Option<bool>) -> Result<(), Setback> {
        *if has_run.ok_or(Setback::Fault)? { &mut self.fruitful } else { &mut self.idle } += 1;
        (self.idle <= 8 * self.fruitful + 32).then_some(()).ok_or(Setback::IdleKernel(site.node))
    }
}
