//! Keeps the pages that `malloc` gives back to Linux and soon asks for again, as it does for the temporaries of Fortran's
//! array syntax or of NumPy. Clearing a page costs a small part of a page fault.
//!
//! Once `refaults` finds that a process faults far more than it grows, `calls` answers the C library's `brk`, `munmap`
//! and `mmap` from the heap's `tail` and the `mapped` blocks that have been kept.
//!
//! Invariants:
//! - The program sees the bytes that it would alone: a page is cleared before it is handed out.
//! - The allocator's own decisions do not change, since each call gives what Linux would.
//! - Linux is asked for more only after as much of what is kept has been given back, so the peak does not rise.

mod calls;
mod mapped;
mod pages;
mod refaults;
mod spare;
mod tail;

use outboard_agent_mailbox::{Connection, Locked};
use outboard_agent_patch::Diversion;
use outboard_agent_process::session;
use refaults::Refaults;
use std::sync::atomic::Ordering::Relaxed;

enum State {
    Watching(Refaults),
    Keeping(Vec<Diversion>),
    Over,
}

static STATE: Locked<State> = Locked::new(State::Watching(Refaults::NONE));

/// Says whether pages are kept from now on.
pub fn on_tick(connection: &mut Connection) -> bool {
    match STATE.get_mut(connection) {
        State::Watching(refaults) => {
            if refaults.are_many() && session::settings().is_some_and(|settings| !settings.traces.load(Relaxed)) {
                *STATE.get_mut(connection) = calls::divert(connection).map_or(State::Over, State::Keeping);
                return matches!(STATE.get_mut(connection), State::Keeping(_));
            }
        }
        State::Keeping(_) => calls::age(),
        State::Over => {}
    }
    false
}

/// For good.
pub fn restore_code(connection: &mut Connection) {
    if let State::Keeping(diversions) = std::mem::replace(STATE.get_mut(connection), State::Over) {
        calls::stop_keeping();
        diversions.iter().for_each(|diversion| _ = diversion.set(connection, false));
    }
}
