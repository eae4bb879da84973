//! A process that only sits in the program's process group, and tells the launcher which signals it gets.
//!
//! Nothing in a signal says whether it was sent to a process or to its group. Nobody signals the witness alone, so what
//! reaches it has reached the program too. It also stands by while the launcher is stopped.
//!
//! It is a copy of a process that may have had threads, so it neither allocates nor takes a lock.

mod handle;
mod messages;
mod process;
mod stop_mirror;

pub use handle::Witness;
pub use messages::{Request, SignalReport};
pub use process::WitnessStarter;
