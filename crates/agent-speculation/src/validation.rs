//! The checks of what a chunk has touched: against itself, and against the chunks before it.

use crate::chunk::{Chunk, Setting};
use crate::overlay::Overlay;
use crate::runs::{Run, around, first_meeting};
use crate::safeguard::Safeguard;
use crate::setback::Setback;
use crate::summary::Summary;
use crate::territory::has_no_seam;
use crate::traps;
use crate::windows::Claim;
use outboard_translate::layout::{READ_MARKS, WRITE_MARKS};
use outboard_translate::overlap;

/// The memory that a chunk changes.
#[derive(Clone, Default)]
pub struct Footprint {
    /// Exactly, in order.
    pub written: Vec<Run>,
    /// What its replay may store to, in no order. That is done before the next chunk is judged.
    pub late: Vec<Run>,
    /// For each of the chunk's extents, whether it has read anything there that it had not written.
    has_reads: Vec<bool>,
}

impl Footprint {
    pub fn copy_from(&mut self, other: &Footprint) {
        self.written.clone_from(&other.written);
        self.late.clone_from(&other.late);
    }
}

/// What a chunk needs of an earlier one whose stores it may not have seen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Relation {
    Apart,
    /// Both store to some bytes, so the earlier must do so first.
    StoresAfter,
    /// It has read bytes that the earlier stores to, and is right only if their values stay the same.
    ReadsAfter,
}

fn ensure(holds: bool, otherwise: Setback) -> Result<(), Setback> {
    holds.then_some(()).ok_or(otherwise)
}

fn keeps_off_cells(setting: &Setting, overlay: &Overlay) -> Result<(), Setback> {
    for extent in overlay.extents().iter().filter(|_| Safeguard::Cells.is_on()) {
        for (place, cell) in setting.cells.within(&extent.bytes, true) {
            let is_reached =
                extent.has_mark(WRITE_MARKS, place) || cell.is_written && extent.has_mark(READ_MARKS, place);
            ensure(!is_reached, Setback::Aliased(cell.location))?;
        }
    }
    Ok(())
}

fn can_write_all(runs: &[Run]) -> bool {
    let (mut probed, page) = (u64::MAX, outboard_os::PAGE as u64);
    let is_dense = |run: &Run| run.stride <= page;
    let mut parts = runs.iter().flat_map(|run| if is_dense(run) { Run::of(run.hull()) } else { *run }.pieces());
    parts.all(|bytes| {
        bytes.start / page == std::mem::replace(&mut probed, (bytes.end - 1) / page) && bytes.start / page == probed
            || traps::can_write(&bytes)
    })
}

/// A large hull is judged by its mapping, and by its last page, where a file may end early.
fn cannot_fault(claim: &Claim) -> bool {
    const FEW_PAGES: u64 = 32;
    let (hull, page) = (claim.run.hull(), outboard_os::PAGE as u64);
    let is_large = hull.end - hull.start > FEW_PAGES * page
        && has_no_seam(hull.start / page * page..hull.end.next_multiple_of(page));
    let probed = if is_large { hull.end - 1..hull.end } else { hull };
    if claim.writes { traps::can_write(&probed) } else { traps::can_read(&probed) }
}

impl Chunk {
    fn claims(&self, is_late: bool) -> impl Iterator<Item = &Claim> {
        self.windows.claims.iter().filter(move |claim| claim.is_late == is_late)
    }

    /// Makes sure that each access has had the treatment that its memory needed, and lists what the chunk changes.
    pub fn examine(&mut self, setting: &Setting, footprint: &mut Footprint, is_finished: bool) -> Result<(), Setback> {
        self.windows.file_all(&mut self.sandbox, &setting.plan.windows);
        let (sandbox, written) = (&self.sandbox, &mut footprint.written);
        sandbox.overlay.list_written(written);
        footprint.late.clear();
        footprint.has_reads.clear();
        footprint
            .has_reads
            .extend(sandbox.overlay.extents().iter().map(|extent| extent.has_mark(READ_MARKS, &extent.bytes)));
        if !is_finished {
            return Ok(());
        }
        ensure(sandbox.machine.progress().log + 8 <= sandbox.machine.log().end, Setback::Full)?;
        let stack = Run::of(sandbox.stack_used(setting.plan.depth));
        ensure(!sandbox.overlay.has_touched(&stack), Setback::Fault)?;
        setting.cells.met_by(&stack, true).map_or(Ok(()), |(_, cell)| Err(Setback::Aliased(cell.location)))?;
        keeps_off_cells(setting, &sandbox.overlay)?;
        for claim in &self.windows.claims {
            ensure(!claim.run.meets(&stack), Setback::Misplaced(claim.node))?;
            if let Some((place, cell)) =
                setting.cells.met_by(&claim.run, claim.writes).filter(|_| Safeguard::Cells.is_on())
            {
                let is_end = [claim.run.start, claim.run.end() - 1].iter().any(|end| place.contains(end));
                let overlap = Setback::Overlap {
                    load: claim.node,
                    claim: claim.run,
                    written: Run::of(place.clone()),
                    is_own: true,
                };
                return Err(if is_end || claim.is_late { Setback::Aliased(cell.location) } else { overlap });
            }
        }
        for claim in self.claims(false).filter(|_| Safeguard::OwnHulls.is_on()) {
            if let Some(written) = first_meeting(written, &claim.run) {
                return Err(Setback::Overlap { load: claim.node, claim: claim.run, written, is_own: true });
            }
        }
        for late in self.claims(true) {
            self.keeps_order_with(late)?;
            ensure(cannot_fault(late), Setback::Misplaced(late.node))?;
            if late.writes && footprint.late.last() != Some(&late.run) {
                footprint.late.push(late.run);
            }
        }
        if sandbox.arena.most_used > 0 && Safeguard::Blocks.is_on() {
            sandbox.arena.owners().next().map_or(Ok(()), |owner| Err(Setback::LastingBlock(owner)))?;
            ensure(!self.leaks_address(setting, written), Setback::LeakedAddress)?;
        }
        ensure(can_write_all(written), Setback::Fault)
    }

    /// An access at the commit comes after all of the chunk's own, and so must not depend on their order.
    fn keeps_order_with(&self, late: &Claim) -> Result<(), Setback> {
        let load = self.claims(false).find(|claim| late.writes && claim.run.meets(&late.run)).map(|claim| claim.node);
        let overlay = &self.sandbox.overlay;
        let is_touched =
            overlay.has_mark(WRITE_MARKS, &late.run) || late.writes && overlay.has_mark(READ_MARKS, &late.run);
        ensure(
            load.is_none() && !is_touched || !Safeguard::LateAccesses.is_on(),
            Setback::OutOfOrder { late: late.node, bytes: late.run, load },
        )
    }

    /// The loop's own frame may keep a stale pointer, which the program cannot use.
    fn leaks_address(&self, setting: &Setting, written: &[Run]) -> bool {
        const FRAME_BYTES: u64 = 64 << 10;
        let is_in_frame =
            |run: &&Run| run.start.wrapping_sub(setting.anchors.stack_pointer.wrapping_sub(128)) < FRAME_BYTES;
        let pieces = written.iter().filter(|run| run.len >= 8 && !is_in_frame(run)).flat_map(|run| run.pieces());
        let mut words = pieces.flat_map(|piece| {
            self.sandbox.overlay.copy_of(&(piece.start.next_multiple_of(8)..piece.end)).as_chunks().0
        });
        words.any(|word| self.sandbox.arena.memory().contains(&u64::from_le_bytes(*word)))
    }

    /// The same for a replay that has kept its stores aside.
    pub fn examine_replay(&self, setting: &Setting, footprint: &mut Footprint) -> Result<(), Setback> {
        keeps_off_cells(setting, &self.late)?;
        self.late.list_written(&mut footprint.late);
        let user = |run: &Run| self.windows.late_user(&setting.plan.windows, &run.hull());
        for private in [self.sandbox.stack_used(setting.plan.depth), self.sandbox.arena.memory().clone()].map(Run::of) {
            ensure(!self.late.has_touched(&private), Setback::Misplaced(user(&private)))?;
        }
        let is_stored = |run: &&Run| Safeguard::LateAccesses.is_on() && self.late.has_touched(run);
        if let Some(bytes) = footprint.written.iter().find(is_stored) {
            return Err(Setback::OutOfOrder { late: user(bytes), bytes: *bytes, load: None });
        }
        footprint.late.iter().try_for_each(|run| {
            self.keeps_order_with(&Claim { node: user(run), run: *run, is_late: true, writes: true })
        })?;
        ensure(can_write_all(&footprint.late), Setback::Fault)
    }

    /// The claims that may meet an earlier chunk's stores.
    pub fn claims_near(&self, written: &Summary) -> Vec<&Claim> {
        self.windows.claims.iter().filter(|claim| written.may_have(&claim.run.hull())).collect()
    }

    pub fn relation_to(&self, own: &Footprint, claims: &[&Claim], earlier: &Footprint) -> Result<Relation, Setback> {
        for claim in claims.iter().filter(|claim| !claim.is_late && Safeguard::EarlierHulls.is_on()) {
            if let Some(written) = first_meeting(&earlier.written, &claim.run).or(earlier
                .late
                .iter()
                .copied()
                .find(|late| late.meets(&claim.run)))
            {
                return Err(Setback::Overlap { load: claim.node, claim: claim.run, written, is_own: false });
            }
        }
        let mut relation = Relation::Apart;
        for (extent, has_reads) in self.sandbox.overlay.extents().iter().zip(&own.has_reads) {
            let late = earlier.late.iter().filter(|run| overlap(&run.hull(), &extent.bytes));
            for run in around(&earlier.written, &extent.bytes).iter().chain(late) {
                if *has_reads
                    && Safeguard::EarlierMarks.is_on()
                    && run.pieces_in(extent.bytes.clone()).any(|piece| extent.has_mark(READ_MARKS, &piece))
                {
                    extent.can_be_compared().then_some(()).ok_or(Setback::Conflict(*run))?;
                    relation = Relation::ReadsAfter;
                } else if relation == Relation::Apart && first_meeting(&own.written, run).is_some() {
                    relation = Relation::StoresAfter;
                }
            }
        }
        let is_late_after =
            claims.iter().any(|claim| claim.is_late && first_meeting(&earlier.written, &claim.run).is_some());
        Ok(relation.max(if is_late_after { Relation::StoresAfter } else { Relation::Apart }))
    }

    /// Every earlier store to what the chunk has read must have been made. Unless there `are_changes`, only what was
    /// guessed is compared.
    pub fn compare_reads(&self, are_changes: bool) -> Result<(), Setback> {
        let is_doubtful =
            |extent: &&crate::overlay::Extent| if extent.is_seeded { Safeguard::Seeds.is_on() } else { are_changes };
        match self
            .sandbox
            .overlay
            .extents()
            .iter()
            .filter(is_doubtful)
            .find(|extent| extent.is_still_true() == Some(false))
        {
            Some(extent) => Err(Setback::Conflict(extent.first_change())),
            None => Ok(()),
        }
    }
}
