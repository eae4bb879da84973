//! Which helper is on a lookout, and how to make it stop.

use crate::system;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, Ordering::SeqCst};

/// The process that has a lookout, and the thread that is on it. Each is zero if there is none.
pub static PROCESS: AtomicU32 = AtomicU32::new(0);
pub static THREAD: AtomicI32 = AtomicI32::new(0);
pub static IS_CALLED_OFF: AtomicBool = AtomicBool::new(false);

pub fn is_under_way() -> bool {
    PROCESS.load(SeqCst) != 0
}

pub fn is_called_off() -> bool {
    IS_CALLED_OFF.load(SeqCst)
}

/// Returns once no helper can fault.
pub fn call_off() {
    while is_under_way() && PROCESS.load(SeqCst) == std::process::id() {
        IS_CALLED_OFF.store(true, SeqCst);
        // SAFETY: has no arguments.
        unsafe { system::call(libc::SYS_sched_yield, []) };
    }
}

pub fn is_this_thread() -> bool {
    is_under_way() && THREAD.load(SeqCst) == system::thread_id()
}
