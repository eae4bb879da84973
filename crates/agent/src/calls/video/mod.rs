//! Overlaps the frames of a video: reads ahead, runs calls ahead on those frames, and writes behind.
//!
//! Input and output stay serial and in order. A result that was made ahead is used only for exactly the same call on
//! exactly the same bytes, so a wrong guess costs time only.

mod frame;
mod messages;
mod proxy;
mod reader;
mod tripwires;
mod writer;

use super::hooks::Hooked;
use super::invocation::Invocation;
use super::list::List;
use super::mat::has_known_dispatch;
use super::shelter::sheltered;
use crate::{attached, launch};
use outboard_contract::hook::Pipeline;
use outboard_contract::{Argument, Numbering, Role};
use outboard_os::now;
use outboard_shared_memory::session::Counters;
use outboard_team::FloatState;
use proxy::Real;
use reader::Reader;
use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::*};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

const IDLE_LIFE: Duration = Duration::from_millis(250);
/// Signals are let in this often while the program waits for a result.
const WAIT_SLICE: Duration = Duration::from_millis(20);
const STACK_BYTES: usize = 8 << 20;
const EXIT_WAIT_NANOS: u64 = 10_000_000_000;

pub static PIPELINES: List<Pipeline> = List::new();
/// The sites that may read ahead or write behind, and their counters.
pub static OVERLAPS: List<(u64, usize)> = List::new();
/// Threads that are in the library, and whether the process is exiting, which must not destroy it under them.
static WORKING: AtomicUsize = AtomicUsize::new(0);
static EXITING: AtomicBool = AtomicBool::new(false);

thread_local! {
    static READERS: RefCell<Vec<Weak<Reader>>> = const { RefCell::new(Vec::new()) };
    /// When this thread began to wait for the result that it is about to ask for.
    static WAITING_SINCE: Cell<u64> = const { Cell::new(0) };
    static IS_WORKING: Cell<bool> = const { Cell::new(false) };
}

/// State that the program's thread and the agent's share.
#[derive(Default)]
struct Shared<T>(Mutex<T>, Condvar);

impl<T> Shared<T> {
    fn wait(&self, mut until: impl FnMut(&T) -> bool) -> MutexGuard<'_, T> {
        let guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        self.1.wait_while(guard, |state| !until(state)).unwrap_or_else(PoisonError::into_inner)
    }

    fn wait_for(&self, limit: Duration, mut until: impl FnMut(&T) -> bool) -> bool {
        self.1
            .wait_timeout_while(self.wait(|_| true), limit, |state| !until(state))
            .is_ok_and(|waited| !waited.1.timed_out())
    }

    fn change<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.wait(|_| true));
        self.1.notify_all();
        result
    }

    /// For the agent's threads. One that has been idle for a while does `leave`, and gets `None`.
    fn next_job<J>(&self, mut take: impl FnMut(&mut T) -> Option<J>, leave: impl FnOnce(&mut T)) -> Option<J> {
        WORKING.fetch_sub(usize::from(IS_WORKING.replace(false)), SeqCst);
        let mut job = None;
        let waited = self.1.wait_timeout_while(self.wait(|_| true), IDLE_LIFE, |state| {
            WORKING.fetch_add(1, SeqCst);
            job = take(state);
            WORKING.fetch_sub(usize::from(job.is_none()), SeqCst);
            job.is_none()
        });
        if job.is_none() {
            leave(&mut waited.unwrap_or_else(PoisonError::into_inner).0);
            self.1.notify_all();
            return None;
        }
        IS_WORKING.set(true);
        crate::settings().map(launch::busy_threads);
        job
    }
}

/// Whether the agent's threads must start no more work of their own choosing.
fn is_exiting() -> bool {
    EXITING.load(SeqCst)
}

/// The thread inherits the caller's mask, which blocks every signal.
fn spawn(work: impl FnOnce() + Send + 'static) -> bool {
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

fn counters(number: usize) -> Option<&'static Counters> {
    crate::settings()?.counters.get(number)
}

/// Notes one call that was served, and how long the program was held up by it.
fn count(counters: &Counters, started: u64) {
    counters.count_launch(now() - started, 1);
}

fn is_planned(hook: &Hooked, site: u64) -> bool {
    PIPELINES.iter().next().is_some_and(|pipeline| {
        pipeline.stages.iter().flatten().any(|call| (call.function, call.site) == (hook.function, site))
    })
}

pub(super) fn concerns(hook: &Hooked, site: u64) -> bool {
    if hook.role == Role::Pure { is_planned(hook, site) } else { OVERLAPS.iter().any(|overlap| overlap.0 == site) }
}

fn readers() -> Vec<Arc<Reader>> {
    READERS.try_with(|readers| readers.borrow().iter().filter_map(Weak::upgrade).collect()).unwrap_or_default()
}

/// A forked child must not find a decoder in the middle of a frame.
fn pause_at_forks() {
    extern "C" fn pause() {
        crate::keeping_errno(|| {
            sheltered(|| readers().iter().for_each(|reader| reader.pause()));
            None
        });
    }
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if !IS_REGISTERED.swap(true, Relaxed) {
        // SAFETY: the handler is a plain function.
        unsafe { libc::pthread_atfork(Some(pause), None, None) };
    }
}

/// Waits until the pipeline has done this call for the current frame.
pub(super) fn await_result(hook: &Hooked, site: u64) {
    if hook.role == Role::Pure && is_planned(hook, site) {
        WAITING_SINCE.set(now());
        while !sheltered(|| readers().iter().all(|reader| reader.awaits(hook.function, site, WAIT_SLICE))) {}
    }
}

/// Hands over a result that was made ahead, or puts a proxy into the capture or writer that is being called.
///
/// # Safety
/// The program is making this call.
pub(super) unsafe fn serve(invocation: &mut Invocation) -> Option<[u64; 2]> {
    let (hook, site) = (invocation.hook, invocation.call.site);
    (concerns(hook, site) && FloatState::current().is_default() && !attached::is_leaving()).then_some(())?;
    if hook.role == Role::Pure {
        let mut frames = readers().into_iter().filter_map(|reader| reader.current()).filter(|_| has_known_dispatch());
        invocation.is_safe(&Numbering::default()).then_some(())?;
        // SAFETY: the caller's promise.
        let result = frames.find_map(|frame| unsafe { frame.hand_over(invocation) })?;
        count(counters(PIPELINES.iter().next()?.counters)?, WAITING_SINCE.get());
        return Some(result);
    }
    let Some(&Argument::Bits(owner)) = invocation.call.arguments.first() else { return None };
    let (real, counters) = (Real::of(owner as usize)?, counters(OVERLAPS.iter().find(|overlap| overlap.0 == site)?.1)?);
    let back_end = if hook.role == Role::ReadsVideo {
        let reader = Reader::adopt(real, counters)?;
        pause_at_forks();
        READERS.with_borrow_mut(|readers| {
            readers.retain(|reader| reader.strong_count() > 0);
            readers.push(Arc::downgrade(&reader));
        });
        reader
    } else {
        // Under `attach` nothing would tell of `_exit` or `exec`.
        writer::Writer::adopt(Some(real).filter(|_| !attached::is_attached())?, counters)?
    };
    // SAFETY: the caller's promise, and the back end has taken over the owner's reference.
    unsafe { proxy::install(owner as usize, back_end) };
    None
}
