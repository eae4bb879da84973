//! Thin wrappers of the system calls that several of Outboard's processes make.
//!
//! Invariant: what is exported from the crate's root is safe in a signal handler, and keeps no descriptor open.

mod calls;
pub mod descriptors;
pub mod process;
#[cfg(test)]
mod tests;

pub use calls::*;
