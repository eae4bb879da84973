//! Compares a kernel with the original: the kernel runs on copies, and the original then runs the same iterations.

use crate::launch::cells::Change;
use crate::launch::shadow::Shadow;
use crate::launch::stores::possible_stores;
use outboard_agent_patch::Context;
use outboard_agent_process::signals::delivery;
use outboard_agent_process::{memory, session};
use outboard_contract::{AccessSets, Bound, Footprint, Guard, Machine, Step};
use outboard_os::now;
use outboard_planner::Engine;
use std::cell::LazyCell;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::*};

// The numbers in this file are judgements, of what each comment says.

/// A few milliseconds of the original.
const SHORT_WORK: u64 = 1 << 23;
/// How many times as much it is worth to reach the kernel's main code.
const MAX_STRETCH: u64 = 12;
/// Each iteration that is compared costs a whole entry, of about a microsecond.
const MAX_SHORT_ITERATIONS: u64 = 250;
/// A thread that has not caught up by then, with this much more for each operation, has left the loop.
const ABANDONED_NANOS: u64 = 100_000_000;
const ABANDONED_NANOS_PER_OPERATION: u64 = 20;

/// What the thread and its memory will hold if the kernel is right.
pub struct Prediction {
    /// Where the kernel ran.
    pub engine: Engine,
    pub iterations: u64,
    pub work: u64,
    pub shadow: Shadow,
    /// The launch as it was before it was pointed at the copies.
    pub in_place: Bound,
    pub cells: Vec<Change>,
    pub flags: u32,
    /// Variables that the proof takes to be constant. A signal handler may change one meanwhile.
    pub inputs: Vec<Footprint>,
    pub is_seen_by_others: bool,
}

struct Pending {
    prediction: Prediction,
    input_values: Vec<Option<u64>>,
    /// The first counter's value at the start.
    origin: Option<u64>,
    /// That value at the latest visit, and how many of the program's handlers had run at the start.
    latest: Option<u64>,
    handlers_run: u64,
    visits: u64,
    /// Whether visits are skipped, so that the counter alone tells how far the original has come.
    skips_visits: bool,
}

pub enum Progress {
    Idle,
    /// The original has yet to catch up, and so many visits need not be made.
    Waiting(u64),
    Same(Engine),
    /// `is_certain` says that no other thread or process can have been the cause.
    Differs {
        is_certain: bool,
    },
    /// The original did not run those iterations undisturbed.
    Inconclusive,
}

#[derive(Default)]
pub struct Verifier {
    /// The stack pointer of the call that is being compared, which tells its thread too. Zero if there is none.
    owner: AtomicU64,
    deadline: AtomicU64,
    /// Other threads leave it alone until the deadline.
    pending: Mutex<Option<Pending>>,
}

/// How many of the `remaining` iterations, which have `whole` work, make a short launch. If it can, it has a whole
/// `block` and an edge.
pub fn short_length(remaining: u64, whole: u64, block: u64) -> u64 {
    let fitting =
        |work: u64| (u128::from(remaining) * u128::from(work) / u128::from(whole.max(1))).min(remaining.into());
    let usual = (fitting(SHORT_WORK) as u64).clamp(1, (remaining / 4).clamp(1, MAX_SHORT_ITERATIONS));
    if block < fitting(MAX_STRETCH * SHORT_WORK) as u64 { usual.max(block + 1) } else { usual }
}

fn counter(guard: &Guard, context: &Context) -> Option<(Step, u64)> {
    let step = guard.steps.first()?;
    Some((step.clone(), context.cell(step.cell, step.ty.bytes())?))
}

/// A visit for each iteration of an inner loop would make `--verify` hundreds of times slower. A new kernel's one short
/// launch is still counted visit by visit, which also notices a handler that leaves the loop.
fn may_skip_visits(guard: &Guard, prediction: &Prediction) -> bool {
    let never_wraps = |step: &Step| {
        (1..=step.ty.mask() / 2).contains(&step.stride.unsigned_abs().saturating_mul(prediction.iterations))
    };
    session::settings().is_some_and(|settings| settings.verify.load(Relaxed))
        && guard.period == 1
        && !prediction.is_seen_by_others
        && guard.steps.first().is_some_and(never_wraps)
}

fn values(inputs: &[Footprint], context: &Context) -> Vec<Option<u64>> {
    inputs.iter().map(|input| context.load(input.start as u64, input.size())).collect()
}

impl Verifier {
    /// `None` if another thread is already comparing. `predict` runs the kernel.
    pub fn begin<E>(
        &self,
        guard: &Guard,
        context: &Context,
        predict: impl FnOnce() -> Result<Prediction, E>,
    ) -> Option<Result<(), E>> {
        let mut pending = self.pending.try_lock().ok().filter(|pending| pending.is_none())?;
        // Skipping must stop before the kernel runs: a thread that is counting down overwrites a later reset.
        self.deadline.store(now() + ABANDONED_NANOS, Relaxed);
        self.owner.store(context.stack_pointer(), Release);
        Some(predict().inspect_err(|_| self.owner.store(0, Release)).map(|prediction| {
            let allowed = ABANDONED_NANOS.saturating_add(prediction.work.saturating_mul(ABANDONED_NANOS_PER_OPERATION));
            self.deadline.store(now().saturating_add(allowed), Relaxed);
            let (input_values, origin) =
                (values(&prediction.inputs, context), counter(guard, context).map(|(_, bits)| bits));
            let skips_visits = may_skip_visits(guard, &prediction);
            *pending = Some(Pending {
                prediction,
                input_values,
                origin,
                latest: origin,
                handlers_run: delivery::handlers_run(),
                visits: 0,
                skips_visits,
            });
        }))
    }

    pub fn is_waiting(&self) -> bool {
        self.owner.load(Acquire) != 0
    }

    pub fn needs_every_visit(&self) -> bool {
        self.is_waiting() && now() < self.deadline.load(Relaxed)
    }

    pub fn is_waiting_for(&self, context: &Context) -> bool {
        self.owner.load(Acquire) == context.stack_pointer()
    }

    /// Counts a visit to the site, and compares once the original has caught up.
    pub fn advance(&self, guard: &Guard, written: &AccessSets, context: &Context) -> Progress {
        let owner = self.owner.load(Acquire);
        if owner == 0 {
            return Progress::Idle;
        }
        let is_owner = owner == context.stack_pointer();
        if !is_owner && now() < self.deadline.load(Relaxed) {
            return Progress::Waiting(0);
        }
        let Ok(mut slot) = self.pending.try_lock() else { return Progress::Idle };
        let progress = match slot.as_mut() {
            None => return Progress::Idle,
            Some(pending) if is_owner => pending.advance(guard, written, context),
            Some(_) => Progress::Inconclusive,
        };
        if !matches!(progress, Progress::Waiting(_)) {
            *slot = None;
            self.owner.store(0, Release);
        }
        progress
    }
}

impl Pending {
    fn advance(&mut self, guard: &Guard, written: &AccessSets, context: &Context) -> Progress {
        let (was_interrupted, bits) =
            (delivery::handlers_run() != self.handlers_run, counter(guard, context).map(|(_, bits)| bits));
        // A handler that interrupts a visit returns to the site, so that visit comes twice.
        if std::mem::replace(&mut self.latest, bits) == bits && bits.is_some() && was_interrupted {
            return Progress::Waiting(0);
        }
        self.visits += 1;
        if let Some(((step, bits), origin)) = counter(guard, context).zip(self.origin).filter(|_| self.skips_visits) {
            let done = step.ty.signed(bits.wrapping_sub(origin)).wrapping_div(step.stride);
            self.visits = self.visits.max(done.max(0) as u64).min(self.prediction.iterations);
        }
        if !self.visits.is_multiple_of(guard.period) {
            return Progress::Waiting(0);
        }
        let (done, prediction) = (self.visits / guard.period, &self.prediction);
        // A handler may have jumped out of the loop, and this may be another call.
        let is_in_step = counter(guard, context).zip(self.origin).is_none_or(|((step, bits), origin)| {
            origin.wrapping_add((step.stride as u64).wrapping_mul(done)) & step.ty.mask() == bits
        });
        if is_in_step && done < prediction.iterations {
            return Progress::Waiting(if self.skips_visits { prediction.iterations - done - 1 } else { 0 });
        }
        let copies = &prediction.shadow.copies;
        if !is_in_step
            || values(&prediction.inputs, context) != self.input_values
            || !copies.iter().all(|copy| memory::is_all_readable(copy.footprint.pages()))
        {
            return Progress::Inconclusive;
        }
        // A footprint is a box, whose corners may reach into other objects, such as the agent's own.
        let stores = LazyCell::new(|| possible_stores(written, guard, &prediction.in_place));
        let is_stored = |bytes: Range<u64>| stores.as_ref().is_none_or(|stores| stores.touches(bytes));
        let is_same = context.raised() == prediction.flags
            && prediction.cells.iter().all(|change| context.cell(change.cell, change.len) == Some(change.bits))
            // SAFETY: the footprints were just found readable.
            && copies.iter().all(|copy| unsafe { copy.is_matched(is_stored) });
        if is_same {
            Progress::Same(prediction.engine)
        } else if was_interrupted {
            // The handler may have changed the data, or left the loop and called it anew.
            Progress::Inconclusive
        } else {
            Progress::Differs { is_certain: !prediction.is_seen_by_others }
        }
    }
}
