//! The memory that the launcher, the worker and the agents of one run share: settings, counters, mailboxes and pipes.
//!
//! Invariants:
//! - No descriptor is kept open inside a program, so the program may close them all.
//! - What comes through shared memory is checked before use: the other side may have crashed halfway.

pub mod channel;
mod counters;
pub mod pipe;
pub mod session;
#[cfg(test)]
mod tests;
pub mod timeline;
