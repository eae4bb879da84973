//! The kernels that every engine is tested on, and what the interpreter makes of them. Only tests use this crate.
//!
//! Invariant: every kernel and every input follows from a seed, so a failure can be repeated.
#![forbid(unsafe_code)]

pub mod board;
mod cases;
mod generate;
mod trial;

pub use cases::{Case, examples, nans, operations, points, random, tiled};
pub use trial::{Mismatch, Trial, twice};
