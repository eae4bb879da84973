//! Decides which of a process's loops to compile next, and what to do with the result.
//!
//! [`Policy`] is a state machine. The worker tells it of samples, snapshots, attempts and judgements, and carries out
//! the [`Action`]s that it answers with. Each loop goes through the [`State`]s.
//!
//! A hot nest is tried from its function's outermost loop inwards. The loops of calling functions are tried when it
//! is too small by itself, or when its kernel streams through memory and a loop around it could reuse the data.
//!
//! Invariants:
//! - It does no I/O, starts no thread and reads no clock. Time is counted in samples, or is passed in.
//! - It knows a loop only by its [`Shape`], and never sees machine code or a kernel.
//! - No decision here can change a program's results.
#![forbid(unsafe_code)]

mod action;
mod budget;
mod chain;
mod check_state;
mod checking;
mod choice;
mod heat;
mod loops;
mod outcome;
mod policy;
mod tuning;
mod why_unchecked;

pub use action::{Action, Note, Slot};
pub use budget::Budget;
pub use check_state::{Check, CheckState};
pub use checking::KernelRecord;
pub use choice::{Measurements, Weakness};
pub use heat::Stack;
pub use loops::{Caution, Loop, LoopId, Shape, SiteKind, State};
pub use outcome::{Failure, Outcome};
pub use policy::{Attempt, Policy, Settings};
