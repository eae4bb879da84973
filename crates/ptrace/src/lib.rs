//! Borrows a thread of another process through `ptrace`, calls functions on it, and gives it back as it was.
//!
//! Invariants:
//! - The thread gets back its registers, its vector registers and its signal mask, and a system call in which it slept
//!   starts again.
//! - No signal is sent to the process, and no handler of its is changed.
//! - Whether a call is safe at the point where the thread stopped is for the caller to judge.

mod system_calls;
mod thread;
mod tracee;

pub use thread::Registers;
pub use tracee::Tracee;
