//! The threads that run a kernel. The caller is one of them.

use crate::sync::{Board, MAX_THREADS, Part, PartOutcome};
use crate::{Faults, FloatState, Launch, Outcome};
use outboard_contract::Slot;
use outboard_os::{Mapping, now};
use outboard_os::{SET_ID_SIGNAL, change_mask, futex_wait, futex_wake, wait_until};
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::*};
use std::time::Duration;

/// Launches often come in bursts, and waking a sleeper takes longer than a small one runs. A judgement, of
/// several times the cost of a wake-up.
const SPIN_NANOS: u64 = 300_000;
/// A judgement: long against starting a thread, and short against a pause that a user would notice.
const IDLE_LIFE: Duration = Duration::from_millis(250);
/// The program's thread-local storage comes out of a thread's stack, so the larger size is tried if the smaller fails.
const STACK_BYTES: [usize; 2] = [1 << 20, 64 << 20];

const GONE: u32 = 0;
const IDLE: u32 = 1;
const RESERVED: u32 = 2;
const RUNNING: u32 = 3;

/// `pthread_create`, which the agent must reach without its own wrapper.
pub type Spawn = unsafe extern "C" fn(
    *mut libc::pthread_t,
    *const libc::pthread_attr_t,
    extern "C" fn(*mut c_void) -> *mut c_void,
    *mut c_void,
) -> i32;

struct Helper {
    board: &'static Board,
    state: AtomicU32,
    asleep: AtomicBool,
    tid: AtomicI32,
    job: Mutex<Job>,
}

struct Job {
    part: Option<Part>,
    outcome: PartOutcome,
}

pub struct Team {
    spawn: Spawn,
    /// A child that was forked behind the C library's back has the team, but not its helpers.
    process: u32,
    board: Board,
    /// Held for a whole launch.
    helpers: Mutex<Vec<&'static Helper>>,
    spare_scratch: Mutex<Vec<Mapping>>,
}

/// How many threads a launch of so many operations can keep busy.
pub fn threads_worth_waking(work: u64) -> usize {
    /// A judgement of the work that repays handing it to a helper and waiting for that: some tens of microseconds.
    const WORK_PER_THREAD: u64 = 150_000;
    (work / WORK_PER_THREAD).clamp(1, MAX_THREADS as u64) as usize
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

impl Team {
    /// The team lives for the rest of the process. A forked child needs a new one.
    pub fn new(spawn: Spawn) -> &'static Team {
        Box::leak(Box::new(Team {
            spawn,
            process: std::process::id(),
            board: Board::new(),
            helpers: Mutex::default(),
            spare_scratch: Mutex::default(),
        }))
    }

    /// A team for a process that has no agent in it.
    pub fn plain() -> &'static Team {
        Team::new(libc::pthread_create)
    }

    /// Runs `work` with the address of memory that is kept for the next caller.
    pub fn with_scratch<T>(&self, bytes: usize, work: impl FnOnce(usize) -> T) -> Option<T> {
        let spare = lock(&self.spare_scratch).pop().filter(|spare| spare.size() >= bytes);
        let scratch = spare.or_else(|| Mapping::private(bytes.checked_next_power_of_two()?))?;
        let result = work(scratch.address());
        lock(&self.spare_scratch).push(scratch);
        Some(result)
    }

    /// Uses fewer threads if the helpers are taken or cannot start. They take none of the program's signals. `None`
    /// means that memory ran out and nothing was done.
    ///
    /// # Safety
    /// The arguments must be what the kernel was proved for.
    pub unsafe fn run(&'static self, launch: &Launch) -> Option<Outcome> {
        let Launch { kernel, arguments, threads, float_state, faults } = *launch;
        let (entry, arguments) = (kernel.entry(), arguments.as_ptr() as usize);
        let threads = if kernel.parallel { threads } else { 1 };
        let whole = Part { entry, arguments, scratch: 0, thread: 0, threads, float_state, faults };
        // SAFETY: the caller's promise.
        unsafe { self.run_parts(whole, kernel.scratch_bytes) }
    }

    /// Calls `work` on up to so many threads, each with its number and their count.
    pub fn share<F: Fn(usize, usize) + Sync>(&'static self, threads: usize, work: &F) {
        extern "C" fn entry<F: Fn(usize, usize)>(work: &F, member: &[usize; 2]) {
            work(member[Slot::Thread as usize], member[Slot::Threads as usize]);
        }
        let (entry, arguments) = (entry::<F> as *const () as usize, std::ptr::from_ref(work) as usize);
        let float_state = FloatState::current();
        let whole = Part { entry, arguments, scratch: 0, thread: 0, threads, float_state, faults: Faults::Kill };
        // SAFETY: the entry takes this closure, and a member's record starts with those two words.
        if threads <= 1 || unsafe { self.run_parts(whole, 0) }.is_none() {
            work(0, 1);
        }
    }

    /// Each thread runs a part that is like `whole`.
    ///
    /// # Safety
    /// The entry may be called with those arguments, and so much scratch memory.
    unsafe fn run_parts(&'static self, whole: Part, scratch_bytes: usize) -> Option<Outcome> {
        let (wanted, each) = (whole.threads.clamp(1, MAX_THREADS), scratch_bytes.next_multiple_of(outboard_os::PAGE));
        self.with_scratch(wanted * each, |scratch| {
            let mut guard =
                if wanted > 1 && self.process == std::process::id() { self.helpers.try_lock().ok() } else { None };
            let helpers = guard.as_mut().map_or(&[][..], |helpers| self.reserve(helpers, wanted - 1));
            let threads = helpers.len() + 1;
            let part = |thread| Part { scratch: scratch + thread * each, thread, threads, ..whole };
            let board = (threads > 1).then_some(&self.board);
            board.iter().for_each(|board| board.start_launch());
            for (helper, thread) in helpers.iter().zip(1..) {
                lock(&helper.job).part = Some(part(thread));
                helper.set(RUNNING);
            }
            // SAFETY: the caller's promise. Each thread has its own part of the scratch memory.
            let mut all = unsafe { part(0).run(board) };
            for helper in helpers {
                wait_until(|| helper.state.load(Acquire) != RUNNING);
                all.merge(&lock(&helper.job).outcome);
            }
            Outcome { flags: all.flags, errno: all.latest.errno }
        })
    }

    fn reserve<'h>(&'static self, helpers: &'h mut Vec<&'static Helper>, wanted: usize) -> &'h [&'static Helper] {
        for at in 0..wanted {
            if at == helpers.len() {
                helpers.push(Box::leak(Box::new(Helper {
                    board: &self.board,
                    state: AtomicU32::new(GONE),
                    asleep: AtomicBool::new(false),
                    tid: AtomicI32::new(0),
                    job: Mutex::new(Job { part: None, outcome: PartOutcome::NOTHING }),
                })));
            }
            if helpers[at].state.compare_exchange(IDLE, RESERVED, AcqRel, Acquire).is_err() {
                // The old thread may still be on its way out, and must not see its successor's state.
                helpers[at].await_exit();
                helpers[at].state.store(RESERVED, Release);
                if !STACK_BYTES.into_iter().any(|stack| self.start(helpers[at], stack)) {
                    helpers[at].state.store(GONE, Release);
                    return &helpers[..at];
                }
            }
        }
        &helpers[..wanted]
    }

    fn start(&self, helper: &'static Helper, stack: usize) -> bool {
        extern "C" fn main(helper: *mut c_void) -> *mut c_void {
            // SAFETY: the pointer is the `'static` helper below.
            unsafe { &*helper.cast::<Helper>() }.serve();
            std::ptr::null_mut()
        }
        // SAFETY: the attributes are initialised before use, and the helper is never freed.
        unsafe {
            let (mut attributes, mut thread) = (std::mem::zeroed(), 0);
            libc::pthread_attr_init(&raw mut attributes);
            libc::pthread_attr_setstacksize(&raw mut attributes, stack);
            libc::pthread_attr_setdetachstate(&raw mut attributes, libc::PTHREAD_CREATE_DETACHED);
            let failed = (self.spawn)(
                &raw mut thread,
                &raw const attributes,
                main,
                std::ptr::from_ref(helper).cast_mut().cast(),
            );
            libc::pthread_attr_destroy(&raw mut attributes);
            failed == 0
        }
    }

    /// Subtracts the helpers from a count of threads. The result is never too low.
    pub fn without_helpers(&self, count: impl FnOnce() -> Option<usize>) -> Option<usize> {
        let helpers = self.helpers.try_lock().ok()?;
        count()?.checked_sub(helpers.iter().filter(|helper| helper.state.load(SeqCst) != GONE).count())
    }

    /// Ends the helpers now, for calls that need a process with one thread.
    pub fn dismiss(&self) {
        for helper in lock(&self.helpers).iter() {
            helper.set(GONE);
            helper.await_exit();
        }
    }
}

impl Helper {
    fn set(&self, state: u32) {
        self.state.store(state, SeqCst);
        if self.asleep.load(SeqCst) {
            futex_wake(&self.state);
        }
    }

    fn await_exit(&self) {
        let (tid, deadline) = (self.tid.swap(0, AcqRel), now() + 1_000_000_000);
        // SAFETY: signal zero only asks whether our own thread still exists.
        let is_gone = || unsafe { libc::syscall(libc::SYS_tgkill, libc::getpid(), tid, 0) } != 0;
        wait_until(|| tid == 0 || now() > deadline || is_gone());
    }

    fn serve(&self) {
        // SAFETY: these concern only the calling thread, and the name is a C string.
        unsafe {
            libc::prctl(libc::PR_SET_NAME, c"outboard".as_ptr());
            self.tid.store(libc::gettid(), Release);
        }
        // `setuid` and its kin wait for every thread to take the C library's signal.
        change_mask(libc::SIG_SETMASK, !(1 << (SET_ID_SIGNAL - 1)));
        let mut idle_since = now();
        loop {
            let (state, idle) = (self.state.load(Acquire), now() - idle_since);
            match state {
                GONE => return,
                RUNNING => {
                    let mut job = lock(&self.job);
                    if let Some(part) = job.part.take() {
                        FloatState::clear_x87_flags();
                        // SAFETY: `Team::run` made this part, and waits for it.
                        job.outcome = unsafe { part.run(Some(self.board)) };
                    }
                    drop(job);
                    self.state.store(IDLE, Release);
                    idle_since = now();
                }
                _ if idle < SPIN_NANOS / 16 => std::hint::spin_loop(),
                _ if idle < SPIN_NANOS => std::thread::yield_now(),
                IDLE if idle >= IDLE_LIFE.as_nanos() as u64 => {
                    let _ = self.state.compare_exchange(IDLE, GONE, AcqRel, Acquire);
                }
                _ => {
                    self.asleep.store(true, SeqCst);
                    futex_wait(&self.state, state, IDLE_LIFE);
                    self.asleep.store(false, SeqCst);
                }
            }
        }
    }
}
