//! Loads compiled kernels, and runs them on a team of threads.
//!
//! Invariants:
//! - No thread starts before it has work, and idle threads end by themselves.
//! - A helper that keeps losing its core to others is left out, unless the caller insists on a number of threads.
//! - Every thread of a launch computes in the caller's floating-point mode. Their exception flags and `errno` come back
//!   as one thread would have left them.

mod attendance;
mod float_state;
mod helper;
pub mod landing;
mod launch;
mod loader;
mod moving;
mod stopwatch;
mod sync;
mod team;
mod waiting;

pub use float_state::FloatState;
pub use helper::Spawn;
pub use launch::{Faults, Launch, Outcome, Threads};
pub use loader::{LoadError, Loaded};
pub use moving::time_to_move;
pub use sync::MAX_THREADS;
pub use team::{Team, threads_worth_waking};
