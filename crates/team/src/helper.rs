//! One thread that takes parts of launches.
//!
//! ```text
//! Gone ──▶ Idle ── asked ──▶ Invited ──▶ Present ── given a part ──▶ Running ──▶ Idle
//!           │ ▲                 └─ too late ──▶ Idle
//!           ▼ └── has had a core for a while ── OnProbation
//!         Away ─────────── its leave is over ───────▲
//! ```
//!
//! Between launches it may be sent on an errand, and counts as having no core until that is done.
//!
//! A launch counts only on the helpers that are present when it starts, so it never waits long for one to wake.

use crate::FloatState;
use crate::attendance::Attendance;
use crate::stopwatch::Stopwatch;
use crate::sync::{Board, Part, PartOutcome};
use crate::waiting::{Manner, wait_until};
use outboard_os::{Mapping, SET_ID_SIGNAL, change_mask, futex_wait, futex_wake, now};
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, Ordering::*};
use std::sync::{Mutex, MutexGuard};
use std::time::Duration;

/// Launches often come in bursts, and waking a sleeper takes longer than a small one runs. A judgement, of
/// several times the cost of a wake-up.
const SPIN_NANOS: u64 = 300_000;
/// A judgement: long against starting a thread, and short against a pause that a user would notice.
const IDLE_LIFE_NANOS: u64 = 250_000_000;
/// Linux shares a core out at its tick, so this is two of those at the common 250 Hz.
const PROBATION_NANOS: u64 = 8_000_000;
/// A thread's clock costs a system call, so it is read no more often than this.
const ACCOUNTING_NANOS: u64 = 1_000_000;
/// The program's thread-local storage comes out of a thread's stack, so the larger size is tried if the smaller fails.
const STACK_BYTES: [usize; 2] = [1 << 20, 64 << 20];

const GONE: u32 = 0;
const IDLE: u32 = 1;
const INVITED: u32 = 2;
const PRESENT: u32 = 3;
const RUNNING: u32 = 4;
const AWAY: u32 = 5;
const ON_PROBATION: u32 = 6;
const ON_ERRAND: u32 = 7;

/// In place of the id of a thread that has not run yet.
const STARTING: i32 = -1;

/// `pthread_create`, which the agent must reach without its own wrapper.
pub type Spawn = unsafe extern "C" fn(
    *mut libc::pthread_t,
    *const libc::pthread_attr_t,
    extern "C" fn(*mut c_void) -> *mut c_void,
    *mut c_void,
) -> i32;

pub type Errand = Box<dyn FnOnce() + Send>;

pub struct Helper {
    board: &'static Board,
    state: AtomicU32,
    asleep: AtomicBool,
    tid: AtomicI32,
    /// When its leave ends. Zero if it has had a core since.
    away_until: AtomicU64,
    /// Whether a launch has gone without it during that leave. It then looks for a core as soon as the leave ends.
    is_missed: AtomicBool,
    job: Mutex<Job>,
    errand: Mutex<Option<Errand>>,
    /// Only its own thread uses this, but that may end during a leave.
    attendance: Mutex<Attendance>,
    /// Until its thread is known to have ended. The C library would put one among the program's mappings.
    stack: Mutex<Option<Mapping>>,
}

struct Job {
    part: Option<Part>,
    outcome: PartOutcome,
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Helper {
    pub fn new(board: &'static Board) -> &'static Helper {
        Box::leak(Box::new(Helper {
            board,
            state: AtomicU32::new(GONE),
            asleep: AtomicBool::new(false),
            tid: AtomicI32::new(0),
            away_until: AtomicU64::new(0),
            is_missed: AtomicBool::new(false),
            job: Mutex::new(Job { part: None, outcome: PartOutcome::NOTHING }),
            errand: Mutex::default(),
            attendance: Mutex::default(),
            stack: Mutex::default(),
        }))
    }

    fn change(&self, from: u32, to: u32) -> bool {
        self.state.compare_exchange(from, to, SeqCst, Acquire).is_ok()
    }

    fn wake(&self) {
        if self.asleep.load(SeqCst) {
            futex_wake(&self.state);
        }
    }

    pub fn is_alive(&self) -> bool {
        self.state.load(SeqCst) != GONE
    }

    /// Whether it had a core when it last looked, or would be back before the end of a launch of `nanos`. If its leave
    /// is over, it is sent to look again.
    pub fn has_core(&'static self, spawn: Spawn, nanos: u64) -> bool {
        if self.is_on_errand() {
            return false;
        }
        let until = self.away_until.load(Acquire);
        if until == 0 || now().max(until) + PROBATION_NANOS < now().saturating_add(nanos) {
            return true;
        }
        self.is_missed.store(true, Relaxed);
        if now() > until && self.state.load(Acquire) != ON_PROBATION {
            self.summon(ON_PROBATION, spawn);
        }
        false
    }

    pub fn is_on_errand(&self) -> bool {
        self.state.load(Acquire) == ON_ERRAND
    }

    pub fn send_on(&'static self, errand: Errand, spawn: Spawn) {
        *lock(&self.errand) = Some(errand);
        if !self.summon(ON_ERRAND, spawn) {
            lock(&self.errand).take();
        }
    }

    /// False if its thread cannot start.
    pub fn invite(&'static self, spawn: Spawn) -> bool {
        self.summon(INVITED, spawn)
    }

    fn summon(&'static self, state: u32, spawn: Spawn) -> bool {
        if self.state.fetch_update(SeqCst, Acquire, |before| (before != GONE).then_some(state)).is_ok() {
            self.wake();
            return true;
        }
        // The old thread may still be on its way out, and must not see its successor's state.
        self.await_exit();
        self.state.store(state, Release);
        self.tid.store(STARTING, Release);
        let has_started = STACK_BYTES.into_iter().any(|stack| self.start(spawn, stack));
        if !has_started {
            self.state.store(GONE, Release);
            self.tid.store(0, Release);
        }
        has_started
    }

    pub fn is_awaited(&self) -> bool {
        self.state.load(Acquire) == INVITED
    }

    /// Ends an invitation, and says whether it was taken up. The helper must then be given a part.
    pub fn has_come(&self) -> bool {
        !self.change(INVITED, IDLE)
    }

    pub fn give(&self, part: Part) {
        lock(&self.job).part = Some(part);
        self.state.store(RUNNING, SeqCst);
        self.wake();
    }

    /// Waits for its part, and adds what that has left to `all`.
    pub fn finish(&self, manner: Manner, all: &mut PartOutcome) {
        all.slept_nanos += wait_until(manner, || self.state.load(Acquire) != RUNNING);
        all.merge(&lock(&self.job).outcome);
    }

    /// A helper that has been invited meanwhile still takes that part.
    pub fn send_away(&self, nanos: u64) {
        self.away_until.store(now() + nanos, Release);
        let _ = self.change(IDLE, AWAY) || self.change(ON_PROBATION, AWAY);
    }

    /// Ends its thread now.
    pub fn dismiss(&self) {
        self.state.store(GONE, SeqCst);
        self.wake();
        self.await_exit();
        lock(&self.errand).take();
    }

    fn start(&'static self, spawn: Spawn, stack_bytes: usize) -> bool {
        extern "C" fn main(helper: *mut c_void) -> *mut c_void {
            // SAFETY: the pointer is the `'static` helper below.
            unsafe { &*helper.cast::<Helper>() }.serve();
            std::ptr::null_mut()
        }
        let Some(stack) = Mapping::for_stack(stack_bytes) else { return false };
        let (bottom, mut kept) = (stack.address(), lock(&self.stack));
        *kept = Some(stack);
        // SAFETY: the attributes are initialised before use, the helper is never freed, and its stack outlives the thread.
        unsafe {
            let (mut attributes, mut thread) = (std::mem::zeroed(), 0);
            libc::pthread_attr_init(&raw mut attributes);
            libc::pthread_attr_setstack(&raw mut attributes, bottom as *mut c_void, stack_bytes);
            libc::pthread_attr_setdetachstate(&raw mut attributes, libc::PTHREAD_CREATE_DETACHED);
            let failed =
                spawn(&raw mut thread, &raw const attributes, main, std::ptr::from_ref(self).cast_mut().cast());
            libc::pthread_attr_destroy(&raw mut attributes);
            failed == 0
        }
    }

    fn await_exit(&self) {
        let deadline = now() + 1_000_000_000;
        wait_until(Manner::Yield, || self.tid.load(Acquire) != STARTING || now() > deadline);
        let tid = self.tid.swap(0, AcqRel);
        // SAFETY: signal zero only asks whether our own thread still exists.
        let is_gone = || unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), tid, 0) } != 0;
        wait_until(Manner::Yield, || tid <= 0 || now() > deadline || is_gone());
        let stack = lock(&self.stack).take();
        if now() > deadline {
            std::mem::forget(stack);
        }
    }

    fn serve(&self) {
        // SAFETY: these concern only the calling thread, and the name is a C string.
        unsafe {
            libc::prctl(libc::PR_SET_NAME, outboard_os::THREAD_NAME.as_ptr());
            self.tid.store(libc::gettid(), Release);
        }
        // `setuid` and its kin wait for every thread to take the C library's signal.
        change_mask(libc::SIG_SETMASK, !(1 << (SET_ID_SIGNAL - 1)));
        let mut stopwatch = Stopwatch::start();
        let (mut last_state, mut since) = (None, 0);
        loop {
            let (state, time) = (self.state.load(Acquire), now());
            if last_state.replace(state) != Some(state) {
                since = time;
            }
            let nanos = time - since;
            let leave_left =
                Some(self.away_until.load(Acquire)).filter(|end| *end != 0).map(|end| end.saturating_sub(time));
            match state {
                GONE => return,
                INVITED => _ = self.change(INVITED, PRESENT),
                RUNNING => stopwatch.slept_nanos += self.run_part(),
                ON_ERRAND => {
                    let errand = lock(&self.errand).take();
                    errand.into_iter().for_each(|errand| errand());
                    self.change(ON_ERRAND, IDLE);
                }
                IDLE | ON_PROBATION if time > stopwatch.started() + ACCOUNTING_NANOS => {
                    let (ready, lost) = stopwatch.lap();
                    let leave = lock(&self.attendance).note(ready, lost);
                    match leave {
                        Some(nanos) => self.send_away(nanos),
                        // A long part that it was given before its leave began is as good as a probation.
                        None if ready > PROBATION_NANOS && lost < ready / 8 => self.away_until.store(0, Release),
                        None => {}
                    }
                }
                ON_PROBATION if nanos > PROBATION_NANOS => {
                    self.away_until.store(0, Release);
                    self.change(ON_PROBATION, IDLE);
                }
                ON_PROBATION => std::thread::yield_now(),
                IDLE | PRESENT if nanos < SPIN_NANOS / 16 => std::hint::spin_loop(),
                IDLE | PRESENT if nanos < SPIN_NANOS => std::thread::yield_now(),
                IDLE | AWAY if leave_left == Some(0) && self.is_missed.swap(false, Relaxed) => {
                    self.change(state, ON_PROBATION);
                }
                IDLE | AWAY if nanos >= IDLE_LIFE_NANOS => _ = self.change(state, GONE),
                _ => {
                    let limit = leave_left.filter(|left| *left > 0).unwrap_or(u64::MAX).min(IDLE_LIFE_NANOS);
                    self.asleep.store(true, SeqCst);
                    futex_wait(&self.state, state, Duration::from_nanos(limit));
                    self.asleep.store(false, SeqCst);
                    let slept_nanos = now() - time;
                    stopwatch.slept_nanos += slept_nanos;
                    // If an invitation has been withdrawn meanwhile, the next will probably come soon.
                    last_state = last_state.filter(|_| slept_nanos >= limit);
                }
            }
        }
    }

    /// Gives how long it slept.
    fn run_part(&self) -> u64 {
        let mut job = lock(&self.job);
        if let Some(part) = job.part.take() {
            FloatState::clear_x87_flags();
            // SAFETY: `Team::run` made this part, and waits for it.
            job.outcome = unsafe { part.run(Some(self.board)) };
        }
        let slept_nanos = job.outcome.slept_nanos;
        drop(job);
        self.state.store(IDLE, Release);
        slept_nanos
    }
}
