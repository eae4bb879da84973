//! The only way from this layer into the code above it. The agent installs the table before it takes any signal.

use crate::signal_frame::{Frame, Interrupted};
use crate::thread::state::ThreadState;
use std::sync::OnceLock;

/// Each is called in a signal handler, with every signal blocked.
pub struct Upcalls {
    /// The sampling timer has fired.
    pub on_tick: fn(signal: i32, &mut Frame),
    /// Any other signal has come. `entry` stands for the program's action.
    pub on_signal: fn(signal: i32, &mut Frame, entry: usize),
    /// A fault has come. True if the agent had provoked it, and has changed the context so that the thread goes on.
    pub abandon_probe: fn(&ThreadState, &mut Interrupted) -> bool,
}

static UPCALLS: OnceLock<&'static Upcalls> = OnceLock::new();

pub fn install(upcalls: &'static Upcalls) {
    UPCALLS.get_or_init(|| upcalls);
}

pub(crate) fn get() -> Option<&'static Upcalls> {
    UPCALLS.get().copied()
}
