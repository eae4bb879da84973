//! Thin wrappers of the system calls that several of Outboard's processes make.
//!
//! Invariant: what is exported from the crate's root keeps no descriptor open. Apart from [`FileView`], it is safe in a
//! signal handler that saves `errno`.

mod calls;
pub mod descriptors;
pub mod process;
#[cfg(test)]
mod tests;

pub use calls::*;

/// That of the threads that Outboard starts in a program.
pub const THREAD_NAME: &std::ffi::CStr = c"outboard";
