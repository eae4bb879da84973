//! The agent's side of the conversation with the worker. It advances at each tick of the sampler.

use crate::recording::Recorder;
use crate::site::Patched;
use crate::{SESSION, attached, calls, memory, presence, sandbox};
use outboard_contract::{Plan, Sample, Site, ToAgent, ToWorker, decode, encode};
use outboard_os::now;
use outboard_planner::Placement;
use outboard_reason::AgentReason;
use outboard_shared_memory::session::Mailbox;
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

/// Enough for a few callers' loops, and every so many ticks for a caller with a name.
const SAMPLED_STACK_WORDS: [usize; 2] = [256, 1024];
const DEEP_SAMPLE_SPACING: u64 = 8;
/// A process that ends sooner than this never meets the worker.
const TICKS_BEFORE_HELLO: u64 = 2;
/// Samples go out one by one at first, when a quick answer matters most, and later in batches.
const EAGER_TICKS: u64 = 250;
const BATCH: usize = 4;
const MAX_SITES: usize = 512;
const RECORD_TRIES: u64 = 100;
const RECORD_NAP_NANOS: u64 = 100_000;
const EAGER_NANOS: u64 = 2_000_000_000;
const PATIENCE_NANOS: u64 = 30_000_000_000;

#[derive(Default)]
pub struct Service {
    mailbox: Option<Mailbox>,
    ticks: u64,
    samples: Vec<Sample>,
    sites: Vec<&'static Patched>,
    slots: calls::Slots,
}

static SERVICE: Mutex<Option<Service>> = Mutex::new(None);
/// Calls of `dlclose` that are under way. Code is not touched meanwhile.
static UNMAPPING: AtomicUsize = AtomicUsize::new(0);
static MAPS_CHANGED: AtomicBool = AtomicBool::new(false);

/// Signals must be blocked.
pub fn lock() -> MutexGuard<'static, Option<Service>> {
    SERVICE.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// In a forked child.
pub fn forget_parent(service: Option<&mut Service>) {
    if let Some(service) = service {
        service.mailbox = None;
        service.ticks = 0;
    }
    UNMAPPING.store(0, Relaxed);
}

pub fn while_unmapping<T>(work: impl FnOnce() -> T) -> T {
    if !presence::is_active() {
        return work();
    }
    UNMAPPING.fetch_add(1, SeqCst);
    // Waits for a patch that is being written.
    memory::without_signals(|| drop(SERVICE.lock()));
    let result = work();
    MAPS_CHANGED.store(true, Relaxed);
    UNMAPPING.fetch_sub(1, SeqCst);
    result
}

/// Gives up at once if another thread is being served. Signals must be blocked.
pub fn try_with<T>(work: impl FnOnce(&mut Service) -> T) -> Option<T> {
    presence::may_change_code().then_some(())?;
    let mut guard = SERVICE.try_lock().ok().filter(|_| UNMAPPING.load(SeqCst) == 0)?;
    crate::stack::with_room(|| {
        let service = guard.get_or_insert_default();
        if MAPS_CHANGED.swap(false, Relaxed) {
            service.forget_unloaded();
        }
        work(service)
    })
}

/// Tells the worker of a call. It waits out another thread's tick, since a lost record would break up the frame loop.
pub fn record(message: &ToWorker) -> bool {
    let serve = |service: &mut Service| {
        service.send(message);
        service.listen();
        service.slots.patch_bound();
    };
    // A patient tick holds the service for as long as the worker is busy.
    let is_patient = crate::settings().is_some_and(|settings| settings.patient.load(Relaxed));
    (0..if is_patient { PATIENCE_NANOS / RECORD_NAP_NANOS } else { RECORD_TRIES })
        .take_while(|_| presence::is_active())
        .any(|_| try_with(serve).is_some() || (std::thread::sleep(Duration::from_nanos(RECORD_NAP_NANOS)), false).1)
}

/// The calling thread was interrupted at `address`. `is_plain` says that this was in no signal handler.
pub fn tick(address: usize, [stack, frame]: [usize; 2], is_plain: bool, weight: u32) {
    try_with(|service| {
        if attached::is_leaving() {
            service.restore_code();
            return;
        }
        service.ticks += 1;
        let open = crate::settings().is_some_and(|settings| !settings.closed.load(Relaxed));
        let in_kernel =
            service.sites.iter().filter_map(|site| site.short()).any(|short| short.absorbs(address, weight));
        if open && weight > 0 && !in_kernel && service.samples.len() < 64 * BATCH {
            let bytes =
                memory::copy(stack, 8 * SAMPLED_STACK_WORDS[usize::from(service.ticks % DEEP_SAMPLE_SPACING == 3)]);
            let words = bytes.chunks_exact(8).map(|word| u64::from_le_bytes(word.try_into().unwrap_or_default()));
            service.samples.push(Sample {
                address: address as u64,
                stack: words.collect(),
                stack_pointer: stack as u64,
                frame_pointer: frame as u64,
                // SAFETY: has no arguments and cannot fail.
                thread: unsafe { libc::gettid() },
                weight,
            });
        }
        if open && service.ticks == TICKS_BEFORE_HELLO {
            if !sandbox::is_count_known() {
                return;
            }
            service.say_hello();
        }
        let has_orders = service.mailbox.as_ref().is_some_and(|mailbox| !mailbox.to_agent.is_empty());
        if has_orders && !sandbox::is_count_known() {
            return;
        }
        if service.mailbox.is_some() && service.samples.len() >= if service.ticks < EAGER_TICKS { 1 } else { BATCH } {
            let samples = std::mem::take(&mut service.samples);
            service.send(&ToWorker::Samples(samples));
        }
        service.listen();
        calls::tick(service.ticks, &mut service.slots);
        for patched in service.sites.clone() {
            patched.on_tick(service, address, is_plain);
        }
    });
}

/// Has the libraries hooked before the program makes its first call.
pub fn start_eagerly() {
    memory::without_signals(|| {
        try_with(|service| {
            service.say_hello();
            service.listen_until(now() + EAGER_NANOS);
        })
    });
}

impl Service {
    fn say_hello(&mut self) {
        if self.mailbox.is_none() {
            self.mailbox = SESSION.get().and_then(|session| crate::with_own_descriptors(|| session.claim_mailbox()));
            self.send_maps();
        }
    }

    pub fn send(&self, message: &ToWorker) {
        if let (Some(mailbox), Some(settings)) = (&self.mailbox, crate::settings())
            && mailbox.to_worker.send(&encode(message))
        {
            settings.ring();
        }
    }

    /// False if it must be tried again.
    pub fn restore_code(&mut self) -> bool {
        for patched in std::mem::take(&mut self.sites) {
            patched.set_armed(self, false);
            patched.drop_recording();
        }
        calls::unhook(&mut self.slots)
    }

    /// Whether the code that the site's kernels stand for is still there.
    pub fn is_current(&self, patched: &Patched) -> bool {
        patched.is_intact()
            && patched.variants().all(|variant| self.is_proved_for(patched.module_base, &variant.evidence))
    }

    /// Another library may have taken the place of one that was closed.
    fn forget_unloaded(&mut self) {
        let (current, gone): (_, Vec<_>) = self.sites.iter().copied().partition(|patched| self.is_current(patched));
        gone.into_iter().filter(|patched: &&Patched| !patched.is_intact()).for_each(Patched::forget);
        self.sites = current;
        self.send_maps();
    }

    pub fn is_proved_for(&self, module_base: u64, evidence: &[(u64, Vec<u8>)]) -> bool {
        evidence.iter().all(|(offset, bytes)| self.holds(module_base.wrapping_add(*offset) as usize, bytes))
    }

    fn send_maps(&self) {
        if self.mailbox.is_none() {
            return;
        }
        let program = std::fs::read_link("/proc/thread-self/exe").unwrap_or_default().into_os_string().into_vec();
        let all = crate::with_own_descriptors(|| std::fs::read("/proc/thread-self/maps")).unwrap_or_default();
        let is_code =
            |line: &&[u8]| line.split(|byte| *byte == b' ').nth(1).is_some_and(|rights| rights.starts_with(b"r-x"));
        self.send(&ToWorker::Maps {
            program,
            maps: all.split_inclusive(|byte| *byte == b'\n').filter(is_code).flatten().copied().collect(),
        });
    }

    pub fn listen(&mut self) {
        self.listen_until(if crate::settings().is_some_and(|settings| settings.patient.load(Relaxed)) {
            now() + PATIENCE_NANOS
        } else {
            0
        });
    }

    fn listen_until(&mut self, mut deadline: u64) {
        while let Some((mailbox, settings)) = self.mailbox.as_ref().zip(crate::settings()) {
            let expects_more = !mailbox.to_worker.is_empty() || mailbox.busy.load(SeqCst);
            match mailbox.to_agent.receive() {
                Some(bytes) => {
                    let message = decode(&bytes);
                    // A patient run waits for the kernel once it has made the recording.
                    deadline = if matches!(message, Some(ToAgent::Record { .. })) { 0 } else { deadline };
                    message.into_iter().for_each(|message| self.obey(message));
                }
                None if expects_more && !settings.closed.load(Relaxed) && now() < deadline => {
                    settings.listen(settings.rings_so_far(), Duration::from_micros(200));
                }
                None => return,
            }
        }
    }

    fn obey(&mut self, message: ToAgent) {
        match message {
            ToAgent::SendMaps => self.send_maps(),
            ToAgent::Calls(order) => {
                calls::obey(order, &mut self.slots).iter().for_each(|complaint| self.send(complaint))
            }
            ToAgent::Read { address, len } => {
                self.send(&ToWorker::Memory { address, bytes: memory::copy(address as usize, len.min(1 << 16)) })
            }
            ToAgent::Watch { module_base, site, after } => {
                let address = module_base.wrapping_add(site.offset);
                let watched = self.site(module_base, site).map(|patched| patched.watch(after));
                self.report(address, watched);
            }
            ToAgent::Install { module_base, plan, placement, counters } => {
                let address = module_base.wrapping_add(plan.site.offset);
                let installed = self.install(module_base, *plan, placement, counters);
                self.report(address, installed);
            }
            ToAgent::Record { site, guard, outer_block } => {
                _ = self.site_at(site).map(|patched| patched.record(Recorder::new(*guard, outer_block)))
            }
            ToAgent::Settle { site } => _ = self.site_at(site).map(Patched::settle),
        }
    }

    fn site_at(&self, address: u64) -> Option<&'static Patched> {
        self.sites.iter().copied().find(|patched| patched.address as u64 == address)
    }

    pub fn report(&self, site: u64, result: Result<(), AgentReason>) {
        if let Err(reason) = result {
            self.send(&ToWorker::GaveUp { site, reason });
        }
    }

    /// Whether memory holds these bytes, apart from our own jumps.
    fn holds(&self, address: usize, expected: &[u8]) -> bool {
        let mut found = memory::copy(address, expected.len());
        let near = |patched: &&&Patched| {
            patched.address < address + expected.len() && address < patched.address + patched.site.bytes.len()
        };
        for patched in self.sites.iter().filter(near).filter(|patched| patched.is_intact()) {
            for (at, byte) in (patched.address..).zip(&patched.site.bytes) {
                found.get_mut(at.wrapping_sub(address)).into_iter().for_each(|found| *found = *byte);
            }
        }
        found == expected
    }

    fn site(&mut self, module_base: u64, site: Site) -> Result<&'static Patched, AgentReason> {
        let address = module_base.wrapping_add(site.offset) as usize;
        if !self.holds(address, &site.bytes) {
            return Err(AgentReason::CodeDiffersFromFile);
        }
        let overlaps = |other: &&Patched| {
            other.address < address + site.bytes.len() && address < other.address + other.site.bytes.len()
        };
        match self.sites.iter().copied().find(overlaps) {
            Some(known) if known.address == address && known.site == site => Ok(known),
            Some(_) => Err(AgentReason::SiteTaken),
            None if self.sites.len() == MAX_SITES => Err(AgentReason::TooManySites),
            None => Patched::new(module_base, site).inspect(|patched| self.sites.push(patched)),
        }
    }

    fn install(
        &mut self,
        module_base: u64,
        plan: Plan,
        placement: Placement,
        counters: usize,
    ) -> Result<(), AgentReason> {
        if !self.is_proved_for(module_base, &plan.evidence) {
            return Err(AgentReason::CodeDiffersFromFile);
        }
        let counters = crate::settings()
            .and_then(|settings| settings.counters.get(counters))
            .ok_or(AgentReason::TooManyKernelsInRun)?;
        self.site(module_base, plan.site.clone())?.add(plan, placement, counters)
    }
}
