//! Streams of bytes between MPI ranks.
//!
//! Invariants:
//! - Open MPI is loaded at run time, so Outboard starts without it. It is never unloaded.
//! - One thread at a time calls it, and none after the world has been left.
//! - Every wait has a deadline, and a long one leaves the processor to others.

mod stream;
mod world;

pub use stream::Stream;
pub use world::{Error, World, find};
