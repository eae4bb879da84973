//! A loop with a patched site: when the site's jump is wanted, and what a visit to it does.

use crate::admission::admit;
use crate::kernel::LoopKernel;
use crate::outcome::Outcome;
use crate::verify::Recorder;
use crate::ways::{Visit, Ways};
use outboard_agent_mailbox::{self as mailbox, Connection};
use outboard_agent_patch::{AfterVisit, Context, PatchedSite, ShortKernel, SiteHandler, sites};
use outboard_agent_process::sampler::Tick;
use outboard_agent_process::signals::faults;
use outboard_agent_process::{attachment, session};
use outboard_chooser::Misses;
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

pub struct Region {
    pub site: &'static PatchedSite,
    kernels: [OnceLock<Box<LoopKernel>>; MAX_KERNELS],
    ways: Ways,
    misses: Misses,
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
            misses: Misses::default(),
            watch: Watch::default(),
            recorder: Mutex::default(),
        }));
        site.set_handler(region);
        region
    }

    /// Those that have not been dropped, the newest first.
    fn kernels(&self) -> impl Iterator<Item = &LoopKernel> {
        self.kernels
            .iter()
            .rev()
            .filter_map(OnceLock::get)
            .map(|kernel| &**kernel)
            .filter(|kernel| !kernel.is_dropped())
    }

    pub fn add(&self, plan: Plan, placement: Placement, counters: &'static Counters) -> Result<(), AgentReason> {
        let free = self.kernels.iter().find(|slot| slot.get().is_none()).ok_or(AgentReason::TooManyShapes)?;
        let kernel = Box::new(LoopKernel::new(plan, placement, counters)?);
        self.use_short_entry(free.get_or_init(|| kernel));
        self.with_recorder(|slot| slot.take_if(|recorder| !recorder.has_begun()));
        self.misses.end_rest();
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

    pub fn settle(&self) {
        self.watch(Some((0, 0)));
        self.watch.is_settled.store(true, Relaxed);
    }

    pub fn record(&self, recorder: Recorder) {
        self.with_recorder(|slot| *slot = Some(recorder));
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
        let is_recorded = |slot: &mut Option<Recorder>| slot.as_ref().is_some_and(Recorder::wants_visits);
        self.watch.wants_next_visit.load(Relaxed)
            || self.with_recorder(is_recorded) == Some(true)
            || self.kernels().any(|kernel| kernel.verifier.is_waiting())
    }

    fn may_gain(&self) -> bool {
        self.ways.may_gain(self.kernels().next().is_some())
    }

    /// Puts the jump in or takes it out, as it is wanted now.
    pub fn on_tick(&self, connection: &Connection, tick: &Tick) {
        // A long call may follow many short ones.
        self.site.skip(0);
        let trigger = self.watch.trigger_start.load(Relaxed)..self.watch.trigger_end.load(Relaxed);
        if trigger.contains(&(tick.address as u64).wrapping_sub(self.site.module_base())) {
            self.watch(None);
        }
        if self.site.short().is_some() && attachment::is_attached() {
            // No wrapper tells of a handler for faults, and the short entry cannot afford to ask.
            faults::program_catches();
        }
        match self.site.short().and_then(ShortKernel::close_account) {
            Some(true) => self.misses.end_rest(),
            Some(false) => self.misses.begin_rest(now()),
            None => {}
        }
        self.with_recorder(|slot| slot.take_if(|recorder| recorder.has_expired()));
        let is_resting = self.misses.rests_at(now);
        if self.is_observed() || !is_resting && self.may_gain() {
            self.site.arm(connection, tick, || self.is_unchanged(connection));
        } else {
            self.site.disarm(connection);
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

    /// Whether a recording is under way, and needs the original to go on.
    fn visit_recorder(&self, context: &Context) -> bool {
        let wants_more = self.with_recorder(|slot| {
            let recorder = slot.as_mut().filter(|recorder| recorder.wants_visits())?;
            recorder.visit(context);
            Some(recorder.wants_visits())
        });
        if wants_more == Some(Some(false)) {
            // In a patient run, the kernel comes now.
            mailbox::try_with(Connection::listen);
        }
        wants_more == Some(Some(true))
    }

    /// The kernels in the order in which they get a visit. One that is being compared must not lose any to another.
    fn kernels_for(&self, context: &Context) -> impl Iterator<Item = &LoopKernel> + use<'_> {
        let compared = self.kernels().filter(|kernel| kernel.verifier.is_waiting());
        let compared = compared.max_by_key(|kernel| kernel.verifier.is_waiting_for(context));
        let others = self.kernels().filter(move |kernel| compared.is_none_or(|first| !std::ptr::eq(first, *kernel)));
        compared.into_iter().chain(others)
    }

    /// `kernel` is the one that the outcome is about, if any.
    fn act_on(&self, outcome: Outcome, kernel: Option<&LoopKernel>) -> AfterVisit {
        match outcome {
            Outcome::Launched { has_more, errno } => {
                self.misses.note_launch();
                return AfterVisit { visits_again: has_more, errno };
            }
            Outcome::Judged(judgement) => {
                kernel.into_iter().for_each(|kernel| self.use_short_entry(kernel));
                mailbox::report(&ToWorker::Judged { site: self.site.address as u64, judgement });
                return AfterVisit { visits_again: kernel.is_some_and(|kernel| !kernel.is_dropped()), errno: None };
            }
            Outcome::Refused(_) => self.site.skip(self.note_miss()),
            Outcome::LeftToOriginal { visits, is_miss: true } => self.site.skip(self.note_miss().max(visits)),
            Outcome::LeftToOriginal { visits, is_miss: false } => self.site.skip(visits),
            Outcome::CatchingUp { skippable } => self.site.skip_regardless(skippable),
        }
        AfterVisit::default()
    }

    /// Gives how many visits to skip.
    fn note_miss(&self) -> u64 {
        let is_eager = session::settings().is_some_and(|settings| settings.least_work.load(Relaxed) == 0);
        if is_eager { self.misses.note_eager_miss() } else { self.misses.note_miss(now()) }
    }
}

impl SiteHandler for Region {
    fn visit(&self, context: &mut Context) -> AfterVisit {
        if attachment::is_leaving() {
            self.site.skip_regardless(u64::MAX);
            return AfterVisit::default();
        }
        if self.watch.wants_next_visit.load(Relaxed) {
            self.send_snapshot(context, None);
        }
        if self.visit_recorder(context) {
            return AfterVisit::default();
        }
        let mut recorder = self.kernels().next().and_then(|_| self.with_recorder(Option::take)?);
        let mut first_refusal = None;
        for kernel in self.kernels_for(context) {
            let outcome = match admit(kernel, context, recorder.take()) {
                Ok(call) => self.ways.run_best(&mut Visit { context, call: Some(&call) }),
                Err(instead) => instead,
            };
            match outcome {
                Outcome::Refused(refusal) => first_refusal = first_refusal.or(Some(refusal)),
                outcome => return self.act_on(outcome, Some(kernel)),
            }
        }
        if let Some(refusal) = first_refusal {
            self.note_refusal(context, refusal);
        }
        self.act_on(self.ways.run_best(&mut Visit { context, call: None }), None)
    }

    /// After a visit was skipped, a comparison could take a later call for the one that it has predicted.
    fn needs_every_visit(&self) -> bool {
        self.kernels().any(|kernel| kernel.verifier.needs_every_visit())
    }
}
