//! Decides, at each visit to a loop that runs with checks, whether to prepare it, time the original, or launch.

mod allowance;
mod inner;
mod judging;
mod preparing;
mod refusal;
mod registers;
mod trials;

pub use inner::InnerKernel;

use crate::outcome::Outcome;
use inner::Kernels;
use judging::MAX_PLANS;
use outboard_agent_mailbox::{self as mailbox, Connection};
use outboard_agent_patch::{Context, sites};
use outboard_agent_process::signals::delivery;
use outboard_agent_process::thread::helpers::threads_for;
use outboard_agent_process::{memory, purse, session};
use outboard_agent_speculation::{
    self as speculation, Ending, Expectation, Jump, Launched, Mark, Request, Scope, Speculation, Thread, Unlaunched,
};
use outboard_chooser::Wager;
use outboard_contract::{CheckNews, CheckOrder, ToWorker};
use outboard_os::now;
use outboard_reason::{AgentReason, CheckReason, Reason};
use outboard_shared_memory::session::{Counters, Header};
use outboard_team::Threads;
use std::sync::atomic::Ordering::Relaxed;
use trials::{Timed, Trials};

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
/// What it takes to put a loop's jump in and take it out again.
const PATCHING_NANOS: u64 = 40_000;
/// Few loops run well on their first plan, so one that has a plan may borrow this much.
const CREDIT_NANOS: i64 = 6_000_000;
/// Once the allowance has run out, tries wait until there is enough to get somewhere.
const USEFUL_NANOS: i64 = 2_500_000;

/// The original is running the iterations of a launch that was taken back.
struct Comparison {
    expectation: Expectation,
    mark: Mark,
    visits_left: u64,
    handlers_run: u64,
}

pub struct CheckedLoop {
    site: u64,
    speculation: Speculation,
    counters: &'static Counters,
    settings: &'static Header,
    /// Gives those of all the process's loops.
    list_kernels: fn(&Connection) -> Vec<InnerKernel>,
    wager: Wager,
    trials: Trials,
    comparison: Option<Comparison>,
    is_survey: bool,
    wants_log: bool,
    needs_approval: bool,
    is_approved: bool,
    /// In an earlier run, and in this one.
    is_known_to_gain: bool,
    has_gained: bool,
    has_headroom: bool,
    /// What all launches have gained. A loss is negative.
    gain_nanos: i64,
    /// Whether it has been stopped before a verdict, and waits for another order.
    is_aside: bool,
    /// What the worker was last told about a visit.
    told: Option<Option<Reason>>,
    /// What the original has taken for one iteration, before there was a plan.
    iteration_nanos: Option<u64>,
    /// Those that have been committed and discarded since the latest plan.
    chunks_of_plan: (u64, u64),
    failed_observations: u32,
    long_iterations: u32,
    short_calls: u32,
    first_short_call: u64,
    waits: u32,
}

/// What has come of a step of a visit, if the visit ends with it.
enum Early {
    With(Outcome),
    Refused(CheckNews),
}

fn jumps() -> Option<Vec<Jump>> {
    mailbox::try_with(|connection| sites::jumps(connection))
}

impl CheckedLoop {
    pub fn new(order: &CheckOrder, list_kernels: fn(&Connection) -> Vec<InnerKernel>) -> Option<CheckedLoop> {
        let (settings, base) = (session::settings()?, order.module_base);
        let code = order.code.iter().map(|offsets| base + offsets.start..base + offsets.end).collect();
        let scope = Scope { site: base + order.site.offset, code, has_calls: order.has_calls };
        allowance::spend(PATCHING_NANOS);
        Some(CheckedLoop {
            site: scope.site,
            speculation: Speculation::new(
                scope,
                Some(settings.chunk_iterations.load(Relaxed)).filter(|most| *most > 0),
            ),
            counters: session::counters(order.counters)?,
            settings,
            list_kernels,
            wager: Wager::default(),
            trials: Trials::default(),
            comparison: None,
            is_survey: order.is_survey,
            wants_log: order.wants_log,
            needs_approval: order.needs_approval,
            is_approved: true,
            is_known_to_gain: order.has_gained,
            has_gained: false,
            has_headroom: false,
            gain_nanos: 0,
            is_aside: false,
            told: None,
            iteration_nanos: None,
            chunks_of_plan: (0, 0),
            failed_observations: 0,
            long_iterations: 0,
            short_calls: 0,
            first_short_call: 0,
            waits: 0,
        })
    }

    /// What a site has after an order, which is `None` to stop. What has been learnt of the loop is kept.
    pub fn succeed(old: Option<Box<Self>>, order: Option<Box<Self>>) -> Option<Box<Self>> {
        let Some(mut old) = old.filter(|old| old.speculation.has_observed()) else { return order };
        match order {
            // A kernel has come for a loop inside.
            None if !old.is_aside => old.speculation.plan_again(),
            Some(survey) if survey.is_survey => return Some(survey),
            _ => {}
        }
        old.is_aside = order.is_none();
        (old.trials, old.comparison, old.told, old.has_gained, old.waits) = (Trials::default(), None, None, false, 0);
        Some(old)
    }

    pub fn is_aside(&self) -> bool {
        self.is_aside
    }

    /// Whether what it spends is likely to be repaid, or decides nothing.
    fn is_trusted(&self) -> bool {
        self.is_kept() || self.is_known_to_gain
    }

    fn credit(&self) -> i64 {
        if self.speculation.plans > 0 { CREDIT_NANOS } else { 0 }
    }

    /// What it may still lose.
    fn funds(&self) -> u64 {
        (allowance::balance() + self.credit()).max(0) as u64
    }

    fn can_go_on(&self) -> bool {
        self.has_gained || self.is_trusted() || self.funds() > 0
    }

    fn put_aside(&mut self) -> Early {
        self.is_aside = true;
        let wait_nanos = allowance::wait_nanos((USEFUL_NANOS << self.failed_observations.min(2)) - self.credit());
        Early::Refused(CheckNews::Unaffordable { wait_nanos })
    }

    pub fn speed_percent(&self) -> Option<u64> {
        self.wager.speed_percent().filter(|_| self.has_gained)
    }

    pub fn is_comparing(&self) -> bool {
        self.comparison.is_some()
    }

    pub fn is_counting(&self) -> bool {
        self.comparison.is_some() || self.trials.is_counting()
    }

    /// Tests have it run whether or not it pays.
    fn is_forced(&self) -> bool {
        self.settings.chunk_iterations.load(Relaxed) > 0
    }

    /// Whether what it costs decides nothing.
    fn is_kept(&self) -> bool {
        self.is_forced() || self.settings.patient.load(Relaxed) || self.settings.verify.load(Relaxed)
    }

    fn tell(&self, news: CheckNews) {
        mailbox::report(&ToWorker::Checked { site: self.site, news });
    }

    fn log(&self, line: impl FnOnce() -> String) {
        if self.wants_log {
            self.tell(CheckNews::Log(format!("at {} us, {}", now() / 1000 % 100_000_000, line())));
        }
    }

    fn tell_of_visit(&mut self, obstacle: Option<Reason>) {
        if self.told.as_ref() != Some(&obstacle) && !self.has_gained {
            self.told = Some(obstacle.clone());
            self.tell(CheckNews::Visited(obstacle));
        }
    }

    /// The next tick brings another visit.
    fn wait(&mut self, obstacle: impl Into<Reason>) -> Early {
        // The worker's budget limits how long that takes.
        self.waits += u32::from(self.settings.compiling.load(Relaxed) == 0);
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
            self.speculation.note_path(&after, &jumps, launched.ending);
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
        self.log(|| format!("launched for {nanos} ns, gaining {gain_nanos}: {tally:?}, {:?}", launched.ending));
        gain_nanos
    }
}
