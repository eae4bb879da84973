//! What a team is asked to run, and what comes of it.

use crate::{FloatState, Loaded};

pub struct Launch<'a> {
    pub kernel: &'a Loaded,
    pub arguments: &'a [u64],
    pub threads: usize,
    pub float_state: FloatState,
    pub faults: Faults,
}

/// What a fault in a kernel does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Faults {
    /// Signals are left blocked, so it ends the process.
    Kill,
    /// The process's handler gets it, on the thread that it happens on.
    Deliver,
    /// The launch escapes. The handlers of `SIGSEGV` and `SIGBUS` must begin with [`crate::landing::abandon_kernel`].
    Abandon,
}

pub struct Outcome {
    /// The exception flags, as in `MXCSR`.
    pub flags: u32,
    /// Zero if no call set it.
    pub errno: i32,
}

impl Outcome {
    /// Set among the flags if the launch has escaped, so that its stores must not be used.
    pub const ESCAPED: u32 = 1 << 31;

    pub fn has_escaped(&self) -> bool {
        self.flags & Outcome::ESCAPED != 0
    }
}
