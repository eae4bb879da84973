//! One process's loops. This ties the policy, which knows loops only by their ids, to machine code, the agent and the
//! cache.

mod account;
mod callers;
mod checking;
mod excluding;
mod findings;
mod region;
mod sampling;
mod survey;
mod tracker;

pub use tracker::Loops;
