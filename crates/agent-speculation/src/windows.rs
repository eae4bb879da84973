//! Opens a chunk's windows when they are missed, and collects the hulls that they have recorded.

use crate::growth::Growth;
use crate::overlay::{Extent, Overlay};
use crate::runs::{Run, gcd};
use crate::sandbox::{Miss, Sandbox, Zone, common, holds, joined};
use crate::setback::Setback;
use outboard_translate::NodeId;
use outboard_translate::interface::{Class, Opening, SLACK, Timing, WindowId, WindowUse};
use outboard_translate::layout::Window;
use std::ops::Range;

/// The test of a stride is exact for strides below the first, and distances below the second.
const MAX_STRIDE: u64 = 1 << 23;
const MAX_DISTANCE: i64 = 1 << 40;
/// Of a stream with a copy.
const MAX_FIRST_LENGTH: u64 = 256 << 10;
const MAX_LENGTH: u64 = 4 << 20;
const LEAST_TABLE_BYTES: u64 = 256;
/// With more, a chunk ends with its iteration.
const MAX_CLAIMS: usize = 2048;

/// Memory that an instruction may have touched without marks.
#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub node: NodeId,
    pub run: Run,
    /// Whether the access is made at the commit, and whether it stores.
    pub is_late: bool,
    pub writes: bool,
}

#[derive(Clone, Default)]
struct Note {
    growth: Growth,
    /// That of a hull's anchors. Zero while they have all been the same.
    stride: u64,
    /// How far a stream with a copy is expected to go from where it begins.
    length: u64,
    /// Those that cost more than the checks that they save.
    costly_misses: u64,
    /// How often one of its spares has been given a new place in this chunk.
    turns: usize,
    is_open: bool,
}

#[derive(Default)]
pub struct Windows {
    notes: Vec<Note>,
    /// Hulls stay open from chunk to chunk, and so do windows on the stack or the arena. The others do not.
    open_hulls: Vec<WindowId>,
    open_zones: Vec<WindowId>,
    open_copies: Vec<WindowId>,
    pub claims: Vec<Claim>,
}

/// Gives the bytes that a window may use without marks. If the chunk has not written them all, they are only this
/// anchor's, and are marked here.
fn own(extent: &Extent, usage: &WindowUse, miss: &Miss) -> Option<Range<u64>> {
    let only_reads = usage.members.iter().all(|member| !member.writes);
    extent.marked_around(&miss.bytes, only_reads).or_else(|| {
        // A stream's stores may never be made.
        (usage.opening == Opening::AtAccess || only_reads && usage.step() == 0).then_some(())?;
        for member in &usage.members {
            let start = miss.anchor.wrapping_add(miss.bias).wrapping_add(member.displacement) as u64;
            member.reads.then(|| extent.mark_read(&(start..start + u64::from(member.len))));
            member.writes.then(|| extent.mark_written(&(start..start + u64::from(member.len))));
        }
        Some(miss.bytes.clone())
    })
}

fn with_spares(id: WindowId, uses: &[WindowUse]) -> impl Iterator<Item = WindowId> + use<> {
    uses[id].spares.clone().chain([id])
}

impl Note {
    fn new(usage: &WindowUse) -> Note {
        let (stride, trips) =
            (usage.step().unsigned_abs(), if let Opening::ForStream { trips, .. } = usage.opening { trips } else { 0 });
        Note { stride, length: stride.saturating_mul(trips + trips / 4 + 2).min(MAX_FIRST_LENGTH), ..Note::default() }
    }
}

impl Windows {
    /// A stream has ended outside its window.
    pub fn note_overrun(&mut self, sandbox: &mut Sandbox, id: WindowId, usage: &WindowUse, miss: &Miss) -> Setback {
        let Window { floor, ceiling, .. } = *sandbox.machine.window(id);
        let excess = miss.anchor.abs_diff(miss.anchor.max(floor).min(ceiling));
        self.notes[id].length = (self.notes[id].length.saturating_add(excess).saturating_mul(3) / 2).min(MAX_LENGTH);
        Setback::Overran(Some(usage.members[0].node))
    }

    /// An access whose window has been missed so often in this chunk that another kind would be cheaper, and how often.
    pub fn most_missed(&self, uses: &[WindowUse]) -> Option<(NodeId, u64)> {
        self.open_copies
            .iter()
            .chain(&self.open_hulls)
            .map(|id| (uses[*id].members[0].node, self.notes[*id].costly_misses))
            .max_by_key(|(_, misses)| *misses)
            .filter(|(_, misses)| *misses > 32)
    }

    pub fn lengthen_all_streams(&mut self) {
        self.open_copies.iter().for_each(|id| self.notes[*id].length = (4 * self.notes[*id].length).min(MAX_LENGTH));
    }

    /// With `is_same_plan`, the windows keep their habits.
    pub fn start_launch(&mut self, sandbox: &mut Sandbox, uses: &[WindowUse], is_same_plan: bool) {
        if is_same_plan {
            self.start_chunk(sandbox, uses);
            for window in std::mem::take(&mut self.open_hulls).into_iter().chain(std::mem::take(&mut self.open_zones)) {
                self.close(sandbox, window, uses);
            }
        } else {
            *self = Windows { notes: uses.iter().map(Note::new).collect(), ..Windows::default() };
            sandbox.machine.context_mut().windows[..uses.len()].fill(Window::CLOSED);
        }
    }

    pub fn start_chunk(&mut self, sandbox: &mut Sandbox, uses: &[WindowUse]) {
        self.claims.clear();
        while let Some(window) = self.open_copies.pop() {
            self.close(sandbox, window, uses);
        }
        for id in self.open_hulls.iter().flat_map(|id| with_spares(*id, uses)) {
            let window = sandbox.machine.window(id);
            match uses[id].opening {
                Opening::ForTable => _ = window.take_table(),
                _ => (window.low, window.high) = (i64::MAX, i64::MIN),
            }
            self.notes[id].costly_misses = 0;
        }
    }

    fn close(&mut self, sandbox: &mut Sandbox, id: WindowId, uses: &[WindowUse]) {
        for id in with_spares(id, uses) {
            let note = &mut self.notes[id];
            (*sandbox.machine.window(id), note.is_open, note.costly_misses, note.turns) = (Window::CLOSED, false, 0, 0);
            note.growth.start_chunk();
        }
    }

    /// The one that has waited longest for a new place.
    fn next_spare(&mut self, id: WindowId, usage: &WindowUse) -> Option<WindowId> {
        let turn = self.notes[id].turns.checked_rem(usage.spares.len())?;
        self.notes[id].turns += 1;
        Some(usage.spares.start + turn)
    }

    fn note_open(&mut self, window: WindowId, usage: &WindowUse) {
        let open = match usage.class {
            Class::Hull | Class::Strided => &mut self.open_hulls,
            Class::Stack | Class::Arena if usage.opening != Opening::ForTable => &mut self.open_zones,
            _ => &mut self.open_copies,
        };
        open.extend((!std::mem::replace(&mut self.notes[window].is_open, true)).then_some(window));
    }

    pub fn claim(&mut self, claim: Claim, reach: u64) {
        let is_near = |last: &&mut Claim| {
            last.node == claim.node
                && last.run.count == 1
                && claim.run.start <= last.run.end().saturating_add(reach)
                && last.run.start <= claim.run.end().saturating_add(reach)
        };
        match self.claims.iter_mut().rev().take(16).find(is_near) {
            Some(last) => last.run = Run::of(joined(&last.run.hull(), &claim.run.hull())),
            None => self.claims.push(claim),
        }
    }

    pub fn is_crowded(&self) -> bool {
        self.claims.len() > MAX_CLAIMS
    }

    /// Claims what a hull has recorded so far, and empties it.
    fn file(&mut self, sandbox: &mut Sandbox, id: WindowId, usage: &WindowUse) {
        let (bias, window) = (sandbox.bias_of(usage), sandbox.machine.window(id));
        let (low, high) = match usage.opening {
            Opening::ForTable => match window.take_table() {
                (_, 0) => return,
                (base, count) => (base as i64, (base + (count - 1) * u64::from(usage.anchor.scale)) as i64),
            },
            _ => (std::mem::replace(&mut window.low, i64::MAX), std::mem::replace(&mut window.high, i64::MIN)),
        };
        let stride = if usage.class == Class::Strided { self.notes[id].stride } else { 0 };
        let low = low.saturating_add(window.origin.wrapping_sub(low).checked_rem_euclid(stride as i64).unwrap_or(0));
        for member in usage.members.iter().filter(|_| low <= high) {
            let [first, last] =
                [low, high].map(|anchor| anchor.wrapping_add(bias).wrapping_add(member.displacement) as u64);
            let run = Run::between(first, last, member.len.into(), stride);
            self.claims.push(Claim {
                node: member.node,
                run,
                is_late: usage.timing == Timing::AtCommit,
                writes: member.writes,
            });
        }
    }

    pub fn file_all(&mut self, sandbox: &mut Sandbox, uses: &[WindowUse]) {
        for at in 0..self.open_hulls.len() {
            let id = self.open_hulls[at];
            with_spares(id, uses).for_each(|own| self.file(sandbox, own, &uses[id]));
        }
    }

    /// No hull grows past one of the `fences` by itself, since written memory is known to lie there.
    pub fn extend_hull(
        &mut self,
        sandbox: &mut Sandbox,
        id: WindowId,
        usage: &WindowUse,
        miss: &Miss,
        ends_stream: bool,
        fences: &[u64],
    ) -> Result<(), Setback> {
        let misplaced = Setback::Misplaced(usage.members[0].node);
        let (zone, zone_bytes, _) = sandbox.zone_of(&miss.bytes).map_err(|_| misplaced)?;
        (zone == Zone::Shared || zone == Zone::Arena && usage.timing != Timing::AtCommit)
            .then_some(())
            .ok_or(misplaced)?;
        let old = *sandbox.machine.window(id);
        let is_inside = (old.floor..=old.ceiling).contains(&miss.anchor);
        let is_kept = ends_stream || old.low <= old.high && is_inside;
        let (low, high) = match is_kept {
            true => (old.low.min(miss.anchor), old.high.max(miss.anchor)),
            false => {
                let spare = self.next_spare(id, usage).unwrap_or(id);
                self.file(sandbox, spare, usage);
                *sandbox.machine.window(spare) = old;
                self.notes[id].costly_misses += 1;
                (miss.anchor, miss.anchor)
            }
        };
        let bytes = miss.bytes.start.saturating_sub(miss.anchor.abs_diff(low))
            ..miss.bytes.end.saturating_add(high.abs_diff(miss.anchor));
        let private = sandbox
            .territory
            .around(&bytes, true)
            .map_err(|setback| if setback == Setback::Fault && ends_stream { misplaced } else { setback })?;
        let after = fences.partition_point(|fence| *fence <= miss.bytes.start);
        let fenced =
            after.checked_sub(1).map_or(0, |before| fences[before])..fences.get(after).copied().unwrap_or(u64::MAX);
        let (floor, ceiling) = miss.anchors_within(&common(&common(&private, &fenced), &zone_bytes));
        // Slack moves the ends of a hull off its stride, but not the origin.
        let stride = &mut self.notes[id].stride;
        if is_kept {
            *stride = gcd(*stride, miss.anchor.abs_diff(old.origin));
        }
        if *stride >= MAX_STRIDE {
            *stride = gcd(*stride, MAX_STRIDE / 2);
        }
        let (floor, ceiling) = (
            floor.max(miss.anchor.saturating_sub(MAX_DISTANCE / 4)),
            ceiling.min(miss.anchor.saturating_add(MAX_DISTANCE / 4)),
        );
        // The code adds the slack after it has compared. Near a limit, all that is left is claimed at once.
        let (low, high, floor, ceiling) = match (usage.has_slack, usage.step() < 0) {
            (false, _) => (low, high, floor, ceiling),
            (true, false) => {
                (low, high.max(ceiling.min(miss.anchor.saturating_add(SLACK))), floor, ceiling.saturating_sub(SLACK))
            }
            (true, true) => {
                (low.min(floor.max(miss.anchor.saturating_sub(SLACK))), high, floor.saturating_add(SLACK), ceiling)
            }
        };
        let origin = miss
            .anchor
            .wrapping_sub((MAX_DISTANCE as u64 / 2).checked_div(*stride).map_or(0, |steps| steps * *stride) as i64);
        let reciprocal = u64::MAX.checked_div(*stride).map_or(1, |quotient| quotient.saturating_add(1));
        *sandbox.machine.window(id) =
            Window { low, high, delta: miss.bias, floor, ceiling, origin, reciprocal, ..Window::CLOSED };
        self.note_open(id, usage);
        Ok(())
    }

    pub fn change_table(&mut self, sandbox: &mut Sandbox, id: WindowId, usage: &WindowUse) -> Result<(), Setback> {
        usage.is_hull().then(|| self.file(sandbox, id, usage));
        let base = usage.anchor.base.map_or(0, |number| sandbox.machine.register(number.into()));
        *sandbox.machine.window(id) = Window::on_table(base, 0, 0, 0);
        self.notes[id].costly_misses += 2;
        self.note_open(id, usage);
        Ok(())
    }

    /// Opens it from its first entry to this one, or further.
    pub fn extend_table(
        &mut self,
        sandbox: &mut Sandbox,
        id: WindowId,
        uses: &[WindowUse],
        miss: &Miss,
    ) -> Result<(), Setback> {
        let (usage, scale) = (&uses[id], u64::from(uses[id].anchor.scale));
        let misplaced = Setback::Misplaced(usage.members[0].node);
        let [base, index] = [usage.anchor.base, usage.anchor.index]
            .map(|number| number.map_or(0, |number| sandbox.machine.register(number.into())));
        let most = if usage.class.is_copy() { MAX_FIRST_LENGTH } else { MAX_DISTANCE as u64 };
        let start =
            miss.bytes.start.checked_sub(index.checked_mul(scale).filter(|bytes| *bytes < most).ok_or(misplaced)?);
        let bytes = start.ok_or(misplaced)?..miss.bytes.end;
        let (zone, zone_bytes, _) = sandbox.zone_of(&bytes).map_err(|_| misplaced)?;
        let is_placed = match usage.class {
            Class::Arena => zone == Zone::Arena,
            class => {
                zone == Zone::Shared || zone == Zone::Arena && class == Class::Hull && usage.timing != Timing::AtCommit
            }
        };
        is_placed.then_some(()).ok_or(misplaced)?;
        let private = sandbox
            .territory
            .around(&bytes, false)
            .map_err(|setback| if setback == Setback::Fault { misplaced } else { setback })?;
        let allowed = common(&private, &zone_bytes);
        let entries_to = |end: u64| index + 1 + (end.min(allowed.end) - bytes.end) / scale;
        self.note_open(id, usage);
        let window = if usage.is_hull() {
            Window::on_table(base, index + 1, entries_to(u64::MAX), 0)
        } else if usage.class == Class::Arena {
            Window::on_table(base, entries_to(u64::MAX), 0, 0)
        } else {
            let wanted = bytes.start..allowed.end.min(bytes.end + (bytes.end - bytes.start).max(LEAST_TABLE_BYTES));
            let extent =
                self.cover(sandbox, uses, &bytes, if usage.class == Class::Owned { &bytes } else { &wanted })?;
            let only_reads = usage.members.iter().all(|member| !member.writes);
            let end = match usage.class {
                Class::Owned => {
                    extent.marked_around(&bytes, only_reads).ok_or(Setback::Unowned(usage.members[0].node))?.end
                }
                _ => extent.bytes.end,
            };
            self.notes[id].costly_misses += 1;
            Window {
                is_marked: 1,
                floor: bytes.start as i64,
                ..Window::on_table(base, entries_to(end), 0, extent.delta)
            }
        };
        *sandbox.machine.window(id) = window;
        Ok(())
    }

    /// With the present values.
    fn cover(
        &mut self,
        sandbox: &mut Sandbox,
        uses: &[WindowUse],
        bytes: &Range<u64>,
        wanted: &Range<u64>,
    ) -> Result<Extent, Setback> {
        let (extent, has_moved) =
            sandbox.overlay.cover(bytes, wanted, true).map(|(extent, has_moved)| (extent.clone(), has_moved))?;
        if has_moved {
            self.follow(sandbox, uses, &extent.bytes, extent.delta, false);
        }
        Ok(extent)
    }

    /// `late` is the replay's overlay, for a window of its own.
    pub fn open_copy(
        &mut self,
        sandbox: &mut Sandbox,
        late: Option<&mut Overlay>,
        id: WindowId,
        uses: &[WindowUse],
        miss: &Miss,
    ) -> Result<(), Setback> {
        let usage = &uses[id];
        let misplaced = Setback::Misplaced(usage.members[0].node);
        // The replay has no stack, so the check at its end keeps it off the callees' frames.
        let (zone, zone_bytes, delta) =
            if late.is_some() { (Zone::Shared, 0..u64::MAX, 0) } else { sandbox.zone_of(&miss.bytes)? };
        self.note_open(id, usage);
        let goes_on = usage.spares.clone().find(|spare| self.notes[*spare].growth.leads_to(&miss.bytes));
        let way = goes_on.or_else(|| self.next_spare(id, usage)).unwrap_or(id);
        let window = match (usage.class, zone) {
            (Class::Marked, Zone::Shared) => {
                let allowed = common(&sandbox.territory.around(&miss.bytes, false)?, &zone_bytes);
                // A stream that ends before its first access is checked a step behind where it began.
                let (length, step) = (self.notes[id].length, usage.step().unsigned_abs());
                let [below, above] = if usage.step() < 0 { [length, step] } else { [step, length] };
                let expected = miss.bytes.start.saturating_sub(below)..miss.bytes.end.saturating_add(above);
                let is_copied = sandbox.overlay.holding(&expected).iter().any(|own| holds(&own.bytes, &expected));
                self.notes[id].costly_misses += u64::from(is_copied);
                let [needed, wanted] =
                    self.notes[way].growth.after_miss(&expected).map(|bytes| common(&bytes, &allowed));
                let fills = usage.members.iter().any(|member| member.reads);
                let (extent, has_moved) = late
                    .unwrap_or(&mut sandbox.overlay)
                    .cover(&needed, &wanted, fills)
                    .map(|(extent, has_moved)| (extent.clone(), has_moved))?;
                if has_moved {
                    self.follow(sandbox, uses, &extent.bytes, extent.delta, usage.timing == Timing::AtCommit);
                }
                self.notes[way].growth.granted = common(&extent.bytes, &zone_bytes);
                let window = miss.window_on(&self.notes[way].growth.granted, extent.delta);
                let [low, high] = [
                    window.low.saturating_add_unsigned(below).min(miss.anchor),
                    window.high.saturating_sub_unsigned(above).max(miss.anchor),
                ];
                Window { low, high, is_marked: 1, ..window }
            }
            (Class::Owned, Zone::Shared) => {
                sandbox.territory.around(&miss.bytes, false)?;
                // What the chunk has written needs no values from the program's memory.
                let unfilled = sandbox.overlay.holding(&miss.bytes).first().filter(|extent| !extent.is_filled());
                let written = unfilled.filter(|extent| extent.bytes.start <= miss.bytes.start);
                let (owned, delta) = match written
                    .and_then(|it| Some((it.marked_around(&miss.bytes, false)?, it.delta)))
                {
                    Some(written) => written,
                    None => {
                        let extent = self.cover(sandbox, uses, &miss.bytes, &miss.bytes)?;
                        (own(&extent, usage, miss).ok_or(Setback::Overran(Some(usage.members[0].node)))?, extent.delta)
                    }
                };
                self.notes[id].costly_misses += 1;
                Window { is_marked: 1, ..miss.window_on(&common(&owned, &zone_bytes), delta) }
            }
            (_, Zone::Stack) if usage.avoids_stack => return Err(misplaced),
            (Class::Marked | Class::Owned, _) if usage.opening != Opening::AtAccess => return Err(misplaced),
            (Class::Marked | Class::Owned, _) | (Class::Stack, Zone::Stack) | (Class::Arena, Zone::Arena) => {
                self.notes[way].growth.granted = 0..0;
                miss.window_on(&zone_bytes, delta)
            }
            _ => return Err(misplaced),
        };
        [id, way].into_iter().for_each(|own| *sandbox.machine.window(own) = window);
        Ok(())
    }

    /// Copies have moved into an extent. The code may have passed their windows' checks already, so those stay open.
    pub fn follow(
        &mut self,
        sandbox: &mut Sandbox,
        uses: &[WindowUse],
        extent: &Range<u64>,
        delta: i64,
        is_late: bool,
    ) {
        for id in self.open_copies.iter().filter(|id| (uses[**id].timing == Timing::AtCommit) == is_late) {
            let (usage, bias) = (&uses[*id], sandbox.bias_of(&uses[*id]));
            for window in with_spares(*id, uses) {
                let window = sandbox.machine.window(window);
                let first = match usage.opening {
                    Opening::ForTable => window.floor,
                    _ => window.low.wrapping_add(bias).wrapping_add(usage.reach().start),
                };
                if window.is_marked != 0 && extent.contains(&(first as u64)) {
                    window.delta = delta.wrapping_add(bias);
                }
            }
        }
    }

    /// An instruction of the replay that may have touched these bytes.
    pub fn late_user(&self, uses: &[WindowUse], bytes: &Range<u64>) -> NodeId {
        let late = || self.open_copies.iter().filter(|id| uses[**id].timing == Timing::AtCommit);
        let found =
            late().find(|id| outboard_translate::overlap(&self.notes[**id].growth.granted, bytes)).or(late().next());
        found.map_or(0, |id| uses[*id].members[0].node)
    }
}
