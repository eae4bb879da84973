//! The kernels that every engine is tested on, and what the interpreter makes of them. Only tests use this crate.
#![forbid(unsafe_code)]

pub mod board;
mod cases;
mod generate;
mod trial;

pub use cases::{Case, examples, nans, operations, points, random, tiled};
pub use trial::{Trial, twice};
