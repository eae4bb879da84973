//! The program's threads, and the agent's own.

pub mod census;
pub mod helpers;
pub mod state;
