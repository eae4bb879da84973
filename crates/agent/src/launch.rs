//! Runs one kernel of a site: checks its guard, sizes the launch, and moves the thread's registers on.

use crate::away::{Away, Demand, Pace, Slice, Trip};
use crate::cells::{self, Carried};
use crate::compiled::{Compiled, Failure, Request};
use crate::context::Context;
use crate::escapes::{AfterEscape, Reach};
use crate::hazards::{self, Exposure, Hazard};
use crate::recording::Recorder;
use crate::shadow::{Filling, Shadow};
use crate::short::Short;
use crate::trial::{self, Trial, Trials};
use crate::verify::{self, Prediction, Progress, Trust, Verifier};
use outboard_contract::{Admitted, Bound, Cell, Guard, Judgement, Machine, Plan, Refusal, registers};
use outboard_os::{now, usable_cores};
use outboard_planner::Placement;
use outboard_reason::AgentReason;
use outboard_shared_memory::session::{Counters, Header};
use outboard_team::{Outcome, Team, threads_worth_waking};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::*};

/// Signals wait for at most one launch.
const SLICE_NANOS: u64 = 80_000_000;
pub const FIRST_SLICE_WORK: u64 = 1 << 29;
pub const MAX_TEMP_BYTES: usize = 64 << 20;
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
        let team = Team::new(crate::threads::start_helper);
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
    /// The original is running the iterations of a launch that is being compared.
    CatchingUp {
        skippable: u64,
    },
    /// Nothing was launched, and the worker should hear this.
    Judged(Judgement),
}

fn leave(iterations: u64, is_miss: bool) -> Visit {
    Visit::LeftToOriginal { iterations, is_miss }
}

/// An entry that the guard has admitted.
struct Entry<'a> {
    settings: &'a Header,
    admitted: Admitted,
    /// The iterations that launches may take, and their work.
    remaining: u64,
    work: u64,
    since: u64,
}

pub struct Variant {
    id: u32,
    pub guard: Guard,
    pub evidence: Vec<(u64, Vec<u8>)>,
    compiled: Compiled,
    /// The entry for calls that are too small for a launch. It waits until the kernel is trusted.
    pub short: Option<&'static Short>,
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
    /// Whether the original calls the C library, which leaves anything in the registers that it need not save.
    calls_library: bool,
    trials: Trials,
    verifier: Verifier,
    trust: Trust,
}

impl Variant {
    pub fn new(plan: Plan, placement: Placement, counters: &'static Counters) -> Result<Variant, AgentReason> {
        let may_escape = !plan.preludes.is_empty() || plan.stores.as_ref().is_some_and(|stores| stores.may_be_void);
        let short = plan.short.as_ref().map(|binary| Short::new(binary, plan.guard.work_per_iteration(), counters));
        Ok(Variant {
            id: plan.id,
            compiled: Compiled::new(&plan)?,
            short: short.transpose()?.map(|short| &*Box::leak(Box::new(short))),
            reach: may_escape.then(Reach::default),
            guard: plan.guard,
            evidence: plan.evidence,
            counters,
            dropped: AtomicBool::new(false),
            pace: Pace::default(),
            guarded_pace: Pace::default(),
            away: Away::new(plan.portable.and_then(Result::ok), placement, counters),
            is_forced: placement != Placement::Auto,
            calls_library: !plan.imports.is_empty(),
            trials: Trials::default(),
            verifier: Verifier::default(),
            trust: Trust::new(plan.is_trusted),
        })
    }

    pub fn is_dropped(&self) -> bool {
        self.dropped.load(Relaxed)
    }

    /// Whether its kernel for the cores has been seen to give the original's results.
    pub fn is_trusted(&self) -> bool {
        self.trust.covers(None)
    }

    /// After a gap a comparison could take a later call for the one that it has predicted.
    pub fn needs_every_visit(&self) -> bool {
        self.verifier.needs_every_visit()
    }

    pub fn is_being_compared(&self) -> bool {
        self.verifier.is_waiting()
    }

    pub fn is_compared_by(&self, context: &Context) -> bool {
        self.verifier.is_waiting_for(context)
    }

    fn drop_for(&self, judgement: Judgement) -> Visit {
        self.dropped.store(true, Relaxed);
        Visit::Judged(judgement)
    }

    pub fn visit(&self, context: &mut Context, recorder: Option<Recorder>) -> Visit {
        let Some(settings) = crate::settings() else { return leave(0, true) };
        let verifying = settings.verify.load(Relaxed);
        if let Some(visit) = self.follow_comparison(context, verifying) {
            return visit;
        }
        // The guard computes with floats too.
        if context.float_state().traps() {
            self.counters.trapping.fetch_add(1, Relaxed);
            return leave(0, true);
        }
        if let Some(visit) = recorder.and_then(|recorder| self.replay(recorder)) {
            return visit;
        }
        let since = now();
        let admitted = match self.guard.admit(context) {
            Ok(admitted) => admitted,
            Err(refusal) => return Visit::Refused(refusal),
        };
        let remaining = admitted.iterations.saturating_sub(self.guard.checks_ahead.into());
        self.trials.end(context.stack_pointer(), admitted.iterations, self.counters);
        let (work, least) = (self.guard.work(&admitted, remaining), settings.least_work.load(Relaxed));
        let must_compare = verifying || !self.is_trusted();
        if remaining == 0 || work < least && !(must_compare && self.short.is_some()) {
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
        if !must_compare && least > 0 {
            if let Some(count) = self.begin_trial(context, &admitted, work) {
                return leave(count * self.guard.period - 1, false);
            }
            let original = self.trials.rate();
            let is_judged = self.is_past_probation() && !self.is_forced && !settings.patient.load(Relaxed);
            if is_judged && original > 0 && self.guarded_pace.time_for(1 << 20) > Some(original + original / 8) {
                return self.drop_for(Judgement::Slower);
            }
        }
        if self.away.as_ref().is_some_and(|away| away.is_awaited(context.blocked_signals)) {
            return leave(0, true);
        }
        let entry = Entry { settings, admitted, remaining, work, since };
        let visit = if verifying {
            let (count, work) = self.local_slice(&entry);
            let trip = self.choose_trip(context, &self.guard.sizes(&entry.admitted, count), work);
            self.compare(context, &entry, count, trip)
        } else if must_compare {
            self.compare(context, &entry, verify::short_length(remaining, work, self.compiled.outer_block()), None)
        } else {
            self.try_offload(context, &entry).map_or_else(|| self.launch(context, &entry), Ok)
        };
        visit.unwrap_or_else(|instead| instead)
    }

    /// `None` if no comparison with the original is under way, or the visit may go on after one.
    fn follow_comparison(&self, context: &Context, verifying: bool) -> Option<Visit> {
        match self.verifier.advance(&self.guard, &self.compiled.written, context) {
            Progress::Idle => None,
            Progress::Waiting(skippable) => Some(Visit::CatchingUp { skippable }),
            Progress::Same(_) | Progress::Inconclusive if verifying => None,
            Progress::Same(venue) => {
                self.trust.grant(venue);
                venue.is_none().then_some(Visit::Judged(Judgement::Same { id: self.id, as_recorded: false }))
            }
            Progress::Inconclusive => self.trust.has_run_out().then(|| self.drop_for(Judgement::Incomparable)),
            Progress::Differs { is_certain } => {
                self.counters.mismatches.fetch_add(1, Relaxed);
                (!verifying).then(|| self.drop_for(Judgement::Differs { is_certain }))
            }
        }
    }

    /// Iterations for one launch on the cores, and their work.
    fn local_slice(&self, entry: &Entry) -> (u64, u64) {
        let most = self.reach.as_ref().map_or(entry.remaining, |reach| reach.limit(entry.remaining, entry.work));
        self.slice(&entry.admitted, most, &self.pace, FIRST_SLICE_WORK, self.compiled.granule())
    }

    /// Makes every check that is left for a launch of `count` iterations. `copies` says that its arrays will be copied.
    fn bind(&self, context: &Context, entry: &Entry, count: u64, copies: bool) -> Result<(Bound, Exposure), Visit> {
        let checked = count + u64::from(self.guard.checks_ahead);
        if checked > count {
            self.guard.bind(context, &entry.admitted, checked).map_err(Visit::Refused)?;
        }
        let bound = self.guard.bind(context, &entry.admitted, count).map_err(Visit::Refused)?;
        let catches = crate::faults::program_catches();
        if catches && self.guard.skips_accesses {
            self.counters.unchecked_accesses.fetch_add(1, Relaxed);
            return Err(leave(entry.remaining, true));
        }
        // A handler that leaves the nest would find scratch variables stale, if the fault came just after a launch.
        let horizon = if catches && self.reach.is_none() { entry.admitted.iterations } else { checked };
        let must_not_fault = catches || copies || self.compiled.shield.is_some();
        let exposure = hazards::inspect(&self.guard, &entry.admitted, horizon, must_not_fault).map_err(|hazard| {
            match hazard {
                Hazard::Mirrored => self.counters.mirrored.fetch_add(1, Relaxed),
                Hazard::Protected => self.counters.protected.fetch_add(1, Relaxed),
            };
            leave(entry.remaining, true)
        })?;
        if self.compiled.shield.as_ref().is_some_and(|shield| shield.needs_original(exposure)) {
            self.counters.flag_fields.fetch_add(1, Relaxed);
            return Err(leave(entry.remaining, true));
        }
        Ok((bound, exposure))
    }

    fn carry(&self, context: &Context, bound: &mut Bound) -> Result<Carried, Visit> {
        Carried::bind(&self.guard, context, bound).ok_or(Visit::Refused(Refusal::Unreadable))
    }

    fn launch(&self, context: &mut Context, entry: &Entry) -> Result<Visit, Visit> {
        let (count, work) = self.local_slice(entry);
        let (mut bound, exposure) = self.bind(context, entry, count, false)?;
        let (carried, threads) = (self.carry(context, &mut bound)?, threads_for(entry.settings, work));
        let (request, started) = (
            Request { guard: &self.guard, float_state: context.float_state(), threads, exposure: Some(exposure) },
            now(),
        );
        // SAFETY: `bind` and `carry` have made the arguments, and have checked the memory where there is a shield.
        let launched = unsafe { self.compiled.launch(&request, &mut bound) };
        let outcome = launched.map_err(|failure| self.after_failure(failure, entry, count, started))?;
        let nanos = now() - started;
        self.pace.add(nanos, work);
        self.counters.count_launch(nanos, work);
        self.reach.iter().for_each(|reach| reach.passed(work));
        self.advance(context, count, &carried, outcome.flags);
        self.guarded_pace.add((started - entry.since).min(MAX_GUARD_NANOS) + (now() - started), work);
        Ok(Visit::Launched { more: count < entry.remaining, errno: Some(outcome.errno).filter(|errno| *errno != 0) })
    }

    fn after_failure(&self, failure: Failure, entry: &Entry, count: u64, started: u64) -> Visit {
        let reach = match (failure, &self.reach) {
            (Failure::MetNans, _) => return self.drop_for(Judgement::MetNans),
            (Failure::Escaped, Some(reach)) => reach,
            _ => return leave(entry.remaining, true),
        };
        let (work, ahead) = (self.guard.work(&entry.admitted, count), u64::from(self.guard.checks_ahead));
        match reach.escaped(count, work, now() - started, self.pace.total_nanos()) {
            AfterEscape::TryFewer => Visit::Launched { more: true, errno: None },
            AfterEscape::LeaveToOriginal => leave((count + ahead) * self.guard.period - 1, false),
            AfterEscape::GiveUp => self.drop_for(Judgement::EscapesTooOften),
        }
    }

    /// Runs `count` iterations on copies, on the trip's engine or else on the cores, for the original to catch up with.
    fn compare(&self, context: &Context, entry: &Entry, count: u64, trip: Option<Trip>) -> Result<Visit, Visit> {
        let count = self.reach.as_ref().map_or(count, |reach| count.min(reach.limit(entry.remaining, entry.work)));
        let (count, work) = self.slice(&entry.admitted, count, &Pace::default(), u64::MAX / 4, 1);
        let verifying = entry.settings.verify.load(Relaxed);
        let predict = || {
            let (mut bound, exposure) = self.bind(context, entry, count, true)?;
            let (carried, is_seen_by_others) = (self.carry(context, &mut bound)?, exposure.is_seen_by_others());
            let in_place = bound.clone();
            // Others may change the cells between those that the nest writes.
            let filling = if is_seen_by_others { Filling::ValuesTwice } else { Filling::Values };
            let written = self.guard.arrays.iter().enumerate().filter(|(_, (array, _))| array.writable);
            let arrays: Vec<_> = written.map(|(at, (array, _))| (at, array.ty, filling)).collect();
            // SAFETY: `bind` has found the arrays readable.
            let shadow = unsafe { Shadow::new(&mut bound, &arrays, None) }.ok_or_else(|| {
                if self.trust.has_run_out() {
                    self.drop_for(Judgement::Incomparable)
                } else {
                    leave(entry.remaining, true)
                }
            })?;
            // As many threads as the launches after it will have.
            let threads = threads_for(entry.settings, if verifying { work } else { entry.work });
            let (request, started) =
                (Request { guard: &self.guard, float_state: context.float_state(), threads, exposure: None }, now());
            let failed = |failure| self.after_failure(failure, entry, count, started);
            let venue = trip.as_ref().map(Trip::venue);
            // SAFETY: `bind` and `carry` have made the arguments, and the copies are as large as the arrays.
            let (venue, outcome) = unsafe {
                trip.iter().try_for_each(|_| self.compiled.scan_for_nans(&request, &bound)).map_err(failed)?;
                let slice = Slice { arguments: &bound.arguments, work };
                match trip.and_then(|trip| if verifying { trip.once(&slice) } else { trip.rehearse(&slice) }) {
                    Some(flags) => (venue, Outcome { flags, errno: 0 }),
                    // `try_offload` then turns to the cores.
                    None if venue.is_some() && !verifying => return Err(leave(0, false)),
                    None => (None, self.compiled.launch(&request, &mut bound).map_err(failed)?),
                }
            };
            if verifying && venue.is_none() {
                self.pace.add(now() - started, work);
                self.counters.count_launch(now() - started, work);
                self.reach.iter().for_each(|reach| reach.passed(work));
            }
            let mut cells = cells::changes(&self.guard, context, count, &carried.after);
            cells.retain(|(cell, ..)| self.is_predictable(*cell));
            Ok(Prediction {
                venue,
                iterations: count,
                work,
                shadow,
                in_place,
                cells,
                flags: outcome.flags | context.raised(),
                inputs: self.guard.memory_inputs(&entry.admitted).collect(),
                is_seen_by_others,
            })
        };
        self.verifier.begin(&self.guard, context, predict).transpose().map(|begun| leave(0, begun.is_none()))
    }

    fn is_predictable(&self, cell: Cell) -> bool {
        !self.calls_library || !matches!(cell, Cell::Register(offset) if !registers::is_callee_saved(offset))
    }

    /// Trusts the kernel if it gives what the original was recorded to.
    fn replay(&self, recorder: Recorder) -> Option<Visit> {
        recorder.replay(&self.guard, &self.compiled, |cell| self.is_predictable(cell)).then_some(())?;
        self.trust.grant(None);
        Some(Visit::Judged(Judgement::Same { id: self.id, as_recorded: true }))
    }

    fn is_past_probation(&self) -> bool {
        self.guarded_pace.total_nanos() > PROBATION_NANOS
    }

    fn advance(&self, context: &mut Context, count: u64, carried: &Carried, flags: u32) {
        let before = cells::changes(&self.guard, context, 0, &carried.before);
        for (change, old) in cells::changes(&self.guard, context, count, &carried.after).into_iter().zip(before) {
            // The original may not have written a slot that is unchanged, and another thread may be doing so.
            if change != old {
                // SAFETY: these are the cells that the proof found the nest to write.
                unsafe { context.set_cell(change.0, change.1, change.2) };
            }
        }
        context.raise(flags);
    }

    fn choose_trip(&self, context: &Context, sizes: &[i64], work: u64) -> Option<Trip<'_>> {
        let (float_state, blocked_signals) = (context.float_state(), context.blocked_signals);
        self.away.as_ref()?.choose(&Demand { sizes, work, local: &self.pace, float_state, blocked_signals })
    }

    /// `None` if the cores are to run the call.
    fn try_offload(&self, context: &mut Context, entry: &Entry) -> Option<Visit> {
        self.away.as_ref()?;
        let trip =
            self.choose_trip(context, &self.guard.sizes(&entry.admitted, entry.admitted.iterations), entry.work)?;
        if !self.trust.covers(Some(trip.venue())) {
            let short = verify::short_length(entry.remaining, entry.work, trip.terms.granule);
            let count = if trip.takes_whole_calls() { entry.remaining } else { short };
            return match self.compare(context, entry, count, Some(trip)) {
                Ok(visit) | Err(visit @ Visit::Judged(_)) => Some(visit),
                Err(_) => None,
            };
        }
        let (mut bound, exposure) = self.bind(context, entry, entry.remaining, true).ok()?;
        // Another engine's results arrive in no particular order.
        if self.compiled.shield.as_ref().is_some_and(|shield| shield.is_order_seen(exposure)) {
            return None;
        }
        let mut carried = self.carry(context, &mut bound).ok()?;
        if self.compiled.scans_for_nans() {
            let threads = threads_for(entry.settings, entry.work);
            let request = Request { guard: &self.guard, float_state: context.float_state(), threads, exposure: None };
            // SAFETY: `bind` and `carry` have made the arguments.
            unsafe { self.compiled.scan_for_nans(&request, &bound) }.ok()?;
        }
        let (count, flags) = self.travel(trip, context, &entry.admitted, &mut carried.after)?;
        self.advance(context, count, &carried, flags);
        Some(Visit::Launched { more: count < entry.remaining, errno: None })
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

    fn begin_trial(&self, context: &Context, admitted: &Admitted, whole: u64) -> Option<u64> {
        // A kernel that is plainly quick is not worth slowing for the sake of an estimate.
        let is_suspect = self.is_past_probation() && self.guarded_pace.time_for(10) > Some(0);
        self.trials.begin(whole.saturating_add(self.counters.work.load(Relaxed)), is_suspect, || {
            let (remaining, count) = (admitted.iterations, trial::length(admitted.iterations, whole));
            Trial { stack: context.stack_pointer(), remaining, count, work: self.guard.work(admitted, count) }
        })
    }
}
