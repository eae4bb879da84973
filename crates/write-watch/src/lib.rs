//! Holds a program up just before it changes a file, and says which file that is.
//!
//! A seccomp filter sends each system call that can change a file to a thread of this process. So it sees static
//! programs and all descendants, sees no other process, and needs no privilege. Reading and writing through an open
//! descriptor are never held up.
//!
//! Invariants:
//! - The observer hears of a change before it happens. The call may still fail.
//! - A watched process may outlive the watch, or this process, and its calls still work.
//! - It is no sandbox. A program that sets out to evade it can.

mod caller;
mod calls;
mod change;
mod filter;
mod listener;
mod standby;
mod watch;

pub use change::{Change, Observer, Permission};
pub use filter::{Unavailable, check_available};
pub use watch::{Watch, Watched};
