//! A call that a kernel's guard has admitted, and the steps of a launch that are the same on every engine.

use crate::kernel::LoopKernel;
use crate::launch::cells::{self, Carried};
use crate::launch::compiled::{Failure, Request};
use crate::launch::hazards::{self, Exposure, Hazard};
use crate::outcome::Outcome;
use crate::unaided::{self, Unaided};
use outboard_agent_patch::Context;
use outboard_agent_process::purse;
use outboard_agent_process::signals::faults;
use outboard_agent_process::thread::helpers::nanos_to_fetch;
use outboard_chooser::slices::{self, Slice};
use outboard_chooser::{AfterEscape, Entry, Pick, Route, Run, SizeClass, Traffic, Trial};
use outboard_contract::{Admitted, Bound, Judgement, Refusal};
use outboard_os::now;
use outboard_team::{Threads, threads_worth_waking};
use std::sync::atomic::Ordering::Relaxed;

/// A guard that takes longer is faulting pages in, which the original would have to do as well, or has lost its core.
/// A judgement.
const MAX_GUARD_NANOS: u64 = 50_000;

pub struct AdmittedCall<'k> {
    pub kernel: &'k LoopKernel,
    pub unaided: &'k Unaided,
    /// Whether the site has a copy of the loop.
    pub has_copy: bool,
    pub admitted: Admitted,
    /// The iterations that launches may take, and their work.
    pub remaining: u64,
    pub work: u64,
    /// What so much work is worth.
    pub threads: Threads,
    pub pick: Pick,
    /// Whether the run has `--verify`.
    pub is_verifying: bool,
    /// Whether the kernel may only run on copies: under `--verify`, or because it is not trusted yet.
    pub must_compare: bool,
}

/// What a launch has taken.
pub struct Cost {
    pub work: u64,
    /// The visit's time before the launch, and the launch's own.
    pub guard_nanos: u64,
    pub kernel_nanos: u64,
    /// For how long the thread had no core meanwhile.
    pub lost_nanos: u64,
    /// Of its data, in other cores' caches.
    pub scattered_bytes: u64,
}

impl AdmittedCall<'_> {
    pub fn class(&self) -> SizeClass {
        SizeClass::of(self.work)
    }

    pub fn plan_trial(&self, context: &Context) -> Trial {
        unaided::plan_trial(&self.kernel.guard, &self.admitted, self.work, context, self.has_copy)
    }

    fn may_use_team(&self) -> bool {
        self.threads.most() > 1 && self.kernel.compiled.is_parallel()
    }

    pub fn entry(&self, context: &Context) -> Entry {
        Entry {
            work: self.work,
            trial_work: self.plan_trial(context).work,
            launch_work: self.work.min(self.budget()),
            may_use_team: self.may_use_team(),
            may_go_alone: matches!(self.threads, Threads::UpTo { .. }),
            is_kept: self.kernel.is_kept,
            may_risk: self.kernel.may_be_tried(),
        }
    }

    /// The original gets the rest of the call.
    pub fn leave(&self) -> Outcome {
        Outcome::leave(self.remaining)
    }

    /// The most iterations that one launch may take, given how often the kernel has escaped.
    pub fn most_iterations(&self) -> u64 {
        let whole = Slice { iterations: self.remaining, work: self.work };
        let work_of = |count| self.kernel.guard.work(&self.admitted, count);
        self.kernel.escape_limit.as_ref().map_or(self.remaining, |limit| limit.limit(whole, work_of))
    }

    /// The work for one launch on the cores. A short one has at least a whole tile, or it would do the kernel no justice.
    fn budget(&self) -> u64 {
        let LoopKernel { on_cores, contest, guard, compiled, is_kept, .. } = self.kernel;
        let probe = contest.probe_work(self.class(), &self.unaided.rates).filter(|work| *work < self.work && !is_kept);
        let tile = || guard.work(&self.admitted, compiled.granule().max(compiled.outer_block()).min(self.remaining));
        slices::budget(on_cores, slices::FIRST_BUDGET).min(probe.map_or(u64::MAX, |work| work.max(tile())))
    }

    pub fn slice_for_cores(&self) -> Slice {
        self.kernel.slice(&self.admitted, self.most_iterations(), self.budget(), self.kernel.compiled.granule())
    }

    /// What engines bid for: the whole call, or under `--verify` the next launch, since the original must catch up.
    pub fn extent_of_bids(&self) -> Slice {
        if self.is_verifying {
            self.slice_for_cores()
        } else {
            Slice { iterations: self.admitted.iterations, work: self.work }
        }
    }

    /// Makes every check that is left for a launch of `count` iterations. `copies` says that its arrays will be copied.
    pub fn bind(&self, context: &Context, count: u64, copies: bool) -> Result<(Bound, Exposure), Outcome> {
        let LoopKernel { guard, counters, compiled, escape_limit, .. } = self.kernel;
        let checked = count + u64::from(guard.checks_ahead);
        if checked > count {
            guard.bind(context, &self.admitted, checked).map_err(Outcome::Refused)?;
        }
        let bound = guard.bind(context, &self.admitted, count).map_err(Outcome::Refused)?;
        let catches = faults::program_catches();
        if catches && guard.skips_accesses {
            counters.unchecked_accesses.fetch_add(1, Relaxed);
            return Err(self.leave());
        }
        // A handler that leaves the nest would find scratch variables stale, if the fault came just after a launch.
        let horizon = if catches && escape_limit.is_none() { self.admitted.iterations } else { checked };
        let must_not_fault = catches || copies || compiled.store_buffer.is_some();
        let exposure = hazards::inspect(guard, &self.admitted, horizon, must_not_fault).map_err(|hazard| {
            match hazard {
                Hazard::Mirrored => counters.mirrored.fetch_add(1, Relaxed),
                Hazard::Protected => counters.protected.fetch_add(1, Relaxed),
            };
            self.leave()
        })?;
        if compiled.store_buffer.as_ref().is_some_and(|buffer| buffer.needs_original(exposure)) {
            counters.flag_fields.fetch_add(1, Relaxed);
            return Err(self.leave());
        }
        Ok((bound, exposure))
    }

    /// Gives the values that are carried from iteration to iteration a place, and points the launch at that.
    pub fn carry(&self, context: &Context, bound: &mut Bound) -> Result<Carried, Outcome> {
        Carried::bind(&self.kernel.guard, context, bound).ok_or(Outcome::Refused(Refusal::Unreadable))
    }

    /// For a launch on the cores, of so much work.
    pub fn request(&self, context: &Context, work: u64, exposure: Option<Exposure>) -> Request<'_> {
        let threads = match self.threads {
            Threads::UpTo { most, nanos_alone } => Threads::UpTo {
                most: if self.pick == Pick::Run(Route::Alone) { 1 } else { most.min(threads_worth_waking(work)) },
                nanos_alone: self.kernel.contest.nanos_alone(self.class(), work).unwrap_or(nanos_alone),
            },
            exactly => exactly,
        };
        Request { guard: &self.kernel.guard, float_state: context.float_state(), threads, exposure }
    }

    /// By the wall clock, of which the thread has `lost` so much.
    pub fn note_launch_on_cores(&self, nanos: u64, lost: u64, work: u64) {
        self.kernel.on_cores.add(nanos, work);
        self.kernel.counters.count_launch(nanos.saturating_sub(lost), work);
        self.kernel.escape_limit.iter().for_each(|limit| limit.passed(work));
    }

    /// Sets a launch on any engine against the original, at the end of its visit. Gives its lasting gain.
    pub fn judge(&self, context: &Context, cost: Cost) -> i64 {
        static TRAFFIC: Traffic = Traffic::new();
        let Cost { work, guard_nanos, kernel_nanos, lost_nanos, scattered_bytes } = cost;
        let rest_nanos = context.clock.nanos_so_far().saturating_sub(guard_nanos + kernel_nanos);
        let scattered_nanos = if scattered_bytes > 0 { nanos_to_fetch(scattered_bytes) } else { 0 };
        let ended = now();
        let moving_nanos = TRAFFIC.charge(ended - kernel_nanos, ended, scattered_nanos);
        let overhead_nanos = guard_nanos.min(MAX_GUARD_NANOS) + rest_nanos.min(MAX_GUARD_NANOS) + moving_nanos;
        let route =
            if self.pick == Pick::Run(Route::Alone) || !self.may_use_team() { Route::Alone } else { Route::Team };
        let kernel_nanos = kernel_nanos.saturating_sub(lost_nanos);
        let run = Run { route, class: self.class(), work, kernel_nanos, overhead_nanos, scattered_nanos };
        let gain = self.kernel.contest.note(run, &self.unaided.rates);
        purse::count_gain(self.kernel.counters, gain.nanos, overhead_nanos);
        if self.kernel.is_kept && self.kernel.offloader.is_some() {
            // The visit may have waited for the engine to compile.
            self.kernel.counters.count_gain(0, guard_nanos.saturating_sub(MAX_GUARD_NANOS));
        }
        self.kernel.note_gain(gain.nanos.saturating_sub_unsigned(overhead_nanos));
        gain.lasting_nanos
    }

    /// For a launch of `count` iterations that has taken `nanos`, and has changed nothing.
    pub fn after_failure(&self, context: &Context, failure: Failure, count: u64, nanos: u64) -> Outcome {
        let kernel = self.kernel;
        let limit = match (failure, &kernel.escape_limit) {
            (Failure::MetNans, _) => return kernel.drop_for(Judgement::MetNans),
            (Failure::Escaped, Some(limit)) => limit,
            _ => return self.leave(),
        };
        let (work, ahead) = (kernel.guard.work(&self.admitted, count), u64::from(kernel.guard.checks_ahead));
        kernel.counters.escapes.fetch_add(1, Relaxed);
        // One that escapes at once takes far less than its guard.
        let nanos = context.clock.nanos_so_far().min(nanos + MAX_GUARD_NANOS);
        kernel.note_gain(-(nanos as i64));
        match limit.escaped(count, work, nanos, kernel.on_cores.total_nanos()) {
            AfterEscape::TryFewer => Outcome::Retry,
            AfterEscape::LeaveToOriginal => Outcome::pause((count + ahead) * kernel.guard.period - 1),
            AfterEscape::GiveUp => kernel.drop_for(Judgement::EscapesTooOften),
        }
    }

    /// Leaves the thread as `count` iterations of the original would, which raise these exception flags.
    pub fn advance(&self, context: &mut Context, count: u64, carried: &Carried, flags: u32) {
        let guard = &self.kernel.guard;
        let before = cells::changes(guard, context, 0, &carried.before);
        for (change, old) in cells::changes(guard, context, count, &carried.after).into_iter().zip(before) {
            // The original may not have written a slot that is unchanged, and another thread may be doing so.
            if change != old {
                // SAFETY: these are the cells that the proof found the nest to write.
                unsafe { context.set_cell(change.cell, change.len, change.bits) };
            }
        }
        context.raise(flags);
    }
}
