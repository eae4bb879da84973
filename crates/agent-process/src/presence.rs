//! Whether the agent may act in this process at all. Asking makes no system call.

use outboard_os::{Mapping, PAGE, now};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU32, AtomicUsize, Ordering::*};

/// How long leaving waits for threads that are acting. A judgement, of far more than a launch should take.
const WAIT_NANOS: u64 = 5_000_000_000;

/// The agent has not started, or this is a child that was forked behind the C library's back. Any lock may be held
/// there, by a thread that did not come along.
const ABSENT: u8 = 0;
const ACTIVE: u8 = 1;
/// It is restoring the original code.
const LEAVING: u8 = 2;
/// It makes no system call of its own any more.
const SILENT: u8 = 3;

static BEFORE_START: AtomicU8 = AtomicU8::new(ABSENT);
/// In a page that every kind of fork clears.
static STATE: AtomicPtr<AtomicU8> = AtomicPtr::new((&raw const BEFORE_START).cast_mut());
static PROCESS: AtomicU32 = AtomicU32::new(0);
/// Threads that are in a tick or a visit.
static ACTING: AtomicUsize = AtomicUsize::new(0);

#[inline]
fn state() -> &'static AtomicU8 {
    // SAFETY: it points to a static, or to a page that is never unmapped.
    unsafe { &*STATE.load(Acquire) }
}

pub fn start() -> Option<()> {
    let page = std::mem::ManuallyDrop::new(Mapping::private(PAGE)?);
    // SAFETY: advice about our own page. Where it is refused, visits still notice that their thread's id has changed.
    unsafe { libc::madvise(page.address() as *mut _, PAGE, libc::MADV_WIPEONFORK) };
    STATE.store(page.address() as *mut AtomicU8, Release);
    resume_in_child();
    Some(())
}

/// After a fork for which the agent has held its locks.
pub fn resume_in_child() {
    PROCESS.store(std::process::id(), Relaxed);
    ACTING.store(0, Relaxed);
    state().store(ACTIVE, SeqCst);
}

#[inline]
pub fn is_active() -> bool {
    state().load(SeqCst) == ACTIVE
}

pub fn is_absent() -> bool {
    state().load(SeqCst) == ABSENT
}

pub fn may_change_code() -> bool {
    matches!(state().load(SeqCst), ACTIVE | LEAVING)
}

/// False also in a child of `vfork`, which has its parent's memory.
pub fn is_active_here() -> bool {
    is_active() && PROCESS.load(Relaxed) == std::process::id()
}

/// Runs `work` if the agent is active. [`leave`] waits for it.
pub fn acting<T>(work: impl FnOnce() -> T) -> Option<T> {
    ACTING.fetch_add(1, SeqCst);
    let result = is_active().then(work);
    ACTING.fetch_sub(1, SeqCst);
    result
}

/// Waits until no thread is acting, runs `tidy`, and then keeps silent. A second caller waits for the first.
pub fn leave(tidy: impl FnOnce()) {
    let is_first = state().compare_exchange(ACTIVE, LEAVING, SeqCst, SeqCst).is_ok();
    let deadline = now() + WAIT_NANOS;
    while (ACTING.load(SeqCst) > 0 || !is_first && is_leaving()) && now() < deadline {
        std::thread::yield_now();
    }
    if is_first {
        tidy();
        fall_silent();
    }
}

fn is_leaving() -> bool {
    state().load(SeqCst) == LEAVING
}

pub fn fall_silent() {
    state().store(SILENT, SeqCst);
}
