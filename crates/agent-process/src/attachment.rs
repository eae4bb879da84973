//! Whether the agent was loaded by `outboard attach`. It then wraps no function, and may be asked to leave.

use crate::{presence, session};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::*};

/// The process that was attached to. Its forked children have the agent, but not its thread.
static ATTACHED: AtomicU32 = AtomicU32::new(0);
static HAS_BARE_HANDLERS: AtomicBool = AtomicBool::new(false);
static LEAVING: AtomicBool = AtomicBool::new(false);

pub fn begin() {
    ATTACHED.store(std::process::id(), Relaxed);
}

pub fn is_attached() -> bool {
    ATTACHED.load(Relaxed) != 0
}

/// Whether the thread that an attached agent keeps is in this process. It is not in a forked child.
pub fn has_own_thread() -> bool {
    is_attached() && ATTACHED.load(Relaxed) == std::process::id()
}

/// Whether the program had a handler that is not wrapped, when that was last looked at.
#[inline]
pub fn has_bare_handlers() -> bool {
    HAS_BARE_HANDLERS.load(Relaxed)
}

pub fn note_bare_handlers(has_any: bool) {
    HAS_BARE_HANDLERS.store(has_any, Relaxed);
}

pub fn begin_leaving() {
    LEAVING.store(true, SeqCst);
}

/// Whether the original code is wanted back.
pub fn is_leaving() -> bool {
    !presence::is_active()
        || LEAVING.load(SeqCst)
        || session::settings().is_some_and(|settings| settings.detach.load(SeqCst))
}
