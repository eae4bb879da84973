//! A patched site: when its jump is in place, and what a visit to it does.

use crate::context::Context;
use crate::launch::{Variant, Visit};
use crate::recording::Recorder;
use crate::service::{self, Service};
use crate::short::{self, Short};
use crate::trampoline::Trampoline;
use crate::{attached, delivery, entry, faults, memory, patch, sampler};
use outboard_contract::{Plan, Refusal, Site, ToWorker};
use outboard_os::now;
use outboard_planner::Placement;
use outboard_reason::AgentReason;
use outboard_shared_memory::session::Counters;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::*};
use std::sync::{Mutex, OnceLock};

const MAX_VARIANTS: usize = 12;
/// Visits that launch nothing are spaced out to about this, so that they cost about one percent.
const MISS_SPACING_NANOS: u64 = 150_000;
/// After this many of them in a row the jump is taken out, and put back now and then for a few more.
const MISSES_BEFORE_REST: u64 = 200;
const MISSES_PER_RETRY: u64 = 20;
/// With no least work the jump stays, and a long run of such visits is spaced out only slowly.
const EAGER_MISSES_PER_SKIP: u64 = 32;
const REST_NANOS: u64 = 60_000_000;
const REFUSAL_SPACING_NANOS: u64 = 3_000_000;

pub struct Patched {
    pub address: usize,
    pub module_base: u64,
    pub site: Site,
    trampoline: &'static Trampoline,
    /// Where the jump goes if it must spare the instructions after the first. Set once that has been sought.
    stone: OnceLock<Option<usize>>,
    broken: AtomicBool,
    watched: AtomicBool,
    /// The site becomes watched when a tick falls between these offsets.
    watch_after: [AtomicU64; 2],
    settled: AtomicBool,
    variants: [OnceLock<Box<Variant>>; MAX_VARIANTS],
    /// Present from when the first kernel is being compiled until it has been compared.
    recorder: Mutex<Option<Recorder>>,
    /// The entry for short calls of the latest kernel that has one, or null.
    short: AtomicPtr<Short>,
    misses: AtomicU64,
    backoff: AtomicU64,
    last_miss: AtomicU64,
    last_refusal: AtomicU64,
}

impl Patched {
    pub fn new(module_base: u64, site: Site) -> Result<&'static Patched, AgentReason> {
        let address = module_base.wrapping_add(site.offset) as usize;
        entry::prepare().ok_or(AgentReason::NoXsave)?;
        let trampoline = Trampoline::new(address, &site).ok_or(AgentReason::NoRoomNearCode)?;
        let patched = Box::leak(Box::new(Patched {
            address,
            module_base,
            site,
            trampoline,
            stone: Default::default(),
            broken: Default::default(),
            watched: Default::default(),
            watch_after: Default::default(),
            settled: Default::default(),
            variants: Default::default(),
            recorder: Default::default(),
            short: Default::default(),
            misses: Default::default(),
            backoff: Default::default(),
            last_miss: Default::default(),
            last_refusal: Default::default(),
        }));
        trampoline.patched.store(patched, Release);
        trampoline.enter_by(entry::stub);
        Ok(patched)
    }

    pub fn short(&self) -> Option<&'static Short> {
        // SAFETY: the pointer is null or from a box that is never freed.
        unsafe { self.short.load(Acquire).as_ref() }
    }

    /// All threads share the count, so it would take visits from one that is comparing.
    pub fn skip(&self, visits: u64) {
        let is_comparing = visits > 0 && self.variants().any(Variant::needs_every_visit);
        self.trampoline.skip(if is_comparing { 0 } else { visits });
    }

    pub fn variants(&self) -> impl Iterator<Item = &Variant> {
        self.variants
            .iter()
            .rev()
            .filter_map(OnceLock::get)
            .map(|variant| &**variant)
            .filter(|variant| !variant.is_dropped())
    }

    fn bytes(&self, armed: bool) -> [u8; 5] {
        let target = self.stone.get().copied().flatten().unwrap_or(self.trampoline.start);
        let [a, b, c, d] = (target.wrapping_sub(self.address + 5) as u32).to_le_bytes();
        if armed { [0xe9, a, b, c, d] } else { std::array::from_fn(|at| self.site.bytes[at]) }
    }

    /// False once the module has been unloaded.
    pub fn is_intact(&self) -> bool {
        memory::copy(self.address, 5) == self.bytes(self.is_armed())
    }

    fn is_armed(&self) -> bool {
        self.trampoline.is_armed.load(Relaxed)
    }

    /// After its module has been unloaded.
    pub fn forget(&self) {
        self.drop_recording();
        self.trampoline.is_armed.store(false, Release);
    }

    pub fn watch(&self, after: Option<(u64, u64)>) {
        let (start, end) = after.unwrap_or_default();
        self.watch_after[0].store(start, Relaxed);
        self.watch_after[1].store(end, Relaxed);
        self.watched.store(after.is_none(), Relaxed);
    }

    pub fn settle(&self) {
        self.watch(Some((0, 0)));
        self.settled.store(true, Relaxed);
    }

    pub fn record(&self, recorder: Recorder) {
        self.with_recorder(|slot| *slot = Some(recorder));
        self.skip(0);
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
        self.watched.load(Relaxed) || self.with_recorder(is_recorded) == Some(true)
    }

    /// Says whether the recorder needs the original to go on. Otherwise it is given, if there is a kernel for it.
    fn visit_recorder(&self, context: &Context) -> (bool, Option<Recorder>) {
        let wants_more = self.with_recorder(|slot| {
            let recorder = slot.as_mut().filter(|recorder| recorder.wants_visits())?;
            recorder.visit(context);
            Some(recorder.wants_visits())
        });
        match wants_more.flatten() {
            Some(true) => return (true, None),
            Some(false) => _ = service::try_with(Service::listen),
            None => {}
        }
        (false, self.variants().next().and_then(|_| self.with_recorder(Option::take)?))
    }

    pub fn add(&self, plan: Plan, placement: Placement, counters: &'static Counters) -> Result<(), AgentReason> {
        let free = self.variants.iter().find(|slot| slot.get().is_none()).ok_or(AgentReason::TooManyShapes)?;
        let variant = Box::new(Variant::new(plan, placement, counters)?);
        self.use_short_entry(free.get_or_init(|| variant));
        self.with_recorder(|slot| slot.take_if(|recorder| !recorder.has_begun()));
        self.misses.store(0, Relaxed);
        Ok(())
    }

    fn use_short_entry(&self, variant: &Variant) {
        if let Some(short) = variant.short.filter(|_| variant.is_trusted() && !variant.is_dropped()) {
            self.short.store(std::ptr::from_ref(short).cast_mut(), Release);
            self.trampoline.enter_by(short::stub);
        }
    }

    /// The service's lock makes this the only writer.
    pub fn set_armed(&self, service: &Service, armed: bool) {
        // Under `attach` nothing tells of a library that was unloaded.
        let is_there = || if armed { service.is_current(self) } else { self.is_intact() };
        if self.is_armed() == armed || self.broken.load(Relaxed) || !is_there() {
            return;
        }
        let has_threads = attached::is_attached() || !sampler::is_alone();
        // SAFETY: one instruction changes, or `on_tick` has seen the only thread outside the site, or it holds our jump,
        // which no thread can be inside. The trampoline runs the same instructions.
        let written = unsafe { patch::rewrite(self.address, self.bytes(armed), has_threads) };
        match written {
            Ok(()) => self.trampoline.is_armed.store(armed, Release),
            Err(_) => self.broken.store(true, Relaxed),
        }
        service.report(self.address as u64, written);
    }

    /// `interrupted` is where the calling thread will go on.
    pub fn on_tick(&self, service: &Service, interrupted: usize, is_plain: bool) {
        // A long call may follow many short ones.
        self.skip(0);
        let offset = (interrupted as u64).wrapping_sub(self.module_base);
        if (self.watch_after[0].load(Relaxed)..self.watch_after[1].load(Relaxed)).contains(&offset) {
            self.watch(None);
        }
        if self.short().is_some() && attached::is_attached() {
            faults::program_catches();
        }
        match self.short().and_then(Short::settle_up) {
            Some(true) => self.misses.store(0, Relaxed),
            Some(false) => {
                self.misses.store(MISSES_BEFORE_REST, Relaxed);
                self.last_miss.store(now(), Relaxed);
            }
            None => {}
        }
        self.with_recorder(|slot| slot.take_if(|recorder| recorder.has_expired()));
        let resting = self.misses.load(Relaxed) >= MISSES_BEFORE_REST;
        if resting && now() > self.last_miss.load(Relaxed) + REST_NANOS {
            self.misses.store(MISSES_BEFORE_REST - MISSES_PER_RETRY, Relaxed);
        }
        let wanted = self.is_observed() || self.variants().any(|variant| !resting || variant.is_being_compared());
        let is_safe = || {
            self.site.only_within.is_none_or(|(start, end)| {
                let inside_jump = (self.address + 1..self.address + self.site.bytes.len()).contains(&interrupted);
                let is_alone = sampler::is_alone();
                // A handler may have switched to another coroutine, and left this one amid the site's instructions.
                let wants_stone = !is_alone || delivery::has_run_handler() || self.stone.get().is_some();
                wants_stone && self.stone.get_or_init(|| self.lay_stone()).is_some()
                    || is_alone && (is_plain || (start..end).contains(&offset)) && !inside_jump
            })
        };
        if wanted != self.is_armed() && (!wanted || is_safe()) {
            self.set_armed(service, wanted);
        }
    }

    fn lay_stone(&self) -> Option<usize> {
        patch::stepping_stone(self.address, self.bytes(false), self.site.first_len, self.trampoline.start)
            .inspect(|_| self.trampoline.covers_others.store(false, Relaxed))
    }

    fn send_snapshot(&self, context: &Context, refusal: Option<Refusal>) {
        service::try_with(|service| {
            service.send(&ToWorker::Snapshot { site: self.address as u64, snapshot: context.snapshot(), refusal });
            self.watched.store(false, Relaxed);
            service.listen();
            if self.variants().next().is_none() && !self.is_observed() {
                self.set_armed(service, false);
            }
        });
    }

    /// Launches at most once. Says whether to visit again at once, and gives the `errno` that the kernel set.
    pub fn visit(&self, context: &mut Context) -> (bool, Option<i32>) {
        if attached::is_leaving() {
            self.trampoline.skip(u64::MAX);
            return (false, None);
        }
        if self.watched.load(Relaxed) {
            self.send_snapshot(context, None);
        }
        let (is_recording, mut recorder) = self.visit_recorder(context);
        if is_recording {
            return (false, None);
        }
        let mut refused = None;
        let compared = self.variants().filter(|variant| variant.is_being_compared());
        let compared = compared.max_by_key(|variant| variant.is_compared_by(context));
        let others = self.variants().filter(|variant| compared.is_none_or(|first| !std::ptr::eq(first, *variant)));
        for variant in compared.into_iter().chain(others) {
            match variant.visit(context, recorder.take()) {
                Visit::Refused(refusal) => refused = refused.or(Some(refusal)),
                Visit::Launched { more, errno } => {
                    self.misses.store(0, Relaxed);
                    self.backoff.store(0, Relaxed);
                    return (more, errno);
                }
                Visit::LeftToOriginal { iterations, is_miss } => {
                    self.skip(if is_miss { self.note_miss().max(iterations) } else { iterations });
                    return (false, None);
                }
                Visit::CatchingUp { skippable } => {
                    self.trampoline.skip(skippable);
                    return (false, None);
                }
                Visit::Judged(judgement) => {
                    self.use_short_entry(variant);
                    service::record(&ToWorker::Judged { site: self.address as u64, judgement });
                    return (!variant.is_dropped(), None);
                }
            }
        }
        if refused.is_some()
            && !self.settled.load(Relaxed)
            && now() > self.last_refusal.load(Relaxed) + REFUSAL_SPACING_NANOS
        {
            self.send_snapshot(context, refused);
            self.last_refusal.store(now(), Relaxed);
        }
        self.skip(self.note_miss());
        (false, None)
    }

    /// How many visits to skip.
    fn note_miss(&self) -> u64 {
        if crate::settings().is_some_and(|settings| settings.least_work.load(Relaxed) == 0) {
            return self.backoff.fetch_add(1, Relaxed) / EAGER_MISSES_PER_SKIP;
        }
        let (now, backoff) = (now(), self.backoff.load(Relaxed));
        let soon = now.saturating_sub(self.last_miss.swap(now, Relaxed)) < MISS_SPACING_NANOS;
        self.misses.fetch_add(1, Relaxed);
        self.backoff.store(if soon { (2 * backoff + 1).min(1 << 20) } else { backoff / 2 }, Relaxed);
        backoff
    }
}
