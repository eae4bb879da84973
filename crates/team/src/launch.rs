//! What a team is asked to run, and what comes of it.

use crate::{FloatState, Loaded};

pub struct Launch<'a> {
    pub kernel: &'a Loaded,
    pub arguments: &'a [u64],
    pub threads: Threads,
    pub float_state: FloatState,
    pub faults: Faults,
}

/// How many threads a launch is to have, with its caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Threads {
    /// However busy the machine is.
    Exactly(usize),
    /// Those that have a core, and wake soon enough for a launch that would take about so long on one thread.
    UpTo { most: usize, nanos_alone: u64 },
}

impl Threads {
    pub fn most(self) -> usize {
        let (Threads::Exactly(most) | Threads::UpTo { most, .. }) = self;
        most
    }

    /// The same launch on its caller's thread.
    pub fn alone(self) -> Threads {
        match self {
            Threads::Exactly(_) => Threads::Exactly(1),
            Threads::UpTo { nanos_alone, .. } => Threads::UpTo { most: 1, nanos_alone },
        }
    }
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
    /// How many took part.
    pub threads: usize,
    /// For how long the caller had no core, if the launch was long enough to ask.
    pub lost_nanos: u64,
}

impl Outcome {
    /// Set among the flags if the launch has escaped, so that its stores must not be used.
    pub const ESCAPED: u32 = 1 << 31;

    pub fn has_escaped(&self) -> bool {
        self.flags & Outcome::ESCAPED != 0
    }
}
