//! Loads compiled kernels, and runs them on a team of threads.
//!
//! Invariant: no thread starts before it has work, and idle threads end by themselves.

mod float_state;
pub mod landing;
mod loader;
mod sync;
mod team;

pub use float_state::FloatState;
pub use loader::Loaded;
pub use team::{Faults, Launch, Outcome, Spawn, Team, threads_worth_waking};
