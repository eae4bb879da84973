//! Where a hook does its work: with signals and cancellation held back, and off the program's stack.

use outboard_agent_process::signals::rerouting;
use outboard_agent_process::stack;
use outboard_agent_process::system::{HELD_SIGNALS, raw_signal_mask};
use std::cell::Cell;

const CANCEL_DISABLE: i32 = 1;

thread_local! {
    /// Whether the thread has put off a call.
    pub static HAS_PENDING: Cell<bool> = const { Cell::new(false) };
    /// The program's own mask, while the thread runs from a call that is put off to the next.
    static PROGRAM_MASK: Cell<Option<u64>> = const { Cell::new(None) };
}

unsafe extern "C" {
    fn pthread_setcancelstate(state: i32, old: *mut i32) -> i32;
}

/// Signals stay blocked afterwards for as long as the thread has a call pending.
pub fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    let (all, mut found, mut cancellation) = (HELD_SIGNALS, 0, 0);
    // SAFETY: both calls concern this thread, and write to locals.
    unsafe {
        raw_signal_mask(libc::SIG_BLOCK, &raw const all, &raw mut found);
        pthread_setcancelstate(CANCEL_DISABLE, &raw mut cancellation);
    }
    let mask = PROGRAM_MASK.take().unwrap_or(found);
    let must_end_holding = rerouting::begin_holding(mask);
    let mut work = Some(work);
    let mut run = || work.take().map(|work| work());
    // Pending calls must be done even if there is no memory for a stack.
    let result = stack::run_on_spare(&mut run).flatten().or_else(run).expect("the work runs once");
    PROGRAM_MASK.set(HAS_PENDING.get().then_some(mask));
    // SAFETY: as above.
    unsafe {
        pthread_setcancelstate(cancellation, &raw mut cancellation);
        if !HAS_PENDING.get() {
            must_end_holding.then(rerouting::end_holding);
            raw_signal_mask(libc::SIG_SETMASK, &raw const mask, std::ptr::null_mut());
        }
    }
    result
}
