//! Where a hook does its work: with signals and cancellation held back, and off the program's stack.

use super::HAS_PENDING;
use crate::memory::{HELD_SIGNALS, raw_signal_mask};
use crate::strays;
use std::cell::Cell;

const CANCEL_DISABLE: i32 = 1;

thread_local! {
    /// The program's own mask, while the thread runs from a call that is put off to the next.
    static PROGRAM_MASK: Cell<Option<u64>> = const { Cell::new(None) };
}

unsafe extern "C" {
    fn pthread_setcancelstate(state: i32, old: *mut i32) -> i32;
}

/// Signals stay blocked afterwards for as long as the thread has a call pending.
pub fn sheltered<T>(work: impl FnOnce() -> T) -> T {
    let (all, mut found, mut cancellation) = (HELD_SIGNALS, 0, 0);
    // SAFETY: both calls concern this thread, and write to locals.
    unsafe {
        raw_signal_mask(libc::SIG_BLOCK, &raw const all, &raw mut found);
        pthread_setcancelstate(CANCEL_DISABLE, &raw mut cancellation);
    }
    let mask = PROGRAM_MASK.take().unwrap_or(found);
    let may_stray = strays::begin_holding(mask);
    let mut work = Some(work);
    let mut run = || work.take().map(|work| work());
    // Pending calls must be done even if there is no memory for a stack.
    let result = crate::stack::with_room(&mut run).flatten().or_else(run).expect("the work runs once");
    PROGRAM_MASK.set(HAS_PENDING.get().then_some(mask));
    // SAFETY: as above.
    unsafe {
        pthread_setcancelstate(cancellation, &raw mut cancellation);
        if !HAS_PENDING.get() {
            may_stray.then(strays::end_holding);
            raw_signal_mask(libc::SIG_SETMASK, &raw const mask, std::ptr::null_mut());
        }
    }
    result
}
