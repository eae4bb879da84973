//! The memory that the launcher, the worker and every agent of one run share.
//!
//! It is an anonymous file that the launcher holds open, and that others reach through `/proc`. Nothing is left
//! behind however the run ends, and counters survive a program that is killed.

use crate::channel::Channel;
pub use crate::counters::{Counters, EngineCounters};
use crate::timeline::Timeline;
use outboard_os::{Mapping, PAGE, now};
use outboard_os::{futex_wait, futex_wake};
use outboard_planner::Engine;
use std::ffi::CString;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering::*};
use std::time::Duration;

/// Holds the session's path, its name, and how many seccomp filters are known to spare the agent, with spaces between.
pub const VARIABLE: &str = "OUTBOARD_SESSION";
/// The agent's image holds this, then zeros. `attach` cannot set a variable, and writes the same value over them.
pub const ADDRESS_TAG: &[u8; 16] = b"outboard\x01session";
/// The number of filters has a fixed width, so that an agent can change it in place.
pub const FILTER_DIGITS: usize = 3;
pub const ADDRESS_BYTES: usize = 112;
pub const MAILBOXES: usize = 512;
pub const COUNTERS: usize = 4096;
const RING_BYTES: usize = 1 << 20;
const HEADER_BYTES: usize = size_of::<Header>().next_multiple_of(PAGE);
const MAILBOX_BYTES: usize = size_of::<Rings>().next_multiple_of(PAGE);
const CHANNEL_BYTES: usize = size_of::<Channel>().next_multiple_of(PAGE);
const FIRST_CHANNEL: usize = HEADER_BYTES + MAILBOXES * MAILBOX_BYTES;
/// A thread counts as busy with kernels for this long after it starts a launch. A judgement, of more than the
/// agent lets one launch take.
const BUSY_NANOS: u64 = 200_000_000;

/// Every field is an atomic, so any bytes are a valid header.
#[repr(C)]
pub struct Header {
    pub threads: AtomicUsize,
    /// Whether the user chose the number of threads.
    pub exact_threads: AtomicBool,
    pub verify: AtomicBool,
    /// Whether calls are recorded in full.
    pub traces: AtomicBool,
    /// Whether programs wait for their hooks before they start.
    pub eager: AtomicBool,
    /// Whether programs pause while the worker is busy with them, which makes tests repeatable.
    pub patient: AtomicBool,
    /// Set when no worker will answer any more.
    pub closed: AtomicBool,
    /// New programs that are about to load the agent from the launcher's memory.
    pub loading: AtomicU32,
    /// Asks attached agents to restore the original code.
    pub detach: AtomicBool,
    /// Set while the agent that `attach` loaded is at work.
    pub attached: AtomicBool,
    /// Set once an agent has stood aside for a seccomp filter.
    pub sandboxed: AtomicBool,
    /// The program's id, if the launcher leads a process group in its place.
    pub would_lead_group: AtomicI32,
    /// Launches of fewer operations stay in the original code.
    pub least_work: AtomicU64,
    /// If not zero, no loop is proved, and every loop runs with checks in chunks of at most so many iterations.
    pub chunk_iterations: AtomicU64,
    /// Whether the run may choose each engine by itself.
    pub candidates: [AtomicBool; Engine::COUNT],
    /// The score per 1024 bytes above which a call leaves the program, plus one. Zero leaves it to the estimates.
    pub threshold: AtomicU64,
    /// How long an engine may be silent.
    pub silence_millis: AtomicU64,
    /// How many threads of the worker want a core just now.
    pub compiling: AtomicUsize,
    /// What the agents have cost that belongs to no kernel: ticks, snapshots and recordings.
    pub overhead_nanos: AtomicU64,
    /// How long the launcher took to start the program.
    pub start_nanos: AtomicU64,
    /// The worker's processor time.
    pub worker_nanos: AtomicU64,
    /// The freed memory that was kept and handed out again, and what that has saved, net.
    pub reused_bytes: AtomicU64,
    pub reuse_saved_nanos: AtomicI64,
    pub timeline: Timeline,
    bell: AtomicU32,
    /// When a thread last launched a kernel, by its id modulo the length.
    launchers: [AtomicU64; 64],
    /// The process that uses each mailbox, or zero.
    owners: [AtomicU32; MAILBOXES],
    pub counters: [Counters; COUNTERS],
}

/// Messages from one writer to one reader.
#[repr(C)]
pub struct Ring {
    written: AtomicUsize,
    read: AtomicUsize,
    bytes: [AtomicU8; RING_BYTES],
}

#[repr(C)]
pub struct Rings {
    /// Whether the worker has more to say about what it has read.
    pub busy: AtomicBool,
    pub to_worker: Ring,
    pub to_agent: Ring,
}

pub struct Session {
    path: String,
    name: String,
    header: Mapping,
    /// Only the launcher has it.
    _file: Option<File>,
}

pub struct Mailbox(Mapping);

impl Session {
    pub fn create() -> std::io::Result<Session> {
        let name = format!("outboard-{:x}", now());
        let (file, path) = outboard_os::process::memory_file(&CString::new(name.clone())?)?;
        file.set_len((FIRST_CHANNEL + Engine::COUNT * CHANNEL_BYTES) as u64)?;
        let header = Mapping::shared(file.as_raw_fd(), 0, HEADER_BYTES).ok_or_else(std::io::Error::last_os_error)?;
        Ok(Session { path, name, header, _file: Some(file) })
    }

    /// The value for [`VARIABLE`]. It vouches for the caller's own filters.
    pub fn address(&self) -> String {
        format!("{} {} {:0FILTER_DIGITS$}", self.path, self.name, outboard_seccomp::own_filters().unwrap_or(0))
    }

    pub fn trusted_filters(address: &str) -> Option<u32> {
        address.rsplit_once(' ')?.1.parse().ok()
    }

    pub fn join(address: &str) -> Option<Session> {
        let (path, name) = address.rsplit_once(' ')?.0.split_once(' ')?;
        Some(Session { path: path.into(), name: name.into(), header: map(path, name, 0, HEADER_BYTES)?, _file: None })
    }

    /// False once the launcher is gone.
    pub fn is_open(&self) -> bool {
        is_named(&self.path, &self.name)
    }

    pub fn header(&self) -> &Header {
        // SAFETY: the mapping is long enough and aligned, and holds only atomics.
        unsafe { &*(self.header.address() as *const Header) }
    }

    pub fn mailbox(&self, number: usize) -> Option<Mailbox> {
        map(&self.path, &self.name, HEADER_BYTES + number * MAILBOX_BYTES, MAILBOX_BYTES).map(Mailbox)
    }

    /// It stays mapped for the rest of the process.
    pub fn channel(&self, engine: Engine) -> Option<&'static Channel> {
        let mapping = std::mem::ManuallyDrop::new(map(
            &self.path,
            &self.name,
            FIRST_CHANNEL + engine as usize * CHANNEL_BYTES,
            CHANNEL_BYTES,
        )?);
        // SAFETY: the mapping is long enough, aligned and never unmapped, and any bytes are a valid channel.
        Some(unsafe { &*(mapping.address() as *const Channel) })
    }

    pub fn claim_mailbox(&self) -> Option<Mailbox> {
        let claim = |owner: &AtomicU32| owner.compare_exchange(0, std::process::id(), AcqRel, Relaxed).is_ok();
        self.mailbox(self.header().owners.iter().position(claim)?)
    }
}

/// The launcher may be gone, and its process id taken.
fn is_named(path: &str, name: &str) -> bool {
    std::fs::read_link(path).is_ok_and(|target| target.as_os_str() == format!("/memfd:{name} (deleted)").as_str())
}

fn map(path: &str, name: &str, offset: usize, len: usize) -> Option<Mapping> {
    is_named(path, name).then_some(())?;
    Mapping::shared(File::options().read(true).write(true).open(path).ok()?.as_raw_fd(), offset, len)
}

impl Header {
    pub fn ring(&self) {
        self.bell.fetch_add(1, Release);
        futex_wake(&self.bell);
    }

    pub fn rings_so_far(&self) -> u32 {
        self.bell.load(Acquire)
    }

    /// Sleeps until the bell has rung more than `heard` times.
    pub fn listen(&self, heard: u32, limit: Duration) {
        futex_wait(&self.bell, heard, limit);
    }

    pub fn owner(&self, mailbox: usize) -> Option<u32> {
        Some(self.owners[mailbox].load(Acquire)).filter(|pid| *pid != 0)
    }

    /// For a mailbox whose process has ended.
    pub fn release(&self, number: usize, mailbox: &Rings) {
        for ring in [&mailbox.to_worker, &mailbox.to_agent] {
            ring.read.store(0, Relaxed);
            ring.written.store(0, Relaxed);
        }
        self.owners[number].store(0, Release);
    }

    /// Notes that `thread` launches a kernel, and counts the threads of the run that have done so lately.
    pub fn launchers_with(&self, thread: u32) -> usize {
        let now = now();
        self.launchers[thread as usize % self.launchers.len()].store(now, Relaxed);
        self.launchers.iter().filter(|started| started.load(Relaxed) + BUSY_NANOS > now).count().max(1)
    }
}

impl std::ops::Deref for Mailbox {
    type Target = Rings;
    fn deref(&self) -> &Rings {
        // SAFETY: the mapping is long enough and aligned, and holds only atomics.
        unsafe { &*(self.0.address() as *const Rings) }
    }
}

impl Ring {
    /// False if there is no room now.
    pub fn send(&self, message: &[u8]) -> bool {
        let (start, len) = (self.written.load(Relaxed), message.len() + 4);
        if len > RING_BYTES.saturating_sub(start.wrapping_sub(self.read.load(Acquire))) {
            return false;
        }
        for (at, byte) in (message.len() as u32).to_le_bytes().iter().chain(message).enumerate() {
            self.bytes[start.wrapping_add(at) % RING_BYTES].store(*byte, Relaxed);
        }
        self.written.store(start.wrapping_add(len), Release);
        true
    }

    pub fn is_empty(&self) -> bool {
        self.read.load(Acquire) == self.written.load(Acquire)
    }

    pub fn receive(&self) -> Option<Vec<u8>> {
        let start = self.read.load(Relaxed);
        let waiting = self.written.load(Acquire).wrapping_sub(start).checked_sub(4)?.min(RING_BYTES);
        let byte = |at: usize| self.bytes[start.wrapping_add(at) % RING_BYTES].load(Relaxed);
        let len = (u32::from_le_bytes([0, 1, 2, 3].map(byte)) as usize).min(waiting);
        let message = (4..4 + len).map(byte).collect();
        self.read.store(start.wrapping_add(4 + len), Release);
        Some(message)
    }
}
