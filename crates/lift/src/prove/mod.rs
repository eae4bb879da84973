//! Abstract execution of a nest. Integers become functions of the loop counters, and everything else becomes a
//! graph of operations.
//!
//! Each loop is run *loosely* until a guess at its strides and trip count is stable, then once *exactly*, which checks
//! the guess. Nothing from a loose pass is trusted.
//!
//! `walker` goes round the loops. It has `strides` make and check the guesses, `branches` and `joins` split states and
//! put them together, and `calls` run each instruction on an `executor`, which is the machine that `crate::x86` sees.

mod addresses;
mod branches;
mod calls;
mod executor;
mod joins;
mod library;
mod memory;
mod strides;
mod walker;

pub use calls::execute;
pub use executor::Executor;
pub use memory::Memory;
pub use walker::{ProvedNest, prove};
