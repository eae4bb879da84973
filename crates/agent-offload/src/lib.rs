//! Runs a kernel's calls on an engine outside the program. Loops and chains of library calls both use it.
//!
//! A kernel's [`Offloader`] bids for each call with the engine that would end it first. If that bid wins, the call
//! becomes an [`Offload`], which speaks to the launcher's relay through a channel in shared memory.
//!
//! Invariants:
//! - The program's memory changes only once a whole result is here. An offload that fails has changed nothing.
//! - It waits for an engine only while that shows signs of life, and no signal has been kept waiting for long.

mod layout;
mod link;
mod offload;
mod offloader;
mod results;
mod workload;

pub use offload::{Offload, PreparedLaunch, cycles_of_this_thread};
pub use offloader::Offloader;
pub use workload::Workload;
