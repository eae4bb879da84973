//! A safe wrapper of libisl that speaks the IR's [`Index`](outboard_ir::Index) and [`Cond`](outboard_ir::Cond).
//!
//! Invariants:
//! - Each thread has its own isl context, and objects never leave their thread.
//! - When isl fails or time runs out, the call unwinds to the nearest [`within`]. No result is ever partial.

mod band;
mod context;
mod convert;
mod error;
mod ffi;
mod owner;
mod set;

pub use band::{Ordered, outer_band};
pub use context::{set_checkpoint, version, within, within_steps};
pub use error::{Failure, Fault};
pub use set::Set;
