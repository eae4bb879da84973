//! One chunk's place in a launch, from its order to its commit.

use crate::chunk::{Chunk, Progress, Setting};
use crate::dispatch::Order;
use crate::floats::FloatUnit;
use crate::pace::Lap;
use crate::setback::Setback;
use crate::state::State;
use crate::validation::Footprint;
use outboard_os::now;
use outboard_translate::Span;
use outboard_translate::interface::Class;
use outboard_translate::layout::Context;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::*};

/// A chunk starts again so often with longer windows for its streams.
const MAX_OVERRUNS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Phase {
    Free,
    Running,
    /// It waits to be judged.
    Done,
    /// Its stores are certain, and wait to be made.
    Accepted,
    Applying,
}

#[repr(align(128))]
pub struct Seat {
    phase: AtomicU8,
    context: usize,
    pub work: Mutex<Work>,
}

pub struct Work {
    pub chunk: Chunk,
    pub start: State,
    pub order: Order,
    pub footprint: Footprint,
    pub progress: Progress,
    /// What the iteration after its last has met, if that made it shorter than its order.
    pub cut_by: Option<Setback>,
    /// What its latest run has taken, and those that came to nothing.
    pub nanos: u64,
    pub wasted_nanos: u64,
    pub has_run_again: bool,
}

/// What a witness begins with. Each has another, since a program may copy one lane to the next.
pub fn unlikely_value(witness: Span) -> u64 {
    (0x7e5d_3b19_c7a5_8361_u64 ^ u64::from(witness.start)) & u64::MAX >> (64 - 8 * witness.len)
}

impl Seat {
    pub fn new() -> Option<Seat> {
        let (chunk, start) = (Chunk::new()?, State { bytes: Vec::new(), floats: FloatUnit([0; _]) });
        let context = chunk.sandbox.machine.context_address();
        let work = Work {
            chunk,
            start,
            order: Order::default(),
            footprint: Footprint::default(),
            progress: Progress::Finished,
            cut_by: None,
            nanos: 0,
            wasted_nanos: 0,
            has_run_again: false,
        };
        Some(Seat { phase: AtomicU8::new(Phase::Free as u8), context, work: Mutex::new(work) })
    }

    pub fn is(&self, phase: Phase) -> bool {
        self.phase.load(SeqCst) == phase as u8
    }

    pub fn set(&self, phase: Phase) {
        self.phase.store(phase as u8, SeqCst);
    }

    pub fn change(&self, from: Phase, to: Phase) -> bool {
        self.is(from) && self.phase.compare_exchange(from as u8, to as u8, SeqCst, SeqCst).is_ok()
    }

    /// Has its chunk end with the iteration that it is in.
    pub fn cut_short(&self) {
        // SAFETY: the seat keeps the context mapped, and the field is atomic.
        unsafe { &*((self.context + std::mem::offset_of!(Context, limit)) as *const AtomicU64) }.store(0, Relaxed);
    }
}

impl Work {
    /// Runs its order from its start. With `is_in_turn`, all earlier chunks are committed.
    pub fn run(&mut self, setting: &Setting, is_in_turn: bool) {
        self.cut_by = None;
        self.run_from_start(setting, self.order.iterations, is_in_turn);
        self.settle(setting);
    }

    /// Goes on from a gate, once all earlier chunks are committed.
    pub fn pass_gate(&mut self, setting: &Setting) {
        let started = now();
        self.chunk.is_in_turn = true;
        self.progress = self
            .chunk
            .sandbox
            .overlay
            .catch_up()
            .map_or_else(Progress::Failed, |()| self.chunk.run(setting, self.order.iterations));
        self.nanos += now() - started;
        self.settle(setting);
    }

    fn run_from_start(&mut self, setting: &Setting, iterations: u64, is_in_turn: bool) {
        let started = now();
        setting.plan.witnesses.iter().for_each(|span| self.start.set_value(*span, unlikely_value(*span)));
        self.chunk.begin(setting, &self.start, setting.plan.start);
        self.chunk.is_in_turn = is_in_turn;
        let seeded = if is_in_turn { Ok(()) } else { self.chunk.plant_seeds() };
        self.progress = seeded
            .and_then(|()| self.chunk.open_fixed_windows(setting.plan))
            .map_or_else(Progress::Failed, |()| self.chunk.run(setting, iterations));
        self.wasted_nanos += std::mem::replace(&mut self.nanos, now() - started);
    }

    /// The iterations before one that has failed are run again, since its stores cannot be told from theirs.
    fn settle(&mut self, setting: &Setting) {
        for _ in 0..MAX_OVERRUNS {
            let Progress::Failed(Setback::Overran(node)) = self.progress else { break };
            if setting
                .plan
                .windows
                .iter()
                .any(|window| window.class == Class::Owned && Some(window.members[0].node) == node)
            {
                break;
            }
            node.is_none().then(|| self.chunk.windows.lengthen_all_streams());
            self.run_from_start(setting, self.order.iterations, self.chunk.is_in_turn);
        }
        if let (Progress::Failed(setback), good @ 1..) = (self.progress, self.chunk.iterations())
            && setback != Setback::Abandoned
        {
            (self.cut_by, self.order.iterations) = (Some(setback), good);
            self.run_from_start(setting, good, self.chunk.is_in_turn);
        }
        if !matches!(self.progress, Progress::Failed(_))
            && let Err(setback) = self.chunk.examine(setting, &mut self.footprint, self.progress == Progress::Finished)
        {
            self.progress = Progress::Failed(setback);
        }
    }

    pub fn lap(&self) -> Lap {
        let chunk = &self.chunk;
        Lap {
            iterations: chunk.iterations(),
            nanos: self.nanos,
            bytes: 3 * chunk.sandbox.overlay.used_bytes() / 2 + chunk.log_bytes(),
            memory: chunk.memory_in_use(),
            gated_at: chunk.gated_at,
        }
    }
}
