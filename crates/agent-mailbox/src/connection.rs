//! The process's mailbox, the samples that wait to be sent, and the lock around both.

use outboard_agent_process::sampler::Tick;
use outboard_agent_process::thread::census;
use outboard_agent_process::{memory, presence, sandbox, session, stack, system};
use outboard_contract::{Sample, ToAgent, ToWorker, decode, encode};
use outboard_os::now;
use outboard_reason::AgentReason;
use outboard_shared_memory::session::Mailbox;
use std::os::unix::ffi::OsStringExt;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;

// The numbers in this file are judgements, of what each comment says.

/// A sample's stack is enough to find a few callers' loops. Every so many ticks it is enough for a caller with a name.
const SAMPLED_STACK_WORDS: usize = 256;
const DEEP_SAMPLE_STACK_WORDS: usize = 1024;
const DEEP_SAMPLE_SPACING: u64 = 8;
/// On request, it is enough for the callers of a deep recursion, or of functions with arrays in their frames.
const DEEPEST_SAMPLE_STACK_WORDS: usize = 16 << 10;
/// A process that ends sooner than this never meets the worker.
const TICKS_BEFORE_HELLO: u64 = 2;
/// Samples go out one by one for the first second, when a quick answer matters most, and later in batches.
const EAGER_TICKS: u64 = 250;
const BATCH: usize = 4;
/// Once the worker has had no orders for that long, one sample stands for so many ticks, and batches are smaller.
const QUIET_SPACING: u64 = 5;
const QUIET_BATCH: usize = 2;
/// A process that has no mailbox keeps no more than this.
const MAX_WAITING_SAMPLES: usize = 64 * BATCH;
/// A report waits for up to 10 ms, which outlasts another thread's tick.
const REPORT_TRIES: u64 = 100;
const REPORT_NAP_NANOS: u64 = 100_000;
/// How long a traced program waits for its hooks, and a patient one for a kernel, before the worker counts as stuck.
const EAGER_NANOS: u64 = 2_000_000_000;
const PATIENCE_NANOS: u64 = 30_000_000_000;

/// The only way from this layer into the code above it.
pub struct Upcalls {
    pub obey: fn(&mut Connection, ToAgent),
    /// A library may have been unloaded, and another put in its place.
    pub after_unmapping: fn(&mut Connection),
    /// [`report`] has sent its message, and has heard the answers so far.
    pub after_report: fn(&mut Connection),
}

/// Whoever has one holds the lock. Nothing but this module can make one.
pub struct Connection {
    mailbox: Option<Mailbox>,
    ticks: u64,
    latest_order_tick: u64,
    samples: Vec<Sample>,
    /// That of the ticks since the last sample.
    unsampled_weight: u32,
    /// Whether a patient run has waited for the worker since the last tick, which then stands for that waiting.
    has_waited: bool,
    wants_deepest_sample: bool,
}

static CONNECTION: Mutex<Connection> = Mutex::new(Connection {
    mailbox: None,
    ticks: 0,
    latest_order_tick: 0,
    samples: Vec::new(),
    unsampled_weight: 0,
    has_waited: false,
    wants_deepest_sample: false,
});
static UPCALLS: OnceLock<&'static Upcalls> = OnceLock::new();
/// Calls of `dlclose` that are under way. Code is not touched meanwhile.
static UNMAPPING: AtomicUsize = AtomicUsize::new(0);
static MAPS_CHANGED: AtomicBool = AtomicBool::new(false);

pub fn install(upcalls: &'static Upcalls) {
    UPCALLS.get_or_init(|| upcalls);
}

fn is_patient() -> bool {
    session::settings().is_some_and(|settings| settings.patient.load(Relaxed))
}

/// Waits for the lock. Signals must be blocked.
pub fn lock() -> MutexGuard<'static, Connection> {
    CONNECTION.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Runs `work`, which may unload a library, while no code is being changed.
pub fn while_unmapping<T>(work: impl FnOnce() -> T) -> T {
    if !presence::is_active() {
        return work();
    }
    UNMAPPING.fetch_add(1, SeqCst);
    // Waits for a patch that is being written.
    system::without_signals(|| drop(CONNECTION.lock()));
    let result = work();
    MAPS_CHANGED.store(true, Relaxed);
    UNMAPPING.fetch_sub(1, SeqCst);
    result
}

/// Gives up at once if another thread has the connection. Signals must be blocked.
pub fn try_with<T>(work: impl FnOnce(&mut Connection) -> T) -> Option<T> {
    presence::may_change_code().then_some(())?;
    let mut connection = CONNECTION.try_lock().ok().filter(|_| UNMAPPING.load(SeqCst) == 0)?;
    stack::run_on_spare(|| {
        if MAPS_CHANGED.swap(false, Relaxed) {
            UPCALLS.get().iter().for_each(|upcalls| (upcalls.after_unmapping)(&mut connection));
            connection.send_maps();
        }
        work(&mut connection)
    })
}

/// Sends a message that should not be lost, such as a call's record, whose loss would break up a frame loop. So it
/// waits out another thread's tick. False if that took too long.
pub fn report(message: &ToWorker) -> bool {
    let send = |connection: &mut Connection| {
        connection.send(message);
        connection.listen();
        UPCALLS.get().iter().for_each(|upcalls| (upcalls.after_report)(connection));
    };
    // A patient tick holds the connection for as long as the worker is busy.
    let tries = if is_patient() { PATIENCE_NANOS / REPORT_NAP_NANOS } else { REPORT_TRIES };
    for _ in (0..tries).take_while(|_| presence::is_active()) {
        if try_with(send).is_some() {
            return true;
        }
        std::thread::sleep(Duration::from_nanos(REPORT_NAP_NANOS));
    }
    false
}

/// Has the libraries hooked before the program makes its first call.
pub fn start_eagerly() {
    system::without_signals(|| {
        try_with(|connection| {
            connection.say_hello();
            connection.listen_until(now() + EAGER_NANOS);
        })
    });
}

impl Connection {
    /// In a forked child, which meets the worker as a process of its own.
    pub fn forget_parent(&mut self) {
        self.mailbox = None;
        (self.ticks, self.latest_order_tick) = (0, 0);
        UNMAPPING.store(0, Relaxed);
    }

    /// Takes a sample if the tick `is_programs`, sends those that are due, and obeys the worker.
    ///
    /// Gives the tick's number. `None` if a new seccomp filter has silenced the agent.
    pub fn on_tick(&mut self, tick: &Tick, is_programs: bool) -> Option<u64> {
        self.ticks += 1;
        let is_open = session::settings().is_some_and(|settings| !settings.closed.load(Relaxed));
        let is_quiet = self.ticks > self.latest_order_tick + EAGER_TICKS && !is_patient();
        if is_open && tick.weight > 0 && is_programs && self.samples.len() < MAX_WAITING_SAMPLES {
            let weight = if std::mem::take(&mut self.has_waited) { 1 } else { tick.weight };
            self.unsampled_weight = self.unsampled_weight.saturating_add(weight);
            if !is_quiet || self.ticks.is_multiple_of(QUIET_SPACING) {
                self.take_sample(tick);
            }
        }
        if is_open && self.ticks == TICKS_BEFORE_HELLO {
            sandbox::is_count_known().then_some(())?;
            self.say_hello();
        }
        let has_orders = self.mailbox.as_ref().is_some_and(|mailbox| !mailbox.to_agent.is_empty());
        if has_orders && !sandbox::is_count_known() {
            return None;
        }
        let batch = match self.ticks {
            ..EAGER_TICKS => 1,
            _ if is_quiet => QUIET_BATCH,
            _ => BATCH,
        };
        if self.mailbox.is_some() && self.samples.len() >= batch {
            let samples = std::mem::take(&mut self.samples);
            self.send(&ToWorker::Samples(samples));
        }
        self.listen();
        Some(self.ticks)
    }

    pub fn sample_deeper(&mut self) {
        self.wants_deepest_sample = true;
    }

    fn take_sample(&mut self, tick: &Tick) {
        let is_deep = self.ticks % DEEP_SAMPLE_SPACING == 3;
        let words = if is_deep { DEEP_SAMPLE_STACK_WORDS } else { SAMPLED_STACK_WORDS };
        let words = if std::mem::take(&mut self.wants_deepest_sample) { DEEPEST_SAMPLE_STACK_WORDS } else { words };
        let bytes = memory::copy(tick.stack_pointer, 8 * words);
        self.samples.push(Sample {
            address: tick.address as u64,
            stack: bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect(),
            stack_pointer: tick.stack_pointer as u64,
            frame_pointer: tick.frame_pointer as u64,
            thread: system::thread_id(),
            weight: std::mem::take(&mut self.unsampled_weight),
        });
    }

    fn say_hello(&mut self) {
        if self.mailbox.is_none() {
            self.mailbox = session::get().and_then(|session| census::with_own_descriptors(|| session.claim_mailbox()));
            self.send_maps();
        }
    }

    pub fn send(&self, message: &ToWorker) {
        if let (Some(mailbox), Some(settings)) = (&self.mailbox, session::settings())
            && mailbox.to_worker.send(&encode(message))
        {
            settings.ring();
        }
    }

    /// Tells the worker that the site at this address is left alone from now on.
    pub fn give_up(&self, site: usize, reason: AgentReason) {
        self.send(&ToWorker::GaveUp { site: site as u64, reason });
    }

    pub fn send_maps(&self) {
        if self.mailbox.is_none() {
            return;
        }
        let program = std::fs::read_link("/proc/thread-self/exe").unwrap_or_default().into_os_string().into_vec();
        let all = census::with_own_descriptors(|| std::fs::read("/proc/thread-self/maps")).unwrap_or_default();
        let is_code =
            |line: &&[u8]| line.split(|byte| *byte == b' ').nth(1).is_some_and(|rights| rights.starts_with(b"r-x"));
        self.send(&ToWorker::Maps {
            program,
            maps: all.split_inclusive(|byte| *byte == b'\n').filter(is_code).flatten().copied().collect(),
        });
    }

    /// Obeys the orders that have come. In a patient run it also waits for those that the worker is working on.
    pub fn listen(&mut self) {
        self.listen_until(if is_patient() { now() + PATIENCE_NANOS } else { 0 });
    }

    fn listen_until(&mut self, mut deadline: u64) {
        while let Some((mailbox, settings)) = self.mailbox.as_ref().zip(session::settings()) {
            let expects_more = !mailbox.to_worker.is_empty() || mailbox.busy.load(SeqCst);
            match mailbox.to_agent.receive() {
                Some(bytes) => {
                    let message = decode(&bytes);
                    self.latest_order_tick = self.ticks;
                    // A patient run waits for the kernel once it has made the recording.
                    deadline = if matches!(message, Some(ToAgent::Record { .. })) { 0 } else { deadline };
                    if let Some((message, upcalls)) = message.zip(UPCALLS.get()) {
                        (upcalls.obey)(self, message);
                    }
                }
                None if expects_more && !settings.closed.load(Relaxed) && now() < deadline => {
                    settings.listen(settings.rings_so_far(), Duration::from_micros(200));
                    self.has_waited = true;
                }
                None => return,
            }
        }
    }
}
