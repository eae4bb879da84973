//! The agent's side of the conversation with the worker.
//!
//! The agent has no thread for talking. It sends and receives at its start, in its timer's signal handler, at visits
//! and in hooks, through the process's one [`Connection`]. This layer does not know what an order means, and passes
//! each to the [`Upcalls`].
//!
//! Invariants:
//! - The connection's lock is also the one under which the program's code and linkage are changed. The layers above
//!   keep what they need for that in [`Locked`] cells.
//! - A tick or a visit only ever tries that lock, so the worker can stall or die without stopping anything.

mod connection;
mod locked;

pub use connection::{Connection, Upcalls, install, lock, report, start_eagerly, try_with, while_unmapping};
pub use locked::Locked;
