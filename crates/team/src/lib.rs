//! Loads compiled kernels, and runs them on a team of threads.
//!
//! Invariants:
//! - No thread starts before it has work, and idle threads end by themselves.
//! - Every thread of a launch computes in the caller's floating-point mode. Their exception flags and `errno` come back
//!   as one thread would have left them.

mod float_state;
pub mod landing;
mod launch;
mod loader;
mod sync;
mod team;

pub use float_state::FloatState;
pub use launch::{Faults, Launch, Outcome};
pub use loader::{LoadError, Loaded};
pub use team::{Spawn, Team, threads_worth_waking};
