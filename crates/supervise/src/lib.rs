//! Stands in for a child process: passes signals down, and stops and ends as it does.
//!
//! Here the process that stands in is the launcher, and its child is the program. `supervised` starts the program and
//! waits for it. `forward` decides which of the launcher's signals the program still lacks, with the help of a `witness`.
//!
//! Invariants:
//! - A signal arrives at the program once, whether it was sent to the launcher or to their process group.
//! - The program starts with the signal mask, the ignored signals and the closed streams that the launcher was given.
//! - The program is never signalled after it has been reaped, when its id may be another process's.
//! - Between `fork` and `exec`, and in the witness, nothing allocates or takes a lock.

mod forward;
mod inherited;
mod interruption;
mod signals;
mod supervised;
mod witness;

pub use interruption::interruption;
pub use supervised::{Supervised, exit_like, hand_over};
