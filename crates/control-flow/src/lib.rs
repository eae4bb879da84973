//! A program as it lies on disk: its functions, their control flow and loops, and how to unwind their frames.
//!
//! This crate knows nothing of kernels or proofs, and reads no process. Whatever replaces a loop starts from here.
//!
//! Invariants:
//! - Every address is an offset from the base of a [`Module`], or an offset in the joint space of some [`Modules`].
//! - A damaged file is refused or misread, and never causes a panic.
//! - An answer that patching relies on errs on the safe side: a register or flag that might be read is live, and a site
//!   covers no instruction that a jump might land on. The targets of a `switch` in a [`Graph`] are only a guess.
//! - Calls and returns follow the System V ABI. [`nests_of`] refuses code that is known not to.
#![forbid(unsafe_code)]

mod body;
mod glue;
mod graph;
mod liveness;
mod module;
mod modules;
mod nest;
mod registered;
mod slice;
mod switch;
mod unwind;

pub use glue::glue_after;
pub use graph::{Barrier, Flow, Graph, Location, Node, NodeId, Step};
pub use liveness::register_is_live;
pub use module::{Module, readable_name};
pub use modules::Modules;
pub use nest::{Nest, nests_of};
pub use registered::registered_names;
pub use slice::{Operands, Slice};
pub use unwind::Frame;
