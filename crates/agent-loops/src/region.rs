//! A loop with a patched site: when the site's jump is wanted, and what a visit to it does.

use crate::account::Account;
use crate::admission::admit;
use crate::checked::CheckedLoop;
use crate::clock::SystemClock;
use crate::kernel::LoopKernel;
use crate::outcome::Outcome;
use crate::unaided::Unaided;
use crate::verify::Recorder;
use crate::ways::{Visit, Ways};
use outboard_agent_mailbox::{self as mailbox, Connection};
use outboard_agent_patch::{AfterVisit, Context, PatchedSite, SiteHandler, sites};
use outboard_agent_process::attachment;
use outboard_agent_process::sampler::Tick;
use outboard_agent_process::signals::faults;
use outboard_chooser::Stint;
use outboard_contract::{Plan, Refusal, ToWorker};
use outboard_os::now;
use outboard_planner::Placement;
use outboard_reason::AgentReason;
use outboard_shared_memory::session::Counters;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

/// The worker makes up to eight at a time, and a kernel that is dropped keeps its slot.
const MAX_KERNELS: usize = 12;
/// Calls that no guard admits send snapshots at most this often. A judgement: it is a little under one tick.
const REFUSAL_SPACING_NANOS: u64 = 3_000_000;
/// A trial that takes this long, and this much more for each operation, has left its loop. Both are judgements.
const TRIAL_GRACE_NANOS: u64 = 10_000_000;
const TRIAL_NANOS_PER_OPERATION: u64 = 4;

pub struct Region {
    pub site: &'static PatchedSite,
    kernels: [OnceLock<Box<LoopKernel>>; MAX_KERNELS],
    ways: Ways,
    account: Account,
    unaided: Unaided,
    watch: Watch,
    /// Present from when the first kernel is being compiled until it has been compared.
    recorder: Mutex<Option<Recorder>>,
}

/// The snapshots that the worker wants.
#[derive(Default)]
struct Watch {
    wants_next_visit: AtomicBool,
    /// It comes to want the next visit when a tick falls between these offsets in the module.
    trigger_start: AtomicU64,
    trigger_end: AtomicU64,
    /// No more kernels will come, so refusals are of no interest.
    is_settled: AtomicBool,
    last_refusal: AtomicU64,
}

impl Region {
    pub fn new(site: &'static PatchedSite) -> &'static Region {
        let region = &*Box::leak(Box::new(Region {
            site,
            kernels: Default::default(),
            ways: Ways::default(),
            account: Account::new(site),
            unaided: Unaided::default(),
            watch: Watch::default(),
            recorder: Mutex::default(),
        }));
        site.set_handler(region);
        region
    }

    /// Those that have not been dropped, the newest first.
    pub fn kernels(&self) -> impl Iterator<Item = &LoopKernel> {
        self.kernels
            .iter()
            .rev()
            .filter_map(OnceLock::get)
            .map(|kernel| &**kernel)
            .filter(|kernel| !kernel.is_dropped())
    }

    pub fn add(&self, plan: Plan, placement: Placement, counters: &'static Counters) -> Result<(), AgentReason> {
        let free = self.kernels.iter().find(|slot| slot.get().is_none()).ok_or(AgentReason::TooManyShapes)?;
        self.unaided.recall(&plan.original_rates, plan.are_rates_alike);
        let kernel = Box::new(LoopKernel::new(plan, placement, counters)?);
        self.account.note_kernel(counters, kernel.is_kept);
        self.use_short_entry(free.get_or_init(|| kernel));
        self.with_recorder(|slot| slot.take_if(|recorder| !recorder.has_begun()));
        Ok(())
    }

    fn use_short_entry(&self, kernel: &LoopKernel) {
        if let Some(short) = kernel.short.filter(|_| kernel.is_trusted() && !kernel.is_dropped()) {
            self.site.use_short_entry(short);
        }
    }

    /// Whether the code that its kernels stand for is still there.
    pub fn is_unchanged(&self, connection: &Connection) -> bool {
        self.kernels().all(|kernel| sites::has_evidence(connection, self.site.module_base(), &kernel.evidence))
    }

    /// Has the next visit send a snapshot, or the first one after a tick between these offsets.
    pub fn watch(&self, after: Option<(u64, u64)>) {
        let (start, end) = after.unwrap_or_default();
        self.watch.trigger_start.store(start, Relaxed);
        self.watch.trigger_end.store(end, Relaxed);
        self.watch.wants_next_visit.store(after.is_none(), Relaxed);
    }

    /// `None` stops it.
    pub fn check(&self, checked: Option<CheckedLoop>) {
        self.account.balance.start_over();
        self.ways.checked.replace(checked);
    }

    pub fn measure_anew(&self) {
        self.account.balance.start_over();
        self.kernels().for_each(|kernel| kernel.contest.reopen(&self.unaided.rates));
    }

    pub fn approve(&self) {
        self.ways.checked.approve();
    }

    pub fn settle(&self) {
        self.watch(Some((0, 0)));
        self.watch.is_settled.store(true, Relaxed);
    }

    pub fn record(&self, recorder: Recorder, is_major: bool) {
        self.with_recorder(|slot| *slot = (is_major || self.may_risk()).then_some(recorder));
        self.site.skip(0);
    }

    pub fn drop_recording(&self) {
        self.with_recorder(Option::take);
    }

    /// `None` if another thread has the recorder.
    fn with_recorder<T>(&self, work: impl FnOnce(&mut Option<Recorder>) -> T) -> Option<T> {
        self.recorder.try_lock().ok().map(|mut slot| work(&mut slot))
    }

    /// Whether the jump is needed for something other than a launch.
    fn is_observed(&self) -> bool {
        let is_recorded =
            |slot: &mut Option<Recorder>| slot.as_ref().is_some_and(|own| own.wants_visits() || own.is_timing);
        self.watch.wants_next_visit.load(Relaxed)
            || self.with_recorder(is_recorded) == Some(true)
            || self.kernels().any(|kernel| kernel.verifier.is_waiting())
            || self.ways.checked.needs_every_visit()
    }

    fn may_risk(&self) -> bool {
        self.account.allows_risk() || self.ways.checked.is_wanted() || self.kernels().any(LoopKernel::may_be_tried)
    }

    fn may_gain(&self) -> bool {
        self.ways.may_gain(self.kernels().next().is_some())
    }

    /// Puts the jump in or takes it out, as it is wanted now.
    pub fn on_tick(&self, connection: &Connection, tick: &Tick) {
        // A long call may follow many short ones.
        if !self.ways.checked.is_counting() {
            self.account.skip(0);
        }
        let trigger = self.watch.trigger_start.load(Relaxed)..self.watch.trigger_end.load(Relaxed);
        if trigger.contains(&(tick.address as u64).wrapping_sub(self.site.module_base())) {
            self.watch(None);
        }
        if self.site.short().is_some() && attachment::is_attached() {
            // No wrapper tells of a handler for faults, and the short entry cannot afford to ask.
            faults::program_catches();
        }
        self.account.note_short_entries();
        self.with_recorder(|slot| slot.take_if(|recorder| recorder.has_expired()));
        if let Some(rates) = self.unaided.take_news() {
            connection.send(&ToWorker::Timed { site: self.site.address as u64, rates });
        }
        if self.account.balance.is_resting() && self.may_risk() && self.account.balance.wakes_at(now) {
            self.kernels().for_each(|kernel| kernel.contest.reopen(&self.unaided.rates));
        }
        if self.is_observed() || !self.account.balance.is_resting() && self.may_gain() {
            self.site.arm(connection, tick, || self.is_unchanged(connection));
        } else {
            self.site.disarm(connection);
        }
    }

    /// From a visit. The next tick puts the jump back if it is wanted.
    fn disarm_now(&self) {
        if !self.is_observed() {
            mailbox::try_with(|connection| self.site.disarm(connection));
        }
    }

    fn send_snapshot(&self, context: &Context, refusal: Option<Refusal>) {
        mailbox::try_with(|connection| {
            let (site, snapshot) = (self.site.address as u64, context.snapshot());
            connection.send(&ToWorker::Snapshot { site, snapshot, refusal });
            self.watch.wants_next_visit.store(false, Relaxed);
            connection.listen();
            if !self.may_gain() && !self.is_observed() {
                self.site.disarm(connection);
            }
        });
    }

    /// The worker may make a kernel that covers such calls too.
    fn note_refusal(&self, context: &Context, refusal: Refusal) {
        let Watch { is_settled, last_refusal, .. } = &self.watch;
        if !is_settled.load(Relaxed) && now() > last_refusal.load(Relaxed) + REFUSAL_SPACING_NANOS {
            self.send_snapshot(context, Some(refusal));
            last_refusal.store(now(), Relaxed);
        }
    }

    /// `None` unless a recording is under way, or the original is timed while there is nothing else to run.
    fn visit_recorder(&self, context: &Context) -> Option<Outcome> {
        let (has_ended, outcome) = self.with_recorder(|slot| {
            let recorder = slot.as_mut()?;
            let was_recording = recorder.wants_visits();
            if was_recording {
                recorder.visit(context);
            }
            let may_time = recorder.wants_visits() || self.kernels().next().is_none();
            let timed = may_time.then(|| self.unaided.time_iteration(recorder.guard(), context)).flatten();
            recorder.is_timing = timed.is_some();
            let trial = timed.map(|work| Outcome::Trial { work, visits: Some(0) });
            Some((
                was_recording && !recorder.wants_visits(),
                trial.or(recorder.wants_visits().then(|| Outcome::pause(0))),
            ))
        })??;
        if has_ended {
            // In a patient run, the kernel comes now.
            mailbox::try_with(Connection::listen);
        }
        outcome.filter(|_| !has_ended || self.kernels().next().is_none())
    }

    /// The kernels in the order in which they get a visit. One that is being compared must not lose any to another.
    fn kernels_for(&self, context: &Context) -> impl Iterator<Item = &LoopKernel> + use<'_> {
        let compared = self.kernels().filter(|kernel| kernel.verifier.is_waiting());
        let compared = compared.max_by_key(|kernel| kernel.verifier.is_waiting_for(context));
        let others = self.kernels().filter(move |kernel| compared.is_none_or(|first| !std::ptr::eq(first, *kernel)));
        compared.into_iter().chain(others)
    }

    /// Also gives the kernel that the outcome is about, if any.
    fn offer(&self, context: &mut Context) -> (Outcome, Option<&LoopKernel>) {
        let mut recorder = self.kernels().next().and_then(|_| self.with_recorder(Option::take)?);
        let mut first_refusal = None;
        let yields_to_checks = |kernel: &LoopKernel| {
            self.ways.checked.is_timing() && !kernel.verifier.is_waiting()
                || kernel.serial_speed_percent().is_some_and(|speed| self.ways.checked.may_outrun(speed))
        };
        for kernel in self.kernels_for(context).filter(|kernel| !yields_to_checks(kernel)) {
            let outcome = match admit(kernel, (self.site, &self.unaided), context, recorder.take()) {
                Ok(call) => self.ways.run_best(&mut Visit { context, call: Some(&call) }),
                Err(instead) => instead,
            };
            match outcome {
                Outcome::Refused(refusal) => first_refusal = first_refusal.or(Some(refusal)),
                Outcome::Miss { .. } if self.ways.checked.is_wanted() => break,
                outcome => return (outcome, Some(kernel)),
            }
        }
        if let Some(refusal) = first_refusal {
            self.note_refusal(context, refusal);
        }
        (self.ways.run_best(&mut Visit { context, call: None }), None)
    }

    fn act_on(&self, outcome: Outcome, kernel: Option<&LoopKernel>, context: &Context, stint: Stint) -> AfterVisit {
        let mut after = AfterVisit::default();
        let most_nanos = |work: u64| TRIAL_GRACE_NANOS.saturating_add(work.saturating_mul(TRIAL_NANOS_PER_OPERATION));
        match outcome {
            Outcome::Launched { has_more, errno, gain_nanos } => {
                let rests = self.account.note_launches(gain_nanos);
                rests.then(|| self.disarm_now());
                return AfterVisit { visits_again: has_more && !rests, errno, ..after };
            }
            // That way has its own rule for when it does not pay.
            Outcome::Checked { has_more, visits, errno, gain_nanos } => {
                self.account.note_launches(gain_nanos.max(0));
                self.account.skip(if has_more { 0 } else { visits });
                return AfterVisit { visits_again: has_more, errno: Some(errno), ..after };
            }
            Outcome::LastChecked { errno } => return AfterVisit { errno: Some(errno), ..after },
            Outcome::Retry => after.visits_again = true,
            Outcome::Judged(judgement) => {
                kernel.into_iter().for_each(|kernel| self.use_short_entry(kernel));
                mailbox::report(&ToWorker::Judged { site: self.site.address as u64, judgement });
                after.visits_again = kernel.is_some_and(|kernel| !kernel.is_dropped());
            }
            Outcome::Refused(_) => self.miss(0, false, context, &mut after),
            Outcome::Miss { visits, ends_call } => self.miss(visits, ends_call, context, &mut after),
            Outcome::Wait => {
                self.account.skip(u64::MAX);
                self.disarm_now();
            }
            Outcome::Pause { visits } => self.account.skip(visits),
            Outcome::Trial { work, visits } => {
                self.account.skip(visits.unwrap_or(0));
                (after.uses_copy, after.timed_nanos) = (visits.is_none(), Some(most_nanos(work)));
            }
            Outcome::CatchingUp { skippable } => {
                self.site.skip_regardless(skippable);
                let timed =
                    kernel.filter(|_| skippable == 0).and_then(|own| self.unaided.time_iteration(&own.guard, context));
                after.timed_nanos = timed.map(most_nanos);
            }
        }
        let (nanos, may_have_slept) = (context.clock.nanos_so_far(), kernel.is_some_and(|own| own.offloader.is_some()));
        self.account.count_visit(if may_have_slept { nanos } else { stint.with_core(nanos, &SystemClock) });
        after
    }

    fn miss(&self, visits: u64, ends_call: bool, context: &Context, after: &mut AfterVisit) {
        let backoff = self.account.backoff();
        after.uses_copy = ends_call && self.site.has_copy() && backoff <= visits && !self.needs_every_visit();
        if self.account.note_miss(context.clock.nanos_so_far(), if after.uses_copy { 0 } else { backoff.max(visits) }) {
            self.disarm_now();
        }
    }
}

impl SiteHandler for Region {
    fn visit(&self, context: &mut Context) -> AfterVisit {
        if attachment::is_leaving() {
            self.site.skip_regardless(u64::MAX);
            return AfterVisit::default();
        }
        let stint = Stint::begin(&SystemClock);
        if self.watch.wants_next_visit.load(Relaxed) {
            self.send_snapshot(context, None);
        }
        let rests = self.account.note_short_entries();
        // A loop around this one is timed as it would run without Outboard.
        if (rests || context.clock.interrupts_trial()) && !self.is_observed() {
            self.disarm_now();
            return self.act_on(Outcome::pause(0), None, context, stint);
        }
        let (outcome, kernel) =
            self.visit_recorder(context).map_or_else(|| self.offer(context), |outcome| (outcome, None));
        let after = self.act_on(outcome, kernel, context, stint);
        if !self.may_gain() {
            self.disarm_now();
        }
        after
    }

    /// After a visit was skipped, a comparison could take a later call for the one that it has predicted.
    fn needs_every_visit(&self) -> bool {
        self.kernels().any(|kernel| kernel.verifier.needs_every_visit()) || self.ways.checked.needs_every_visit()
    }
}
