//! Runs some iterations of a plan in a sandbox.

use crate::bulk;
use crate::floats::FloatUnit;
use crate::host::{Host, InnerKernels, Stops};
use crate::machine::Machine;
use crate::overlay::Overlay;
use crate::reach::Reach;
use crate::sandbox::Sandbox;
use crate::setback::Setback;
use crate::state::{CellPlaces, State};
use crate::traps::{self, ABANDONED, FAULTED};
use crate::windows::Windows;
use outboard_agent_process::system;
use outboard_translate::interface::{Exit, Opening, Timing};
use outboard_translate::{Anchors, Operation, Plan, RSP, Replay, Stores, USED_FLOAT_FLAGS};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// A chunk ends with its iteration once it has copied or logged so much, which still fits a core's own cache.
const ROOMY_BYTES: u64 = 512 << 10;

/// What all chunks of a launch have in common.
pub struct Setting<'a> {
    pub plan: &'a Plan,
    /// Tells it from all other plans, and the launch from all other launches.
    pub plan_number: u64,
    pub launch_number: u64,
    pub origin: u64,
    pub anchors: Anchors,
    pub cells: CellPlaces,
    pub fences: &'a [u64],
    pub kernels: &'a dyn InnerKernels,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Finished,
    /// It must not go on before all earlier chunks are committed.
    AtGate,
    Failed(Setback),
}

/// What a scout expects some memory to hold when a chunk begins.
#[derive(Default)]
pub struct Seeds {
    pieces: Vec<(u64, Range<usize>)>,
    values: Vec<u8>,
}

impl Seeds {
    pub fn clear(&mut self) {
        self.pieces.clear();
        self.values.clear();
    }

    pub fn add(&mut self, start: u64, values: &[u8]) {
        self.pieces.push((start, self.values.len()..self.values.len() + values.len()));
        self.values.extend(values);
    }
}

pub struct Chunk {
    pub seeds: Seeds,
    pub sandbox: Sandbox,
    /// For a replay that may fail.
    pub late: Overlay,
    pub windows: Windows,
    pub floats: FloatUnit,
    pub is_in_turn: bool,
    /// The iteration in which it first came to a gate.
    pub gated_at: Option<u64>,
    stops: Stops,
    most_memory: u64,
    /// The exit that it has not dealt with yet.
    waiting_exit: Option<usize>,
    /// The plan and the launch that its windows are from.
    pub prepared_for: (u64, u64),
}

impl Chunk {
    pub fn new() -> Option<Chunk> {
        let sandbox = Sandbox::new()?;
        let ([_, pool], floats) = (sandbox.machine.pools(), FloatUnit([0; _]));
        Some(Chunk {
            seeds: Seeds::default(),
            sandbox,
            late: Overlay::new(pool),
            windows: Windows::default(),
            floats,
            is_in_turn: false,
            gated_at: None,
            stops: Stops::default(),
            most_memory: 0,
            waiting_exit: None,
            prepared_for: (0, 0),
        })
    }

    /// Gets ready to run from `entry`, which is an offset in the code.
    pub fn begin(&mut self, setting: &Setting, state: &State, entry: usize) {
        let (plan, sandbox) = (setting.plan, &mut self.sandbox);
        let is_same_launch = self.prepared_for == (setting.plan_number, setting.launch_number);
        if !is_same_launch {
            self.windows.start_launch(sandbox, &plan.windows, self.prepared_for.0 == setting.plan_number);
            sandbox.territory.forget();
            self.stops = Stops::default();
            self.prepared_for = (setting.plan_number, setting.launch_number);
        }
        self.windows.start_chunk(sandbox, &plan.windows);
        sandbox.overlay.clear();
        sandbox.arena.clear();
        sandbox.output.clear();
        sandbox.arena.most_used = 0;
        sandbox.boundary = setting.anchors.stack_pointer.wrapping_add_signed(plan.boundary);
        self.late.clear();
        (self.floats, self.is_in_turn, self.gated_at, self.waiting_exit) = (state.floats, false, None, None);
        let context = sandbox.machine.context_mut();
        context.state[..plan.frame_cells.start].copy_from_slice(&state.bytes[..plan.frame_cells.start]);
        context.has_run[..plan.flags].fill(0);
        context.thread_pointer = setting.anchors.thread_pointer;
        context.address = setting.origin + entry as u64;
        if plan.vector_bytes == 32 {
            // The code clears these bytes with each result, and does not save them.
            (0..32).for_each(|number| {
                context.state[outboard_translate::Span::vector(number).part(32..64).range()].fill(0)
            });
        }
        let least = context.least_stack_pointer;
        sandbox.machine.set_stack(setting.anchors.stack_pointer);
        // Windows on the stack are still open down to there.
        is_same_launch.then(|| sandbox.machine.context_mut().least_stack_pointer = least);
        sandbox
            .machine
            .frame_cells(plan.frame_cells_offset, plan.frame_cells.len())
            .copy_from_slice(&state.bytes[plan.frame_cells.clone()]);
    }

    /// After the seeds.
    pub fn open_fixed_windows(&mut self, plan: &Plan) -> Result<(), Setback> {
        let mut fixed = plan.windows.iter().enumerate().take_while(|(_, usage)| usage.opening == Opening::AtStart);
        fixed.try_for_each(|(id, usage)| {
            let miss = self.sandbox.miss(usage, 0);
            self.windows
                .open_copy(&mut self.sandbox, None, id, &plan.windows, &miss)
                .map_err(|_| Setback::Misplaced(usage.members[0].node))
        })
    }

    pub fn iterations(&self) -> u64 {
        self.sandbox.machine.progress().iterations
    }

    pub fn has_used_float_flags(&self) -> bool {
        self.sandbox.machine.context().has_run[USED_FLOAT_FLAGS] != 0
    }

    /// Its registers and cells, once it has finished.
    pub fn end_state(&self, plan: &Plan) -> &[u8] {
        &self.sandbox.machine.context().state[..plan.frame_cells.end]
    }

    pub fn log_bytes(&self) -> u64 {
        self.sandbox.machine.progress().log - self.sandbox.machine.log().start
    }

    pub fn memory_in_use(&self) -> u64 {
        const PLANES: u64 = 4;
        let (sandbox, context) = (&self.sandbox, self.sandbox.machine.context());
        // The stack and the arena may have marks too.
        let own = sandbox.arena.most_used + (context.site_stack_pointer - context.least_stack_pointer);
        PLANES * (sandbox.overlay.used_bytes() + self.late.used_bytes()) + 2 * own + self.log_bytes()
    }

    /// Gives its memory back if it has come to hold more than this. It must be between launches.
    pub fn shrink_to(&mut self, bytes: u64) {
        if self.prepared_for == (0, 0) && self.sandbox.overlay.used_bytes() > bytes / 4 || self.most_memory > bytes {
            self.sandbox.machine.give_back();
            self.sandbox.overlay.clear();
            self.most_memory = 0;
        }
    }

    /// Goes on until it has run so many iterations in all.
    pub fn run(&mut self, setting: &Setting, iterations: u64) -> Progress {
        self.sandbox.machine.context().limit.store(iterations, Relaxed);
        let progress = self.serve(setting);
        self.most_memory = self.most_memory.max(self.memory_in_use());
        if progress == Progress::Finished {
            let (machine, cells) = (&mut self.sandbox.machine, setting.plan.frame_cells.clone());
            let from = machine.frame_cells(setting.plan.frame_cells_offset, cells.len()).as_ptr();
            // SAFETY: those cells are apart from the context.
            machine.context_mut().state[cells.clone()]
                .copy_from_slice(unsafe { std::slice::from_raw_parts(from, cells.len()) });
        }
        progress
    }

    /// Runs what the chunk has put off, from the true state. That replaces its own end state.
    pub fn replay(&mut self, setting: &Setting, replay: &Replay, state: &State) -> Progress {
        let (log, end) = (self.sandbox.machine.log(), self.sandbox.machine.progress().log);
        let context = self.sandbox.machine.context_mut();
        // SAFETY: the chunk has been examined, so there is room for it in the log.
        unsafe { (end as *mut u64).write(setting.origin + replay.end as u64) };
        replay.results.iter().for_each(|span| context.state[span.range()].copy_from_slice(&state.bytes[span.range()]));
        context.address = setting.origin + replay.start as u64;
        self.floats = state.floats;
        replay.late_x87.inspect(|late| self.floats.move_x87_to(&mut context.late_x87, *late));
        self.sandbox.machine.set_register(RSP, log.start);
        match replay.stores {
            Stores::Aside => self.serve(setting),
            Stores::InPlace => traps::undisturbed(|| self.serve(setting)),
            // A signal's frame would overwrite the old values in the log.
            Stores::Undoable => system::without_signals(|| traps::undisturbed(|| self.serve(setting))),
        }
    }

    /// Takes back the stores of an undoable replay that has finished.
    pub fn undo_replay(&self, setting: &Setting, replay: &Replay) {
        let (mut place, mut stores) = (self.sandbox.machine.log().start, Vec::new());
        // SAFETY: the log is a row of records, each of which begins with the address of its code. The replay has just
        // stored to each address, and has left the old value after it.
        unsafe {
            while let Ok(at) = replay
                .records
                .binary_search_by_key(&(place as *const u64).read(), |record| setting.origin + record.code as u64)
            {
                stores.extend(
                    replay.records[at]
                        .undoable
                        .iter()
                        .map(|(offset, len)| ((place as usize + offset) as *const *mut u8, *len)),
                );
                place += replay.records[at].len as u64;
            }
            stores
                .into_iter()
                .rev()
                .for_each(|(entry, len)| std::ptr::copy_nonoverlapping(entry.add(1).cast(), entry.read(), len));
        }
    }

    /// After [`Chunk::begin`].
    pub fn plant_seeds(&mut self) -> Result<(), Setback> {
        self.seeds.pieces.iter().try_for_each(|(start, values)| {
            self.sandbox.overlay.seed(&(*start..*start + values.len() as u64), &self.seeds.values[values.clone()])
        })
    }

    fn serve(&mut self, setting: &Setting) -> Progress {
        let mut floats = self.floats;
        let result = Machine::in_use(self.sandbox.machine.context_address(), || {
            floats.lend(setting.plan.uses_x87, || self.take_exits(setting))
        });
        self.floats = floats;
        result.unwrap_or_else(Progress::Failed)
    }

    fn take_exits(&mut self, setting: &Setting) -> Result<Progress, Setback> {
        let (plan, mut door) = (setting.plan, setting.plan.doors.for_state(&self.sandbox.machine.context().state));
        loop {
            // SAFETY: the launch has set traps for the plan's code, and `serve` has set `gs`.
            let number = match self
                .waiting_exit
                .take()
                .map_or_else(|| unsafe { self.sandbox.machine.enter(setting.origin + door as u64) }, |exit| exit as u64)
            {
                FAULTED => return Err(self.sandbox.machine.cause_of_fault()),
                ABANDONED => return Err(Setback::Abandoned),
                number => number as usize,
            };
            let (exit, resumes_at) = plan.exits[number];
            self.sandbox.machine.context_mut().address = setting.origin + resumes_at as u64;
            let timing = match exit {
                Exit::Finished => return Ok(Progress::Finished),
                Exit::Stopped(stop) => return Err(Setback::Stopped(stop)),
                _ if traps::is_given_up() => return Err(Setback::Abandoned),
                Exit::Miss { window, .. } => plan.windows[window].timing,
                Exit::Bulk { timing, .. } => timing,
                _ => Timing::InChunk,
            };
            // A chunk should have one write, as it should end at its gate.
            if matches!(exit, Exit::Bulk { operation: Operation::SystemCall, .. }) {
                self.gated_at.get_or_insert(self.sandbox.machine.progress().iterations);
                self.sandbox.machine.context().limit.store(0, Relaxed);
            }
            if timing == Timing::InTurn {
                self.gated_at.get_or_insert(self.sandbox.machine.progress().iterations);
                if !self.is_in_turn {
                    self.waiting_exit = Some(number);
                    return Ok(Progress::AtGate);
                }
            }
            let is_routine = matches!(exit, Exit::Bulk { operation: Operation::Routine(_), .. });
            self.deal_with(setting, exit)?;
            door = if is_routine {
                plan.doors.without_vectors
            } else {
                plan.doors.for_state(&self.sandbox.machine.context().state)
            };
            if self.sandbox.overlay.used_bytes() > ROOMY_BYTES || self.windows.is_crowded() {
                self.sandbox.machine.context().limit.store(0, Relaxed);
            }
        }
    }

    fn reach<'a>(&'a mut self, setting: &Setting<'a>, is_exact: bool) -> Reach<'a> {
        Reach { sandbox: &mut self.sandbox, windows: &mut self.windows, plan: setting.plan, is_exact }
    }

    fn deal_with(&mut self, setting: &Setting, exit: Exit) -> Result<(), Setback> {
        match exit {
            Exit::Miss { window, offset, ends_stream } => {
                let usage = &setting.plan.windows[window];
                let miss = self.sandbox.miss(usage, offset);
                if usage.opening == Opening::ForTable {
                    self.windows.extend_table(&mut self.sandbox, window, &setting.plan.windows, &miss)
                } else if usage.is_hull() {
                    self.windows.extend_hull(&mut self.sandbox, window, usage, &miss, ends_stream, setting.fences)
                } else if ends_stream {
                    Err(self.windows.note_overrun(&mut self.sandbox, window, usage, &miss))
                } else {
                    let late = (usage.timing == Timing::AtCommit).then_some(&mut self.late);
                    self.windows.open_copy(&mut self.sandbox, late, window, &setting.plan.windows, &miss)
                }
            }
            Exit::NewTable(window) => {
                self.windows.change_table(&mut self.sandbox, window, &setting.plan.windows[window])
            }
            Exit::Deeper { register } => {
                let stack_pointer = self.sandbox.machine.register(register.into());
                self.sandbox.machine.deepen_stack(stack_pointer).then_some(()).ok_or(Setback::Full)
            }
            Exit::Bulk { node, operation, is_exact, .. } => {
                bulk::carry_out(&mut self.reach(setting, is_exact), node, operation)
            }
            Exit::Kernel { site, is_exact } => {
                let site = &setting.plan.kernel_sites[site];
                let has_run = setting.kernels.run(
                    site.address,
                    &mut Host::new(self.reach(setting, is_exact), site, &setting.cells, setting.anchors),
                );
                self.stops.note(site, has_run)
            }
            _ => Err(Setback::Fault),
        }
    }
}
