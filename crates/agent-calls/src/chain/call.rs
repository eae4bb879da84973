//! What each way to run a chain is told.

use super::bind::{Bound, bind};
use super::installed::Installed;
use super::nans::{self, Input};
use crate::invocation::{Invocation, replay_all};
use outboard_agent_process::purse::{self, PURSE};
use outboard_agent_process::session;
use outboard_agent_process::thread::helpers::threads_for;
use outboard_chooser::{Entry, Pick, Route, Run, SizeClass};
use outboard_contract::{Argument, Numbering, Parameter};
use outboard_ir::Type;
use outboard_os::now;
use outboard_shared_memory::session::Header;
use outboard_team::Threads;
use std::sync::atomic::Ordering::Relaxed;

/// For taking one call in and putting it off, which lies before a chain's clock starts. A judgement: it is two system
/// calls, and reading the arguments.
const HOOK_NANOS: u64 = 2000;

/// All the calls of a chain, none of which has been done.
pub struct ChainCall<'a> {
    pub installed: &'a Installed,
    pub settings: &'static Header,
    pub bound: Bound,
    pub pick: Pick,
    pub threads: Threads,
    /// When the last call was handed over.
    pub since: u64,
    calls: &'a [Invocation],
}

impl<'a> ChainCall<'a> {
    /// `None` if the kernel cannot take these calls.
    ///
    /// # Safety
    /// The calls are the chain's, with their outputs created, and `buffers` has numbered them. While the result lives,
    /// their pointers stay valid and nothing else uses their outputs.
    pub unsafe fn new(installed: &'a Installed, calls: &'a [Invocation], buffers: &Numbering) -> Option<ChainCall<'a>> {
        let (since, settings, bound) = (now(), session::settings()?, bind(&installed.chain, calls, buffers)?);
        let (work, threads) = (bound.bytes, threads_for(settings, bound.bytes));
        let may_use_team = threads.most() > 1 && installed.kernel.parallel;
        let (may_go_alone, is_kept) = (matches!(threads, Threads::UpTo { .. }), installed.is_kept());
        // The first launch has been paid for, and was only compared.
        let may_risk = PURSE.allows_risk() || installed.counters.launches.load(Relaxed) <= 1;
        let entry = Entry { work, trial_work: work, launch_work: work, may_use_team, may_go_alone, is_kept, may_risk };
        // The library cannot stand in for a kernel of the user's own, and a patient run is to be repeatable.
        let is_judged =
            !installed.chain.is_trusted && !settings.verify.load(Relaxed) && !settings.patient.load(Relaxed);
        let usual = Pick::Run(if may_use_team { Route::Team } else { Route::Alone });
        let is_timed = installed.library.nearest(SizeClass::of(work)).is_some();
        let pick = if is_judged && is_timed { installed.contest.pick(entry, &installed.library) } else { usual };
        Some(ChainCall { installed, settings, bound, pick, threads, since, calls })
    }

    /// As `replay`, against the clock.
    pub fn replay_timed(&self) -> Option<[u64; 2]> {
        let started = now();
        let result = self.replay();
        self.installed.library.add(SizeClass::of(self.bound.bytes), now() - started, self.bound.bytes);
        result
    }

    /// Sets a launch whose result is kept against the library.
    pub fn judge(&self, kernel_nanos: u64) {
        let (installed, work) = (self.installed, self.bound.bytes);
        let overhead_nanos = (now() - self.since).saturating_sub(kernel_nanos) + HOOK_NANOS * self.calls.len() as u64;
        let route = if self.pick == Pick::Run(Route::Team) { Route::Team } else { Route::Alone };
        // The library has threads too, and is timed by the wall clock.
        let run = Run { route, class: SizeClass::of(work), work, kernel_nanos, overhead_nanos, scattered_nanos: 0 };
        let gain = installed.contest.note(run, &installed.library);
        purse::count_gain(installed.counters, gain.nanos, overhead_nanos);
        if !installed.is_kept() {
            installed.counters.slower.fetch_add(installed.balance.add(gain.lasting_nanos, now).into(), Relaxed);
        }
    }

    /// For calls that the library does after all. `wasted_nanos` were spent on a launch.
    pub fn count_miss(&self, wasted_nanos: u64) {
        let hook_nanos = HOOK_NANOS * self.calls.len() as u64;
        purse::count_gain(self.installed.counters, 0, wasted_nanos + hook_nanos);
        if !self.installed.is_kept() {
            self.installed.balance.add(-(hook_nanos as i64), now);
        }
    }

    /// Has the library do the calls, and gives what the last returns. `None` if that throws.
    pub fn replay(&self) -> Option<[u64; 2]> {
        // SAFETY: the promise of the caller of `new`.
        unsafe { replay_all(self.calls) }
    }

    /// Only a NaN that could change the kernel's result counts.
    pub fn has_nan_input(&self) -> bool {
        let first = &self.calls[0];
        let is_nan = |at: &usize| match (first.hook.parameters[*at], &first.call.arguments[*at]) {
            (Parameter::Float, Argument::Bits(bits)) => nans::is_nan(Type::F32, *bits),
            (Parameter::Double, Argument::Bits(bits)) => nans::is_nan(Type::F64, *bits),
            _ => false,
        };
        // SAFETY: `bind` has checked the inputs.
        let has_nan = |input: &Input| unsafe { input.has_nan() };
        self.installed.may_meet_nans()
            && (self.installed.chain.bindings.scalars.iter().any(is_nan) || self.bound.float_inputs.iter().any(has_nan))
    }
}
