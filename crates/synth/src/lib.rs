//! Takes designs to a board, as far as open tools go.
//!
//! Invariants:
//! - All that is known of a board is in its file.
//! - Whatever a board file gives to a script or a command is a plain word.
//! - A figure that no tool has produced is labelled as an estimate.
#![forbid(unsafe_code)]

mod board;
mod error;
mod lattice;
mod markdown;
mod project;
mod registers;
mod summary;
mod testbench;
mod vivado;
mod yosys;

pub use board::{Board, BoardError, RunTime};
pub use error::{Basis, Error};
pub use project::{KernelUnderTest, Project};
pub use summary::Summary;
