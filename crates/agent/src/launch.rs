//! Runs one kernel of a site: checks its guard, sizes the launch, and moves the thread's registers on.

use crate::context::Context;
use crate::interpose::real_pthread_create;
use crate::verify::Verifier;
use outboard_link::{Admitted, Binding, Bound, Guard, Machine, Plan, Refusal};
use outboard_runtime::session::{Counters, Header};
use outboard_runtime::{Launch, Loaded, Outcome, Team, now, usable_cores};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::*};

/// Signals wait for at most one launch.
const SLICE_NANOS: u64 = 80_000_000;
const FIRST_SLICE_WORK: u64 = 1 << 29;
const MAX_TEMP_BYTES: usize = 64 << 20;
/// Less work than this per thread is not worth waking one.
const WORK_PER_THREAD: u64 = 150_000;
/// The original is timed over at least this much work, and only where that is a small part of the whole.
const TRIAL_WORK: u64 = 200_000;
const TRIAL_SHARE: u64 = 400;
/// A kernel is judged only after it has run for this long.
const PROBATION_NANOS: u64 = 40_000_000;

static TEAM: AtomicPtr<Team> = AtomicPtr::new(std::ptr::null_mut());

fn existing_team() -> Option<&'static Team> {
    // SAFETY: the pointer is null or from `Team::new`, whose teams are never freed.
    unsafe { TEAM.load(Acquire).as_ref() }
}

pub fn team() -> &'static Team {
    existing_team().unwrap_or_else(|| {
        let team = Team::new(real_pthread_create());
        let _ = TEAM.compare_exchange(std::ptr::null_mut(), std::ptr::from_ref(team).cast_mut(), AcqRel, Acquire);
        existing_team().unwrap_or(team)
    })
}

/// Counts the calling thread as busy, and gives how many threads of the run are.
pub fn busy_threads(settings: &Header) -> usize {
    // SAFETY: has no arguments and cannot fail.
    settings.launchers_with(unsafe { libc::gettid() } as u32)
}

/// The cores are shared with the run's other busy threads.
pub fn threads_for(settings: &Header, work: u64) -> usize {
    let threads = settings.threads.load(Relaxed);
    if settings.exact_threads.load(Relaxed) {
        return threads;
    }
    let threads = (threads / busy_threads(settings)).min((work / WORK_PER_THREAD) as usize);
    if threads > 1 { threads.min(usable_cores()) } else { 1 }
}

/// In a forked child, whose helpers did not come along.
pub fn forget_team() {
    TEAM.store(std::ptr::null_mut(), Release);
}

pub fn dismiss_team() {
    crate::keeping_errno(|| {
        crate::memory::without_signals(|| existing_team().map(Team::dismiss));
        None
    });
}

pub enum Visit {
    Refused(Refusal),
    Launched {
        more: bool,
        errno: Option<i32>,
    },
    /// `is_miss` unless the original runs in order to be timed or compared.
    LeftToOriginal {
        iterations: u64,
        is_miss: bool,
    },
    Slower,
}

/// Iterations that the original is running against the clock.
struct Trial {
    stack: u64,
    started: u64,
    remaining: u64,
    count: u64,
    work: u64,
}

pub struct Variant {
    pub guard: Guard,
    pub evidence: Vec<(u64, Vec<u8>)>,
    kernel: Loaded,
    pub counters: &'static Counters,
    dropped: AtomicBool,
    /// This kernel's own totals.
    nanos: AtomicU64,
    work: AtomicU64,
    /// The original's nanoseconds per 2^20 operations, or zero.
    original_rate: AtomicU64,
    trial: Mutex<Option<Trial>>,
    verifier: Verifier,
}

fn rate(nanos: u64, work: u64) -> u64 {
    ((u128::from(nanos) << 20) / u128::from(work.max(1))).clamp(1, u64::MAX.into()) as u64
}

impl Variant {
    pub fn new(plan: Plan, counters: &'static Counters) -> Result<Variant, &'static str> {
        let (dropped, nanos, work, original_rate, trial, verifier) = Default::default();
        Ok(Variant {
            kernel: Loaded::new(&plan.binary, |_| None)?,
            guard: plan.guard,
            evidence: plan.evidence,
            counters,
            dropped,
            nanos,
            work,
            original_rate,
            trial,
            verifier,
        })
    }

    pub fn is_dropped(&self) -> bool {
        self.dropped.load(Relaxed)
    }

    pub fn visit(&self, context: &mut Context) -> Visit {
        let leave = |iterations, is_miss| Visit::LeftToOriginal { iterations, is_miss };
        let Some(settings) = crate::settings() else { return leave(0, true) };
        let verifying = settings.verify.load(Relaxed);
        if verifying && self.verifier.is_waiting(self, context) {
            return leave(0, false);
        }
        // The guard computes with floats too.
        if context.float_state().traps() {
            self.counters.trapping.fetch_add(1, Relaxed);
            return leave(0, true);
        }
        let admitted = match self.guard.admit(context) {
            Ok(admitted) => admitted,
            Err(refusal) => return Visit::Refused(refusal),
        };
        let (remaining, least) = (admitted.iterations, settings.least_work.load(Relaxed));
        self.end_trial(context, remaining);
        let work = self.guard.work(&admitted, remaining);
        if remaining == 0 || work < least {
            self.counters.too_small.fetch_add(1, Relaxed);
            return leave(remaining, remaining > 0);
        }
        if !verifying && least > 0 {
            if let Some(count) = self.begin_trial(context, &admitted, work) {
                return leave(count * self.guard.period - 1, false);
            }
            let (nanos, original) = (self.nanos.load(Relaxed), self.original_rate.load(Relaxed));
            let is_judged = nanos > PROBATION_NANOS && !settings.patient.load(Relaxed);
            if is_judged && original > 0 && rate(nanos, self.work.load(Relaxed)) > original + original / 8 {
                self.dropped.store(true, Relaxed);
                return Visit::Slower;
            }
        }
        let (count, work) = self.slice(&admitted, work);
        let mut bound = match self.guard.bind(context, &admitted, count) {
            Ok(bound) => bound,
            Err(refusal) => return Visit::Refused(refusal),
        };
        if verifying {
            self.verifier.begin(self, context, bound, count, |context, bound| self.run(settings, context, bound, work));
            return leave(0, false);
        }
        let Some((outcome, cells)) = self.run(settings, context, &mut bound, work) else {
            return leave(remaining, true);
        };
        for (cell, len, bits) in self.changes(context, count, &cells) {
            // SAFETY: these are the cells that the proof found the nest to write.
            unsafe { context.set_cell(cell, len, bits) };
        }
        context.raise(outcome.flags);
        Visit::Launched { more: count < remaining, errno: Some(outcome.errno).filter(|errno| *errno != 0) }
    }

    /// The registers and slots after `count` iterations. `cells` has a value for each array.
    pub fn changes(&self, context: &Context, count: u64, cells: &[u64]) -> Vec<(outboard_link::Cell, usize, u64)> {
        let stepped = self.guard.steps.iter().map(|step| {
            let bits = context
                .cell(step.cell, step.ty.bytes())
                .unwrap_or(0)
                .wrapping_add((step.stride as u64).wrapping_mul(count));
            (step.cell, step.ty.bytes(), bits & step.ty.mask())
        });
        let carried = self.guard.arrays.iter().zip(cells).filter_map(|((array, binding), bits)| match binding {
            Binding::Cell(cell) => Some((*cell, array.ty.bytes(), *bits)),
            _ => None,
        });
        stepped.chain(carried).collect()
    }

    /// Iterations for one launch, and their work.
    fn slice(&self, admitted: &Admitted, whole: u64) -> (u64, u64) {
        let (nanos, done) = (self.nanos.load(Relaxed), self.work.load(Relaxed));
        let budget = if nanos < SLICE_NANOS / 64 { FIRST_SLICE_WORK } else { (SLICE_NANOS << 20) / rate(nanos, done) };
        let (mut count, mut work) = (admitted.iterations, whole);
        for _ in 0..4 {
            if work > budget + budget / 2 && count > 1 {
                let fitting = (u128::from(count) * u128::from(budget) / u128::from(work)).max(1) as u64;
                // Whole tiles are worth a somewhat longer launch.
                let tiles = (fitting + self.kernel.granule / 2) / self.kernel.granule * self.kernel.granule;
                count = if tiles == 0 { 2 * fitting } else { tiles }.min(count);
                work = self.guard.work(admitted, count);
                if work <= 2 * budget {
                    break;
                }
            }
        }
        while count > 1 && self.guard.temp_bytes(admitted, count) > MAX_TEMP_BYTES {
            count /= 2;
            work = self.guard.work(admitted, count);
        }
        (count, work)
    }

    /// Gives the kernel's outcome, and the value of each array that is a carried cell.
    fn run(&self, settings: &Header, context: &Context, bound: &mut Bound, work: u64) -> Option<(Outcome, Vec<u64>)> {
        let threads = threads_for(settings, work);
        let mut cells = vec![0; self.guard.arrays.len()];
        let mut temp_bytes = 0usize;
        for (at, (array, binding)) in self.guard.arrays.iter().enumerate() {
            match binding {
                Binding::Cell(cell) => cells[at] = context.cell(*cell, array.ty.bytes())?,
                Binding::Temp => {
                    cells[at] = temp_bytes as u64;
                    temp_bytes = temp_bytes.checked_add(
                        array.cells(&bound.sizes).checked_mul(array.ty.bytes())?.checked_next_multiple_of(64)?,
                    )?;
                }
                Binding::Address(_) => {}
            }
        }
        let started = now();
        let mut launch = |temps: usize| {
            for (at, (_, binding)) in self.guard.arrays.iter().enumerate() {
                match binding {
                    Binding::Cell(_) => {
                        bound.arguments[bound.first_array + at] = cells.as_mut_ptr().wrapping_add(at) as u64
                    }
                    Binding::Temp => bound.arguments[bound.first_array + at] = temps as u64 + cells[at],
                    Binding::Address(_) => {}
                }
            }
            // SAFETY: the guard has bound these arguments, and the temporaries have the sizes that they declare.
            unsafe {
                team().run(&Launch {
                    kernel: &self.kernel,
                    arguments: &bound.arguments,
                    threads,
                    float_state: context.float_state(),
                })
            }
        };
        let outcome = if temp_bytes == 0 { launch(0) } else { team().with_scratch(temp_bytes, launch)? }?;
        let nanos = now() - started;
        self.nanos.fetch_add(nanos, Relaxed);
        self.work.fetch_add(work, Relaxed);
        self.counters.count_launch(nanos, work);
        Some((outcome, cells))
    }

    fn begin_trial(&self, context: &Context, admitted: &Admitted, whole: u64) -> Option<u64> {
        if self.original_rate.load(Relaxed) != 0 {
            return None;
        }
        let remaining = admitted.iterations;
        let count = (u128::from(remaining) * u128::from(TRIAL_WORK) / u128::from(whole.max(1)))
            .clamp(1, u128::from(remaining / 2).max(1)) as u64;
        let (work, done, nanos) = (self.guard.work(admitted, count), self.work.load(Relaxed), self.nanos.load(Relaxed));
        // A kernel that is plainly quick is not worth slowing for the sake of an estimate.
        let is_suspect = nanos > PROBATION_NANOS && nanos > done / 10;
        let mut trial = self
            .trial
            .try_lock()
            .ok()
            .filter(|_| is_suspect || work.saturating_mul(TRIAL_SHARE) <= whole.saturating_add(done))?;
        let is_abandoned = trial.as_ref().is_none_or(|trial| now() > trial.started + 10 * SLICE_NANOS);
        is_abandoned
            .then(|| *trial = Some(Trial { stack: context.stack_pointer(), started: now(), remaining, count, work }))
            .map(|()| count)
    }

    fn end_trial(&self, context: &Context, remaining: u64) {
        let Ok(mut slot) = self.trial.try_lock() else { return };
        let Some(trial) = slot.take_if(|trial| trial.stack == context.stack_pointer()) else { return };
        let (done, nanos) = (trial.remaining.saturating_sub(remaining), now() - trial.started);
        if (1..=trial.count).contains(&done) {
            let work = (u128::from(trial.work) * u128::from(done) / u128::from(trial.count)) as u64;
            self.original_rate.store(rate(nanos, work), Relaxed);
            self.counters.original_nanos.fetch_add(nanos, Relaxed);
            self.counters.original_work.fetch_add(work, Relaxed);
        }
    }
}
