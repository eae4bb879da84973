//! A call that a kernel's guard has admitted, and the steps of a launch that are the same on every engine.

use crate::kernel::LoopKernel;
use crate::launch::cells::{self, Carried};
use crate::launch::compiled::{Failure, Request};
use crate::launch::hazards::{self, Exposure, Hazard};
use crate::outcome::Outcome;
use outboard_agent_patch::Context;
use outboard_agent_process::signals::faults;
use outboard_agent_process::thread::helpers::threads_for;
use outboard_chooser::AfterEscape;
use outboard_chooser::slices::{self, Slice};
use outboard_contract::{Admitted, Bound, Judgement, Refusal};
use outboard_os::now;
use outboard_shared_memory::session::Header;
use std::sync::atomic::Ordering::Relaxed;

pub struct AdmittedCall<'k> {
    pub kernel: &'k LoopKernel,
    pub settings: &'static Header,
    pub admitted: Admitted,
    /// The iterations that launches may take, and their work.
    pub remaining: u64,
    pub work: u64,
    /// When the guard began.
    pub since: u64,
    /// Whether the run has `--verify`.
    pub is_verifying: bool,
    /// Whether the kernel may only run on copies: under `--verify`, or because it is not trusted yet.
    pub must_compare: bool,
    /// Whether the kernel's speed is being set against the original's.
    pub is_timed: bool,
}

impl AdmittedCall<'_> {
    /// The most iterations that one launch may take, given how often the kernel has escaped.
    pub fn most_iterations(&self) -> u64 {
        let whole = Slice { iterations: self.remaining, work: self.work };
        let work_of = |count| self.kernel.guard.work(&self.admitted, count);
        self.kernel.escape_limit.as_ref().map_or(self.remaining, |limit| limit.limit(whole, work_of))
    }

    pub fn slice_for_cores(&self) -> Slice {
        let budget = slices::budget(&self.kernel.measurements.on_cores, slices::FIRST_BUDGET);
        self.kernel.slice(&self.admitted, self.most_iterations(), budget, self.kernel.compiled.granule())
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
            return Err(Outcome::miss(self.remaining));
        }
        // A handler that leaves the nest would find scratch variables stale, if the fault came just after a launch.
        let horizon = if catches && escape_limit.is_none() { self.admitted.iterations } else { checked };
        let must_not_fault = catches || copies || compiled.store_buffer.is_some();
        let exposure = hazards::inspect(guard, &self.admitted, horizon, must_not_fault).map_err(|hazard| {
            match hazard {
                Hazard::Mirrored => counters.mirrored.fetch_add(1, Relaxed),
                Hazard::Protected => counters.protected.fetch_add(1, Relaxed),
            };
            Outcome::miss(self.remaining)
        })?;
        if compiled.store_buffer.as_ref().is_some_and(|buffer| buffer.needs_original(exposure)) {
            counters.flag_fields.fetch_add(1, Relaxed);
            return Err(Outcome::miss(self.remaining));
        }
        Ok((bound, exposure))
    }

    /// Gives the values that are carried from iteration to iteration a place, and points the launch at that.
    pub fn carry(&self, context: &Context, bound: &mut Bound) -> Result<Carried, Outcome> {
        Carried::bind(&self.kernel.guard, context, bound).ok_or(Outcome::Refused(Refusal::Unreadable))
    }

    /// For a launch on the cores, with the threads that so much work is worth.
    pub fn request(&self, context: &Context, work: u64, exposure: Option<Exposure>) -> Request<'_> {
        let threads = threads_for(self.settings, work);
        Request { guard: &self.kernel.guard, float_state: context.float_state(), threads, exposure }
    }

    pub fn note_launch_on_cores(&self, nanos: u64, work: u64) {
        self.kernel.measurements.on_cores.add(nanos, work);
        self.kernel.counters.count_launch(nanos, work);
        self.kernel.escape_limit.iter().for_each(|limit| limit.passed(work));
    }

    /// For a launch of `count` iterations that began at the time `started`, and has changed nothing.
    pub fn after_failure(&self, failure: Failure, count: u64, started: u64) -> Outcome {
        let kernel = self.kernel;
        let limit = match (failure, &kernel.escape_limit) {
            (Failure::MetNans, _) => return kernel.drop_for(Judgement::MetNans),
            (Failure::Escaped, Some(limit)) => limit,
            _ => return Outcome::miss(self.remaining),
        };
        let (work, ahead) = (kernel.guard.work(&self.admitted, count), u64::from(kernel.guard.checks_ahead));
        match limit.escaped(count, work, now() - started, kernel.measurements.on_cores.total_nanos()) {
            AfterEscape::TryFewer => Outcome::Launched { has_more: true, errno: None },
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
