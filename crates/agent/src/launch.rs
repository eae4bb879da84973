//! Runs one kernel of a site: checks its guard, sizes the launch, and moves the thread's registers on.

use crate::away::{Away, Demand, Pace, Slice};
use crate::context::Context;
use crate::escapes::{AfterEscape, Reach, Saved};
use crate::interpose::real_pthread_create;
use crate::trial::{self, Trial, Trials};
use crate::verify::{UNKNOWN_FLAGS, Verifier};
use outboard_link::{Admitted, Binding, Bound, Guard, Machine, Plan, Refusal, Route, Traffic};
use outboard_runtime::session::{Counters, Header};
use outboard_runtime::{FloatState, Launch, Loaded, Outcome, Team, now, threads_worth_waking, usable_cores};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};

/// Signals wait for at most one launch.
const SLICE_NANOS: u64 = 80_000_000;
pub const FIRST_SLICE_WORK: u64 = 1 << 29;
const MAX_TEMP_BYTES: usize = 64 << 20;
/// A kernel is judged only after it has run for this long.
const PROBATION_NANOS: u64 = 40_000_000;
/// A guard that takes longer is faulting pages in, which the original would have to do as well.
const MAX_GUARD_NANOS: u64 = 50_000;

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
    let threads = (threads / busy_threads(settings)).min(threads_worth_waking(work));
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
    /// The kernel is slower than the original, or escapes too often.
    Dropped {
        escapes: bool,
    },
}

pub struct Variant {
    pub guard: Guard,
    pub evidence: Vec<(u64, Vec<u8>)>,
    kernel: Loaded,
    preludes: Vec<Loaded>,
    undo: Option<Traffic>,
    /// Set if it may escape.
    reach: Option<Reach>,
    pub counters: &'static Counters,
    dropped: AtomicBool,
    /// On this machine's cores.
    pub pace: Pace,
    /// The same with the guard's time, which can outweigh a short launch.
    guarded_pace: Pace,
    away: Option<Away>,
    /// The user chose its engine, so it is kept even if it is slower.
    is_forced: bool,
    trials: Trials,
    verifier: Verifier,
}

impl Variant {
    pub fn new(plan: Plan, route: Route, counters: &'static Counters) -> Result<Variant, &'static str> {
        let (dropped, pace, guarded_pace, trials, verifier) = Default::default();
        Ok(Variant {
            kernel: Loaded::new(&plan.binary, |_| None)?,
            preludes: plan.preludes.iter().map(|prelude| Loaded::new(prelude, |_| None)).collect::<Result<_, _>>()?,
            reach: (!plan.preludes.is_empty() || plan.undo.is_some()).then(Reach::default),
            undo: plan.undo,
            guard: plan.guard,
            evidence: plan.evidence,
            counters,
            dropped,
            pace,
            guarded_pace,
            away: Away::new(plan.portable.and_then(Result::ok), route, counters),
            is_forced: route != Route::Auto,
            trials,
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
        let entered = now();
        let admitted = match self.guard.admit(context) {
            Ok(admitted) => admitted,
            Err(refusal) => return Visit::Refused(refusal),
        };
        let ahead = u64::from(self.guard.checks_ahead);
        let (remaining, least) = (admitted.iterations.saturating_sub(ahead), settings.least_work.load(Relaxed));
        self.trials.end(context.stack_pointer(), admitted.iterations, self.counters);
        let work = self.guard.work(&admitted, remaining);
        if remaining == 0 || work < least {
            self.counters.too_small.fetch_add(1, Relaxed);
            return leave(remaining, remaining > 0);
        }
        // Another library may have taken the place of one whose function was inlined.
        let is_there = |(base, evidence)| crate::service::try_with(|service| service.is_proved_for(base, evidence));
        match self.guard.modules(&admitted).map(|(base, evidence)| is_there((base, &evidence[..]))).min() {
            Some(None) => return leave(0, false),
            Some(Some(false)) => return Visit::Refused(Refusal::Changed),
            _ => {}
        }
        if !verifying && least > 0 {
            if let Some(count) = self.begin_trial(context, &admitted, work) {
                return leave(count * self.guard.period - 1, false);
            }
            let original = self.trials.rate();
            let is_judged = self.is_past_probation() && !self.is_forced && !settings.patient.load(Relaxed);
            if is_judged && original > 0 && self.guarded_pace.time_for(1 << 20) > Some(original + original / 8) {
                self.dropped.store(true, Relaxed);
                return Visit::Dropped { escapes: false };
            }
        }
        if self.away.as_ref().is_some_and(|away| away.is_awaited(context.blocked_signals)) {
            return leave(0, true);
        }
        if !verifying && let Some(count) = self.run_away(context, &admitted, work) {
            return Visit::Launched { more: count < remaining, errno: None };
        }
        let most = self.reach.as_ref().map_or(remaining, |reach| reach.limit(remaining, work));
        let (count, work) = self.slice(&admitted, most, &self.pace, FIRST_SLICE_WORK, self.kernel.granule);
        let wider = if ahead > 0 { self.guard.bind(context, &admitted, count + ahead).map(drop) } else { Ok(()) };
        let mut bound = match wider.and_then(|()| self.guard.bind(context, &admitted, count)) {
            Ok(bound) => bound,
            Err(refusal) => return Visit::Refused(refusal),
        };
        if verifying {
            let run = |context: &Context, bound: &mut Bound| {
                self.run(settings, context, bound, work).filter(|run| !run.0.has_escaped())
            };
            self.verifier.begin(self, context, bound, count, run);
            return leave(0, false);
        }
        let started = now();
        let Some((outcome, cells)) = self.run(settings, context, &mut bound, work) else {
            return leave(remaining, true);
        };
        match self.reach.as_ref().map(|reach| (reach, outcome.has_escaped())) {
            Some((reach, true)) => {
                return match reach.escaped(count, work, now() - started, self.pace.total_nanos()) {
                    AfterEscape::TryFewer => Visit::Launched { more: true, errno: None },
                    AfterEscape::LeaveToOriginal => leave((count + ahead) * self.guard.period - 1, false),
                    AfterEscape::GiveUp => {
                        self.dropped.store(true, Relaxed);
                        Visit::Dropped { escapes: true }
                    }
                };
            }
            Some((reach, false)) => reach.passed(work),
            None => {}
        }
        self.advance(context, count, &cells, outcome.flags);
        self.guarded_pace.add((started - entered).min(MAX_GUARD_NANOS) + (now() - started), work);
        Visit::Launched { more: count < remaining, errno: Some(outcome.errno).filter(|errno| *errno != 0) }
    }

    fn is_past_probation(&self) -> bool {
        self.guarded_pace.total_nanos() > PROBATION_NANOS
    }

    fn advance(&self, context: &mut Context, count: u64, cells: &[u64], flags: u32) {
        for (cell, len, bits) in self.changes(context, count, cells) {
            // SAFETY: these are the cells that the proof found the nest to write.
            unsafe { context.set_cell(cell, len, bits) };
        }
        context.raise(flags);
    }

    fn demand<'a>(&'a self, context: &Context, sizes: &'a [i64], work: u64) -> Demand<'a> {
        Demand {
            sizes,
            work,
            local: &self.pace,
            float_state: context.float_state(),
            blocked_signals: context.blocked_signals,
        }
    }

    /// Gives how many iterations another engine has done.
    fn run_away(&self, context: &mut Context, admitted: &Admitted, work: u64) -> Option<u64> {
        let (away, sizes) = (self.away.as_ref()?, self.guard.sizes(admitted, admitted.iterations));
        let (trip, mut cells) = (away.choose(&self.demand(context, &sizes, work))?, self.carried(context)?);
        let (count, flags) = self.travel(trip, context, admitted, &mut cells)?;
        self.advance(context, count, &cells, flags);
        Some(count)
    }

    /// A value for each array, which is the present one for those that are carried cells.
    fn carried(&self, context: &Context) -> Option<Vec<u64>> {
        let value = |(array, binding): &(outboard_ir::Array, Binding)| match binding {
            Binding::Cell(cell) => context.cell(*cell, array.ty.bytes()),
            _ => Some(0),
        };
        self.guard.arrays.iter().map(value).collect()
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

    /// Iterations for one launch, up to `most`, and their work.
    pub fn slice(&self, admitted: &Admitted, most: u64, pace: &Pace, first_work: u64, granule: u64) -> (u64, u64) {
        let budget =
            pace.amount_in(SLICE_NANOS).filter(|_| pace.total_nanos() >= SLICE_NANOS / 64).unwrap_or(first_work);
        let (mut count, mut work) = (most, self.guard.work(admitted, most));
        for _ in 0..4 {
            if work > budget + budget / 2 && count > 1 {
                let fitting = (u128::from(count) * u128::from(budget) / u128::from(work)).max(1) as u64;
                // Whole tiles are worth a somewhat longer launch.
                let tiles = (fitting + granule / 2) / granule * granule;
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
        let (mut cells, mut temp_bytes) = (self.carried(context)?, 0usize);
        for (at, (array, binding)) in self.guard.arrays.iter().enumerate() {
            match binding {
                Binding::Cell(_) => {
                    bound.arguments[bound.first_array + at] = cells.as_mut_ptr().wrapping_add(at) as u64
                }
                Binding::Temp => {
                    cells[at] = temp_bytes as u64;
                    temp_bytes = temp_bytes.checked_add(
                        array.cells(&bound.sizes).checked_mul(array.ty.bytes())?.checked_next_multiple_of(64)?,
                    )?;
                }
                Binding::Address(_) => {}
            }
        }
        // Under `--verify` the arrays are copies, so each launch makes a trip of its own.
        let away = self.away.as_ref().filter(|_| settings.verify.load(Relaxed));
        if let Some(trip) = away.and_then(|away| away.choose(&self.demand(context, &bound.sizes, work))) {
            let lacks_flags = trip.lacks_flags();
            // SAFETY: the guard has bound these arguments.
            if let Some(flags) = unsafe { trip.once(&Slice { arguments: &bound.arguments, work }) } {
                return Some((
                    Outcome {
                        flags: if lacks_flags {
                            UNKNOWN_FLAGS
                        } else {
                            flags | context.float_state().mxcsr & FloatState::FLAGS
                        },
                        errno: 0,
                    },
                    cells,
                ));
            }
        }
        let started = now();
        let mut launch = |temps: usize| {
            for (at, _) in self.guard.arrays.iter().enumerate().filter(|array| matches!(array.1.1, Binding::Temp)) {
                bound.arguments[bound.first_array + at] = temps as u64 + cells[at];
            }
            // SAFETY: the guard has bound these arguments, and the temporaries have the sizes that they declare.
            let run = |kernel, arguments: &[u64]| unsafe {
                team().run(&Launch {
                    kernel,
                    arguments,
                    threads,
                    float_state: context.float_state(),
                    catches_faults: false,
                })
            };
            let mut flags = 0;
            for (number, prelude) in self.preludes.iter().enumerate() {
                let mut arguments = bound.arguments.clone();
                arguments[bound.sizes.len() - 1] += u64::from(number == 0 && self.guard.checks_ahead);
                match run(prelude, &arguments)? {
                    outcome if outcome.has_escaped() => return Some(outcome),
                    outcome => flags |= outcome.flags,
                }
            }
            let saved = self.undo.as_ref().map(|undo| Saved::new(undo, &self.guard, bound));
            if matches!(saved, Some(None)) {
                self.counters.irrevocable.fetch_add(1, Relaxed);
                return None;
            }
            let outcome = run(&self.kernel, &bound.arguments)?;
            saved.flatten().filter(|_| outcome.has_escaped()).into_iter().for_each(Saved::restore);
            Some(Outcome { flags: outcome.flags | flags, ..outcome })
        };
        let outcome = if temp_bytes == 0 { launch(0) } else { team().with_scratch(temp_bytes, launch)? }?;
        if outcome.has_escaped() {
            return Some((outcome, cells));
        }
        let nanos = now() - started;
        self.pace.add(nanos, work);
        self.counters.count_launch(nanos, work);
        Some((outcome, cells))
    }

    fn begin_trial(&self, context: &Context, admitted: &Admitted, whole: u64) -> Option<u64> {
        // A kernel that is plainly quick is not worth slowing for the sake of an estimate.
        let is_suspect = self.is_past_probation() && self.guarded_pace.time_for(10) > Some(0);
        self.trials.begin(whole.saturating_add(self.counters.work.load(Relaxed)), is_suspect, || {
            let (remaining, count) = (admitted.iterations, trial::length(admitted.iterations, whole));
            Trial { stack: context.stack_pointer(), remaining, count, work: self.guard.work(admitted, count) }
        })
    }
}
