//! The agent's threads that decode, compute and encode frames, and how they wait for work.

use outboard_agent_process::session;
use outboard_agent_process::thread::helpers;
use outboard_os::now;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// A judgement: longer than a frame takes, so that a thread lives for as long as its video runs.
const IDLE_LIFE: Duration = Duration::from_millis(250);
/// That of a first thread under the usual limit, on which the libraries would have run.
const STACK_BYTES: usize = 8 << 20;
/// A thread that takes longer for one job is stuck, and the process exits without it. A judgement.
const EXIT_WAIT_NANOS: u64 = 10_000_000_000;

/// Threads that are in the library, and whether the process is exiting, which must not destroy it under them.
static WORKING: AtomicUsize = AtomicUsize::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_WORKING: Cell<bool> = const { Cell::new(false) };
}

/// State that the program's thread and the agent's share.
#[derive(Default)]
pub struct Shared<T> {
    state: Mutex<T>,
    changed: Condvar,
}

impl<T> Shared<T> {
    pub fn wait(&self, mut until: impl FnMut(&T) -> bool) -> MutexGuard<'_, T> {
        let guard = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        self.changed.wait_while(guard, |state| !until(state)).unwrap_or_else(PoisonError::into_inner)
    }

    pub fn wait_for(&self, limit: Duration, mut until: impl FnMut(&T) -> bool) -> bool {
        self.changed
            .wait_timeout_while(self.wait(|_| true), limit, |state| !until(state))
            .is_ok_and(|(_, waited)| !waited.timed_out())
    }

    pub fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.wait(|_| true));
        self.changed.notify_all();
        result
    }

    /// For the agent's threads. One that has been idle for a while does `leave`, and gets `None`.
    pub fn next_job<J>(&self, mut take: impl FnMut(&mut T) -> Option<J>, leave: impl FnOnce(&mut T)) -> Option<J> {
        WORKING.fetch_sub(usize::from(IS_WORKING.replace(false)), SeqCst);
        let mut job = None;
        let waited = self.changed.wait_timeout_while(self.wait(|_| true), IDLE_LIFE, |state| {
            WORKING.fetch_add(1, SeqCst);
            job = take(state);
            WORKING.fetch_sub(usize::from(job.is_none()), SeqCst);
            job.is_none()
        });
        if job.is_none() {
            leave(&mut waited.unwrap_or_else(PoisonError::into_inner).0);
            self.changed.notify_all();
            return None;
        }
        IS_WORKING.set(true);
        session::settings().map(helpers::busy_threads);
        job
    }
}

/// Whether the agent's threads must start no more work of their own choosing.
pub fn is_exiting() -> bool {
    EXITING.load(SeqCst)
}

/// The thread inherits the caller's mask, which blocks every signal.
pub fn spawn(work: impl FnOnce() + Send + 'static) -> bool {
    static OWNER: AtomicUsize = AtomicUsize::new(0);
    extern "C" fn before_exit() {
        EXITING.store(true, SeqCst);
        let deadline = now() + EXIT_WAIT_NANOS;
        while OWNER.load(Relaxed) == std::process::id() as usize && WORKING.load(SeqCst) > 0 && now() < deadline {
            std::thread::sleep(Duration::from_micros(200));
        }
    }
    // Registered with each thread, so that it comes before the destructors of whatever the library has made by then.
    OWNER.store(std::process::id() as usize, Relaxed);
    // SAFETY: the function takes no argument.
    !is_exiting()
        && unsafe { libc::atexit(before_exit) } == 0
        && std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).is_ok()
}
