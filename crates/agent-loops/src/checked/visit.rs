//! Decides, at each visit to the loop, whether to prepare it, time the original, or launch.

use super::inner::Kernels;
use super::judging::MAX_PLANS;
use super::state::{CheckedLoop, Comparison, Early, PATCHING_NANOS, jumps};
use super::trials::Timed;
use super::{allowance, refusal, registers};
use crate::outcome::Outcome;
use outboard_agent_mailbox as mailbox;
use outboard_agent_patch::Context;
use outboard_agent_process::signals::{delivery, lookout};
use outboard_agent_process::thread::helpers::threads_for;
use outboard_agent_process::{memory, purse};
use outboard_agent_speculation::{self as speculation, Ending, Expectation, Launched, Request, Thread, Unlaunched};
use outboard_contract::CheckNews;
use outboard_os::now;
use outboard_reason::{AgentReason, CheckReason, Reason};
use outboard_team::Threads;
use std::sync::atomic::Ordering::Relaxed;

// The numbers in this file are judgements, of what each comment says.

/// A call with less than this left is not worth waking the team for. After so many such calls in a row, none will be.
/// Fewer tell as much if they are spread over some time, as visits that ticks bring are.
const LEAST_CALL_NANOS: u64 = 50_000;
const MAX_SHORT_CALLS: u32 = 200;
const MAX_SPREAD_SHORT_CALLS: u32 = 12;
const SPREAD_NANOS: u64 = 40_000_000;
/// Tests run many threads on few cores.
const KEPT_PATIENCE_NANOS: u64 = 200_000_000;
/// A loop waits for a core, or for other threads to sleep, for so many ticks.
const MAX_WAITS: u32 = 50;
/// What a launch is taken to be worth, in operations, when it asks for threads.
const NOMINAL_WORK: u64 = 1 << 25;
/// A forced launch of fewer iterations than this counts as a short call.
const FEW_FORCED_ITERATIONS: u64 = 16;

impl CheckedLoop {
    /// The next tick brings another visit.
    pub(super) fn wait(&mut self, obstacle: impl Into<Reason>) -> Early {
        // The worker's budget limits how long that takes, and the allowance does for a lookout.
        self.waits += u32::from(self.settings.compiling.load(Relaxed) == 0 && !lookout::is_under_way());
        match obstacle.into() {
            reason if (self.has_gained || self.is_known_to_gain) && self.waits > MAX_WAITS || self.is_forced() => {
                self.tell_of_visit(Some(reason));
                Early::With(Outcome::miss(0))
            }
            reason if self.waits > MAX_WAITS => Early::Refused(refusal::for_reason(reason)),
            reason => {
                self.tell_of_visit(Some(reason));
                allowance::spend(PATCHING_NANOS);
                if self.can_go_on() || self.speculation.is_drafting() {
                    Early::With(Outcome::Wait)
                } else {
                    self.put_aside()
                }
            }
        }
    }

    /// `None` once the loop is left to the original.
    pub fn visit(&mut self, context: &mut Context, is_newly_approved: bool) -> Option<Outcome> {
        self.is_approved |= is_newly_approved;
        match self.try_launch(context) {
            Ok(outcome) | Err(Early::With(outcome)) => Some(outcome),
            Err(Early::Refused(news)) => {
                self.tell(news);
                None
            }
        }
    }

    fn try_launch(&mut self, context: &mut Context) -> Result<Outcome, Early> {
        let (arrived, before) = (now(), registers::thread_of(context));
        self.end_trial(&before, arrived);
        if self.is_survey {
            return Err(self.survey(&before));
        }
        self.follow_comparison(&before)?;
        self.finish_plan(&before)?;
        let threads = self.threads(&before)?;
        let kernels = mailbox::try_with(|connection| Kernels::new((self.list_kernels)(connection)))
            .ok_or(Early::With(Outcome::pause(0)))?;
        self.prepare(&before, &kernels)?;
        if let Some(iterations) = self.trials.begin(|| self.speculation.mark(&before)) {
            return Ok(Outcome::pause(iterations - 1));
        }
        let (mut after, started) = (before.clone(), now());
        let request = Request {
            threads,
            least_nanos: if self.is_kept() { 0 } else { LEAST_CALL_NANOS },
            patience_nanos: allowance::nanos() + if self.is_kept() { KEPT_PATIENCE_NANOS } else { 0 },
            precedes_trial: self.wants_trial(),
            is_doubtful: !self.has_gained && !self.is_trusted(),
            is_tireless: self.is_forced(),
            is_rehearsal: self.settings.verify.load(Relaxed),
            kernels: &kernels,
            jumps: &jumps,
        };
        let mut launched = self.speculation.launch(&mut after, &request).map_err(|why| self.after_no_launch(why))?;
        let is_tiny =
            self.is_forced() && launched.tally.iterations < FEW_FORCED_ITERATIONS && launched.has_ended_call();
        (self.short_calls, self.waits) = (if is_tiny { self.short_calls + 1 } else { 0 }, 0);
        self.counters.inner_launches.fetch_add(kernels.launches.load(Relaxed), Relaxed);
        registers::move_on(context, &before, &after);
        let earlier_nanos = context.clock.nanos_so_far().saturating_sub(now() - arrived);
        let gain_nanos = self.count(&launched, now() - started + earlier_nanos);
        if request.precedes_trial {
            self.trials.plan_after(&launched);
        }
        let left = match (launched.expectation.take().filter(|expected| expected.iterations > 0), launched.ending) {
            (Some(expectation), _) => return Ok(self.begin_comparison(expectation, &before)),
            (None, Ending::Paused) => 0,
            (None, Ending::AtExpectedEnd) => 1,
            (None, Ending::Failed(_, iterations)) => iterations.max(u64::from(launched.tally.iterations == 0)),
        };
        if let Err(Early::Refused(news)) = self.judge(launched.threads) {
            self.tell(news);
            return Ok(Outcome::LastChecked { errno: after.errno });
        }
        if let Some(jumps) =
            launched.has_met_new_path().then(jumps).flatten().filter(|_| self.has_gained || self.funds() > 0)
        {
            let started = now();
            self.speculation.note_path(&after, jumps, launched.ending);
            self.count_preparing(now() - started);
        }
        // A new plan is best made from the iteration that has shown the need for it.
        let has_more = left == 0 || self.speculation.needs_preparing();
        Ok(Outcome::Checked { has_more, visits: left.saturating_sub(1), errno: after.errno, gain_nanos })
    }

    fn survey(&mut self, thread: &Thread) -> Early {
        const ITERATIONS: u64 = 3;
        let Some(nanos) = self.iteration_nanos else {
            self.trials.begin_alone(self.speculation.mark(thread), ITERATIONS);
            return Early::With(Outcome::pause(ITERATIONS - 1));
        };
        Early::Refused(CheckNews::Surveyed { iteration_nanos: nanos })
    }

    fn threads(&mut self, thread: &Thread) -> Result<Threads, Early> {
        if !memory::growth_errors_tell() {
            return Err(Early::Refused(refusal::for_reason(CheckReason::ChecksUnavailable)));
        }
        let threads = threads_for(self.settings, NOMINAL_WORK);
        match () {
            () if thread.floats.traps() => Err(self.wait(AgentReason::FloatTrapsEnabled)),
            () if self.is_forced() && allowance::is_overdrawn() => {
                self.tell_of_visit(Some(CheckReason::ChecksNotTried.into()));
                Err(Early::With(Outcome::pause(u64::MAX)))
            }
            () if threads.most() < 2 => Err(self.wait(CheckReason::NoSecondCore)),
            () if !speculation::is_undisturbed(self.is_forced()) => Err(self.wait(CheckReason::OtherThreadsAwake)),
            () => Ok(threads),
        }
    }

    fn after_no_launch(&mut self, why: Unlaunched) -> Early {
        match why {
            Unlaunched::Short(remaining) => {
                if self.short_calls == 0 {
                    self.first_short_call = now();
                }
                self.short_calls += 1;
                let is_spread = now() > self.first_short_call + SPREAD_NANOS;
                let most = if is_spread { MAX_SPREAD_SHORT_CALLS } else { MAX_SHORT_CALLS };
                match self.short_calls > most && !self.is_kept() && !self.has_gained {
                    true => Early::Refused(refusal::for_reason(CheckReason::CallsTooShortToShare)),
                    false => Early::With(Outcome::miss(remaining)),
                }
            }
            Unlaunched::Alone => self.wait(CheckReason::NoSecondCore),
            Unlaunched::Unavailable => self.wait(CheckReason::ChecksUnavailable),
            Unlaunched::CodeChanged | Unlaunched::Failed(_)
                if self.speculation.plans < MAX_PLANS && self.speculation.consider_setbacks(true) =>
            {
                Early::With(Outcome::Retry)
            }
            Unlaunched::CodeChanged | Unlaunched::Failed(_) => {
                Early::Refused(refusal::for_reason(CheckReason::ChecksUnavailable))
            }
        }
    }

    fn wants_trial(&self) -> bool {
        self.wager.wants_trial() && !self.is_forced() && !self.settings.verify.load(Relaxed)
    }

    fn end_trial(&mut self, thread: &Thread, arrived: u64) {
        match self.trials.end(thread, arrived) {
            Some(Timed::Against { original_nanos, translated_nanos }) => {
                self.wager.note_trial(original_nanos, translated_nanos);
                self.log(|| format!("the original took {original_nanos} ns against {translated_nanos}"));
            }
            Some(Timed::Alone { nanos }) => self.iteration_nanos = Some(nanos),
            None => {}
        }
    }

    fn begin_comparison(&mut self, expectation: Expectation, thread: &Thread) -> Outcome {
        let skippable = if self.speculation.is_reentrant() { 0 } else { expectation.iterations - 1 };
        let visits_left = expectation.iterations - skippable;
        self.speculation.consider_setbacks(false);
        self.comparison = Some(Comparison {
            expectation,
            mark: self.speculation.mark(thread),
            visits_left,
            handlers_run: delivery::handlers_run(),
        });
        Outcome::CatchingUp { skippable }
    }

    fn follow_comparison(&mut self, thread: &Thread) -> Result<(), Early> {
        let Some(comparison) = &mut self.comparison else { return Ok(()) };
        comparison.visits_left -= u64::from(comparison.mark.is_in_same_frame(thread));
        let Some(Comparison { expectation, handlers_run, .. }) = self.comparison.take_if(|own| own.visits_left == 0)
        else {
            return Err(Early::With(Outcome::CatchingUp { skippable: 0 }));
        };
        // A handler may have changed anything.
        if handlers_run == delivery::handlers_run() {
            self.counters.count_comparison(!expectation.is_met_by(thread));
        }
        Ok(())
    }

    /// Gives what the launch has gained.
    fn count(&mut self, launched: &Launched, nanos: u64) -> i64 {
        let tally = &launched.tally;
        let gain_nanos = self.wager.note_launch(tally.busy_nanos, nanos);
        if tally.chunks > 0 {
            self.counters.count_launch(nanos, tally.iterations);
            purse::count_gain(self.counters, gain_nanos, 0);
        } else {
            self.counters.count_gain(0, nanos);
        }
        self.counters.chunks.fetch_add(tally.chunks, Relaxed);
        self.counters.conflicts.fetch_add(launched.discarded_chunks(), Relaxed);
        self.chunks_of_plan =
            (self.chunks_of_plan.0 + tally.chunks, self.chunks_of_plan.1 + launched.discarded_chunks());
        allowance::earn(self.gain_nanos, self.gain_nanos + gain_nanos);
        self.gain_nanos += gain_nanos;
        self.doubtful_nanos += nanos;
        self.promising_launches = self.promising_launches.saturating_add(launched.is_promising().into());
        self.log(|| format!("launched for {nanos} ns, gaining {gain_nanos}: {tally:?}, {:?}", launched.ending));
        gain_nanos
    }
}
