//! Runs a few iterations in a sandbox with every access watched, to learn what a plan needs. Nothing of them is kept.

use crate::bulk::{self, Memory, Use};
use crate::floats::FloatUnit;
use crate::growth::Growth;
use crate::history::{History, MAX_MOMENTS, Moment};
use crate::machine::Machine;
use crate::runs::{Run, around};
use crate::sandbox::{Sandbox, Zone, common};
use crate::setback::Setback;
use crate::source::Source;
use crate::state::Thread;
use crate::traps::{self, ABANDONED, FAULTED, Traps};
use outboard_agent_process::presence;
use outboard_agent_process::signals::lookout;
use outboard_os::{Mapping, now};
use outboard_translate::interface::{Exit, Rival, WindowId};
use outboard_translate::layout::{FIRST_VALUES, WRITE_MARKS, WRITTEN_EARLIER, Window};
use outboard_translate::{Graph, NodeId, Observer, Precision, RDX, REGISTER_BYTES, overlap};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// Room for the code of the largest graph. Only what is written is touched.
const CODE_BYTES: usize = 24 << 20;
/// A window stops looking for carried values in an iteration once it has found so many unchanged.
const MAX_UNCHANGED_READS: u32 = 16;
/// The history has the written runs up to this size, and so many bytes in all.
const MAX_REMEMBERED_RUN: u64 = 4096;
const MAX_REMEMBERED_BYTES: u64 = 32 << 10;
const MAX_ENDS: usize = 16 << 10;
/// An iteration may end this long after the deadline, since a few more say much more than one.
const GRACE_NANOS: u64 = 400_000;
/// Writes with up to this stride are taken to be of a field of structures.
pub const MAX_STRUCTURE_BYTES: u64 = 1024;

/// An observer, with its code in memory.
pub struct Watcher {
    observer: Observer,
    code: Mapping,
}

pub struct Request<'a> {
    pub thread: &'a Thread,
    /// Set on a lookout, to a copy of the stack as it was in the thread's state, with its address.
    pub stack: Option<(u64, &'a [u8])>,
    /// It goes on until it has seen both so many iterations and so much time, or the deadline comes.
    pub iterations: u64,
    pub nanos: u64,
    pub deadline: u64,
    /// Bytes that an earlier iteration is known to have changed.
    pub suspects: &'a [Run],
}

pub struct Observed {
    pub iterations: u64,
    /// In the loop's own code.
    pub nanos: u64,
    /// In adding to that code.
    pub finding_nanos: u64,
    pub ending: Option<Setback>,
    pub history: History,
    /// Whether the loop has computed with the address of a block that it allocated.
    pub depends_on_addresses: bool,
    /// A bit for each x87 register that an iteration has changed.
    pub changing_x87: u8,
}

#[derive(Clone, Default)]
struct Note {
    growth: Growth,
    /// The bytes that the window is open on, and whether they are neither stack nor arena.
    zone: Range<u64>,
    is_shared: bool,
    earlier_zones: [Range<u64>; 6],
    unchanged_reads: u32,
}

struct Observation<'a, 's> {
    watcher: &'a mut Watcher,
    graph: &'a mut Graph,
    source: &'a mut Source<'s>,
    sandbox: &'a mut Sandbox,
    suspects: &'a [Run],
    /// Whether the original goes on meanwhile, so that the program's memory may change or be unmapped.
    is_racing: bool,
    /// Bytes that this iteration may have written.
    stored: Vec<Range<u64>>,
    notes: Vec<Note>,
    open: Vec<WindowId>,
    /// Addresses that loads have really had.
    ends: Vec<(NodeId, u64)>,
    /// For each instruction that has run, the latest iteration, from one, in which it read a carried value.
    seen: BTreeMap<NodeId, u64>,
    written: Vec<Run>,
    observed: Observed,
}

impl Watcher {
    pub fn new(graph: &mut Graph, source: &mut Source) -> Option<Watcher> {
        let code = Mapping::for_growing_code(CODE_BYTES)?;
        let mut watcher = Watcher { observer: Observer::new(code.address() as u64, graph, source), code };
        watcher.update_code().map(|()| watcher)
    }

    fn update_code(&mut self) -> Option<()> {
        for (offset, bytes) in self.observer.take_patches()? {
            self.code.bytes_mut().get_mut(offset..offset + bytes.len())?.copy_from_slice(&bytes);
        }
        Some(())
    }

    fn address(&self, offset: usize) -> u64 {
        (self.code.address() + offset) as u64
    }

    /// Adds what it sees to the graph.
    pub fn observe(
        &mut self,
        graph: &mut Graph,
        source: &mut Source,
        sandbox: &mut Sandbox,
        request: &Request,
    ) -> Option<Observed> {
        let (thread, anchors) = (request.thread, request.thread.anchors());
        let code = self.address(0)..self.address(CODE_BYTES);
        let _traps = match request.stack {
            Some(_) => None,
            None => Some(Traps::set(code.clone(), thread.blocked_signals, request.deadline + GRACE_NANOS)?),
        };
        request.stack.inspect(|_| traps::set_lookouts_code(code));
        sandbox.overlay.clear_for_observation();
        sandbox.arena.clear();
        sandbox.output.clear();
        sandbox.territory.forget();
        crate::territory::doubt_mappings();
        sandbox.boundary = anchors.stack_pointer - if graph.scope.has_calls { 0 } else { 128 };
        let (arena, context) = (sandbox.arena.memory().clone(), sandbox.machine.context_mut());
        context.state[..REGISTER_BYTES as usize].copy_from_slice(&thread.registers);
        context.counters[..self.observer.counters()].fill(0);
        (context.thread_pointer, context.address) = (anchors.thread_pointer, self.address(self.observer.start()));
        (context.watched_start, context.watched_len) = (arena.start, arena.end - arena.start);
        sandbox.machine.set_stack(anchors.stack_pointer);
        let moments = vec![Moment { registers: thread.registers.into(), memory: Vec::new() }];
        let history = History { anchors, moments, is_start_blurred: request.stack.is_some() };
        let observed = Observed {
            iterations: 0,
            nanos: 0,
            finding_nanos: 0,
            ending: None,
            history,
            depends_on_addresses: false,
            changing_x87: 0,
        };
        let (notes, open, ends, seen, written) = Default::default();
        let context = sandbox.machine.context_address();
        let mut own = Observation {
            watcher: self,
            graph,
            source,
            sandbox,
            suspects: request.suspects,
            is_racing: request.stack.is_some(),
            stored: Vec::new(),
            notes,
            open,
            ends,
            seen,
            written,
            observed,
        };
        let mut floats = thread.floats;
        own.observed.ending = Machine::in_use(context, || floats.lend(true, || own.run(request))).err();
        request.stack.inspect(|_| traps::set_lookouts_code(0..0));
        own.finish();
        Some(own.observed)
    }
}

impl Observation<'_, '_> {
    fn run(&mut self, request: &Request) -> Result<(), Setback> {
        self.add_windows(self.watcher.observer.counters());
        if let Some((start, values)) = request.stack {
            self.sandbox.overlay.seed(&(start..start + values.len() as u64), values)?;
        }
        for piece in self.suspects.iter().flat_map(|run| run.pieces().take(1024)) {
            let piece = common(&piece, &(piece.start..piece.start + MAX_REMEMBERED_BYTES));
            if self.sandbox.zone_of(&piece).is_ok_and(|(zone, ..)| zone == Zone::Shared)
                && let Ok((extent, _)) = self.sandbox.overlay.cover(&piece, &piece, true)
            {
                extent.plane(WRITE_MARKS, &piece).fill(WRITTEN_EARLIER);
            }
        }
        let mut since = now();
        loop {
            self.sandbox.machine.context().limit.store(0, Relaxed);
            let door = self.watcher.observer.doors().for_state(&self.sandbox.machine.context().state);
            // SAFETY: traps are set for the observer's code, and `gs` has the context.
            let number = unsafe { self.sandbox.machine.enter(self.watcher.address(door)) };
            let left = now();
            if number == ABANDONED || self.is_given_up() || left > request.deadline + GRACE_NANOS {
                self.observed.nanos += left - since;
                return Err(Setback::Abandoned);
            } else if number == FAULTED {
                return Err(Setback::Fault);
            }
            let (exit, resumes_at) = self.watcher.observer.exit(number as usize);
            self.sandbox.machine.context_mut().address = self.watcher.address(resumes_at);
            let is_pause = matches!(exit, Exit::Finished | Exit::Link(_) | Exit::Stopped(_));
            self.observed.nanos += if is_pause { left - since } else { 0 };
            if exit == Exit::Finished && request.thread.floats.x87_in_use() != 0 {
                self.observed.changing_x87 |= request.thread.floats.x87_unlike(&FloatUnit::current());
            }
            self.deal_with(exit)?;
            if is_pause {
                since = now();
                self.observed.finding_nanos += if exit == Exit::Finished { 0 } else { since - left };
                let is_enough = self.observed.iterations >= request.iterations && self.observed.nanos >= request.nanos;
                let next_ends = since + self.observed.nanos / self.observed.iterations.max(1);
                let grace = if self.observed.iterations < request.iterations { GRACE_NANOS } else { 0 };
                if exit == Exit::Finished && (is_enough || next_ends > request.deadline + grace) {
                    return Ok(());
                }
            }
        }
    }

    fn is_given_up(&self) -> bool {
        if self.is_racing { lookout::is_called_off() || !presence::is_active() } else { traps::is_given_up() }
    }

    /// For what has been added to the code. `counters` were there before.
    fn add_windows(&mut self, counters: usize) {
        let (context, count) = (self.sandbox.machine.context_mut(), self.watcher.observer.windows().len());
        context.windows[self.notes.len()..count].fill(Window::CLOSED);
        context.counters[counters..self.watcher.observer.counters()].fill(0);
        self.notes.resize(count, Note::default());
    }

    fn deal_with(&mut self, exit: Exit) -> Result<(), Setback> {
        match exit {
            Exit::Stopped(stop) => return Err(Setback::Stopped(stop)),
            Exit::Finished => self.end_iteration()?,
            Exit::Miss { window, offset, .. } => self.open(window, offset)?,
            Exit::Deeper { register } => self
                .sandbox
                .machine
                .deepen_stack(self.sandbox.machine.register(register.into()))
                .then_some(())
                .ok_or(Setback::Full)?,
            Exit::Bulk { node, operation, .. } => bulk::carry_out(self, node, operation)?,
            Exit::CarriedRead(window) => {
                let usage = &self.watcher.observer.windows()[window];
                let (node, bytes) = (usage.members[0].node, self.sandbox.miss(usage, 0).bytes);
                self.notes[window].unchanged_reads += 1;
                if self.note_carried(node, &bytes) || self.notes[window].unchanged_reads > MAX_UNCHANGED_READS {
                    self.sandbox.machine.window(window).is_marked = 0;
                }
            }
            Exit::Link(link) => {
                let (target, counters) = (self.sandbox.machine.context().target, self.watcher.observer.counters());
                self.source.length = self.sandbox.machine.register(RDX);
                let onward = self.watcher.observer.resolve(link, target, self.graph, self.source);
                self.watcher.update_code().ok_or(Setback::Full)?;
                self.sandbox.machine.context_mut().onward = self.watcher.address(onward);
                self.add_windows(counters);
            }
            Exit::Kernel { .. } | Exit::NewTable(_) | Exit::Pulse => {}
            // The library's own functions give the same results wherever a block lies.
            Exit::Arithmetic { node, register, rival } => {
                self.observed.depends_on_addresses |= rival.is_none_or(|rival| self.are_two_blocks(register, rival))
                    && !self.source.is_in_c_library(self.graph.address(node))
            }
        }
        Ok(())
    }

    /// Tests for overlap look at one's end, and come out the same wherever they lie.
    fn are_two_blocks(&mut self, register: u8, rival: Rival) -> bool {
        let other = match rival {
            Rival::Register(number) => self.sandbox.machine.register(number.into()),
            Rival::Operand(window) => {
                let miss = self.sandbox.miss(&self.watcher.observer.windows()[window], 0);
                let start = miss.bytes.start.wrapping_add_signed(self.sandbox.machine.window(window).delta - miss.bias);
                let mut bytes = [0; 8];
                traps::copy(start, &mut bytes);
                u64::from_le_bytes(bytes)
            }
        };
        let own = self.sandbox.machine.register(register.into());
        own != other && [own, other].iter().all(|start| self.sandbox.arena.size_of(*start).is_some())
    }

    /// Says whether the bytes have changed since the first iteration began. Some, like a count of references, go back.
    fn note_carried(&mut self, node: NodeId, bytes: &Range<u64>) -> bool {
        let has_changed = self.suspects.iter().any(|run| run.touches(bytes.clone()))
            || self.sandbox.overlay.holding(bytes).iter().any(|extent| {
                let bytes = common(bytes, &extent.bytes);
                let values = extent.plane(0, &bytes).iter().zip(&*extent.plane(FIRST_VALUES, &bytes));
                values
                    .zip(&*extent.plane(WRITE_MARKS, &bytes))
                    .any(|((present, first), mark)| *mark == WRITTEN_EARLIER && present != first)
            });
        let iteration = self.observed.iterations + 1;
        if has_changed && self.seen.insert(node, iteration) != Some(iteration) {
            self.graph.nodes[node].profile.carried_reads += 1;
        }
        has_changed
    }

    /// Notes what kind of memory an instruction is about to touch.
    fn note_zone(&mut self, node: NodeId, zone: Zone) {
        let profile = &mut self.graph.nodes[node].profile;
        self.seen.entry(node).or_insert_with(|| {
            profile.hulls.clear();
            0
        });
        *match zone {
            Zone::Stack => &mut profile.on_stack,
            Zone::Arena => &mut profile.in_arena,
            Zone::Shared => &mut profile.in_shared,
        } = true;
    }

    fn note_hull(&mut self, node: NodeId, hull: Range<u64>, is_shared_load: bool) {
        if is_shared_load && self.ends.len() < MAX_ENDS {
            self.ends.extend([(node, hull.start), (node, hull.end - 1)]);
        }
        let profile = &mut self.graph.nodes[node].profile;
        profile.is_rising = (profile.is_rising || profile.hulls.is_empty())
            && profile.hulls.iter().all(|known| known.end < hull.end && known.start < hull.start);
        if !profile.hulls.is_empty() {
            profile.has_risen = profile.is_rising;
        }
        profile.add_hull(hull);
    }

    fn close(&mut self, id: WindowId) {
        let usage = &self.watcher.observer.windows()[id];
        let (member, bias) = (usage.members[0], self.sandbox.bias_of(usage));
        let window = std::mem::replace(self.sandbox.machine.window(id), Window::CLOSED);
        if window.low <= window.high {
            let [first, last] = [window.low, window.high]
                .map(|anchor| anchor.wrapping_add(bias).wrapping_add(member.displacement) as u64);
            self.note_hull(member.node, first..last + u64::from(member.len), member.reads && self.notes[id].is_shared);
            self.stored
                .extend((member.writes && self.notes[id].is_shared).then_some(first..last + u64::from(member.len)));
            let profile = &mut self.graph.nodes[member.node].profile;
            profile.finds_written |= window.saw_written != 0;
            profile.finds_unwritten |= window.saw_unwritten != 0 || self.notes[id].is_shared && window.is_marked == 0;
        }
    }

    /// Gives where the copy of the bytes is, and what else is there.
    fn cover(&mut self, bytes: &Range<u64>, wanted: &Range<u64>) -> Result<(Range<u64>, i64), Setback> {
        let count = self.sandbox.overlay.used_bytes();
        let (extent, delta) =
            self.sandbox.overlay.cover(bytes, wanted, true).map(|(extent, _)| (extent.bytes.clone(), extent.delta))?;
        if self.sandbox.overlay.used_bytes() != count {
            let stale: Vec<WindowId> = self.open.extract_if(.., |id| overlap(&self.notes[*id].zone, &extent)).collect();
            stale.into_iter().for_each(|id| {
                self.close(id);
                self.notes[id].zone = 0..0;
            });
        }
        Ok((extent, delta))
    }

    fn open(&mut self, id: WindowId, offset: i64) -> Result<(), Setback> {
        let usage = &self.watcher.observer.windows()[id];
        let (member, miss) = (usage.members[0], self.sandbox.miss(usage, offset));
        let index = usage.anchor.index.map_or(0, |number| self.sandbox.machine.register(number.into()));
        let table = miss.bytes.start.wrapping_sub(index.wrapping_mul(usage.anchor.scale.into()));
        self.close(id);
        let is_first = !self.seen.contains_key(&member.node);
        let profile = &mut self.graph.nodes[member.node].profile;
        profile.has_moving_table |= profile.table.replace(table) != Some(table) && !is_first;
        let (zone, mut bytes, mut delta) = self.sandbox.zone_of(&miss.bytes)?;
        self.note_zone(member.node, zone);
        let mut is_marked = false;
        if zone == Zone::Shared {
            bytes = common(&bytes, &self.sandbox.territory.around(&miss.bytes, !member.writes)?);
            match self.sandbox.overlay.gap_around(&miss.bytes).filter(|_| !member.writes) {
                Some(gap) => bytes = common(&bytes, &gap),
                None => {
                    let [needed, wanted] = if member.writes {
                        self.notes[id].growth.after_miss(&miss.bytes)
                    } else {
                        [miss.bytes.clone(), miss.bytes.clone()]
                    };
                    let extent = self.cover(&common(&needed, &bytes), &common(&wanted, &bytes))?;
                    (bytes, delta, is_marked) = (common(&bytes, &extent.0), extent.1, true);
                    self.notes[id].growth.granted = bytes.clone();
                }
            }
        }
        let (floor, ceiling) = miss.anchors_within(&bytes);
        let (low, high, is_marked) = (miss.anchor, miss.anchor, is_marked.into());
        *self.sandbox.machine.window(id) =
            Window { low, high, floor, ceiling, is_marked, ..miss.window_on(&bytes, delta) };
        let note = &mut self.notes[id];
        let is_back = note.earlier_zones.iter().any(|earlier| earlier.contains(&miss.bytes.start));
        self.graph.nodes[member.node].profile.switches += u64::from(is_back && !overlap(&note.zone, &bytes));
        match std::mem::replace(&mut note.zone, bytes) {
            left if left.is_empty() => self.open.push(id),
            left => {
                note.earlier_zones.rotate_right(1);
                note.earlier_zones[0] = left;
            }
        }
        self.notes[id].is_shared = zone == Zone::Shared;
        Ok(())
    }

    fn close_all(&mut self) {
        for id in std::mem::take(&mut self.open) {
            self.close(id);
            (self.notes[id].zone, self.notes[id].unchanged_reads) = (0..0, 0);
        }
    }

    fn end_iteration(&mut self) -> Result<(), Setback> {
        self.close_all();
        self.sandbox.arena.owners().next().map_or(Ok(()), |owner| Err(Setback::LastingBlock(owner)))?;
        self.observed.iterations += 1;
        self.sandbox.output.clear();
        let overlay = &self.sandbox.overlay;
        for bytes in self.stored.drain(..) {
            let marks = overlay.holding(&bytes).iter().map(|extent| extent.plane(WRITE_MARKS, &bytes));
            marks.for_each(|marks| marks.iter_mut().for_each(|mark| *mark &= WRITTEN_EARLIER));
        }
        if self.observed.history.moments.len() < MAX_MOMENTS {
            overlay.list_written(&mut self.written);
            let mut room = MAX_REMEMBERED_BYTES;
            let pieces = self
                .written
                .iter()
                .filter(|run| run.len <= MAX_REMEMBERED_RUN && run.count <= 64)
                .flat_map(|run| run.pieces());
            // The stack is last in the address space, and matters most.
            let mut pieces: Vec<Range<u64>> = pieces.collect();
            let dropped = pieces
                .iter()
                .rposition(|piece| room.checked_sub(piece.end - piece.start + 32).map(|left| room = left).is_none());
            pieces.drain(..dropped.map_or(0, |last| last + 1));
            let moments = &mut self.observed.history.moments;
            let first_values = |piece: &Range<u64>| (*overlay.holding(piece)[0].plane(FIRST_VALUES, piece)).into();
            moments[0].memory = pieces.iter().map(|piece| (piece.start, first_values(piece))).collect();
            let memory = pieces.iter().map(|piece| (piece.start, overlay.copy_of(piece).into())).collect();
            moments.push(Moment {
                registers: self.sandbox.machine.context().state[..REGISTER_BYTES as usize].into(),
                memory,
            });
        }
        Ok(())
    }

    /// Decides how exactly each load must be followed.
    fn finish(&mut self) {
        self.close_all();
        self.watcher.observer.add_counts(&self.sandbox.machine.context().counters, self.graph);
        self.sandbox.overlay.list_written(&mut self.written);
        for (node, address) in &self.ends {
            if self.sandbox.overlay.has_mark(WRITE_MARKS, &Run::of(*address..address + 1)) {
                self.graph.nodes[*node].profile.precision = Precision::Exact;
            }
        }
        for node in self.seen.keys() {
            let profile = &mut self.graph.nodes[*node].profile;
            let is_among_fields = |hull: &Range<u64>| {
                around(&self.written, hull)
                    .iter()
                    .any(|run| is_of_fields(run) && run.pieces_in(hull.clone()).nth(1).is_some())
            };
            if profile.finds_written || profile.carried_reads > 0 {
                profile.precision = Precision::Exact;
            } else if profile.hulls.iter().any(is_among_fields) {
                profile.precision = profile.precision.max(Precision::Stride);
            }
        }
    }
}

pub fn is_of_fields(run: &Run) -> bool {
    run.count > 1 && run.stride <= MAX_STRUCTURE_BYTES
}

impl Memory for Observation<'_, '_> {
    fn sandbox(&mut self) -> &mut Sandbox {
        self.sandbox
    }

    fn locate(&mut self, node: NodeId, bytes: &Range<u64>, usage: Use) -> Result<u64, Setback> {
        let (zone, _, delta) = self.sandbox.zone_of(bytes)?;
        self.note_zone(node, zone);
        self.note_hull(node, bytes.clone(), zone == Zone::Shared && usage == Use::Read);
        if zone != Zone::Shared {
            return Ok(bytes.start.wrapping_add_signed(delta));
        }
        self.sandbox.territory.around(bytes, false)?;
        if usage == Use::Read && !self.is_racing && self.sandbox.overlay.holding(bytes).is_empty() {
            return traps::can_read(bytes).then_some(bytes.start).ok_or(Setback::Fault);
        }
        let (_, delta) = self.cover(bytes, bytes)?;
        match usage {
            Use::Prepare | Use::Fill => {}
            Use::Read => _ = self.note_carried(node, bytes),
            Use::Write => {
                self.sandbox.overlay.holding(bytes).iter().for_each(|extent| extent.mark_written(bytes));
                self.stored.push(bytes.clone());
            }
        }
        Ok(bytes.start.wrapping_add_signed(delta))
    }
}
