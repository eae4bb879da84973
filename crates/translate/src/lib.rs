//! Rewrites a loop's own instructions so that chunks of its iterations can run at once, each in memory of its own.
//!
//! 1. An [`Observer`] runs a few iterations, which fills a [`Graph`] with the code that ran and a [`Profile`] of it.
//! 2. [`Plan::new`] decides how each carried value and each access is treated, and writes the code.
//!
//! The code talks to its runtime through the [`layout`] of a context, and the exits and windows of the [`interface`].
//!
//! Invariants:
//! - It runs nothing and reads no process. Code comes from a [`CodeSource`].
//! - Translated code stores only to the chunk's own memory, and goes only to translated code, whatever it starts from.
//! - Registers hold the original's addresses. Only the stack pointer and blocks from the allocator have others.
//! - A profile only chooses among checks, each of which is sound by itself.
//! - Calls and returns follow the System V ABI, and memory below the stack pointer is dead.
#![forbid(unsafe_code)]

mod analysis;
mod decode;
mod effects;
mod emit;
mod graph;
pub mod interface;
pub mod layout;
mod plan;
mod profile;
mod span;
mod terms;
mod x87;

pub use analysis::aftermath::Aftermath;
pub use analysis::carried::{Carried, Dependence, Guess, Home, Lessons};
pub use analysis::cells::{Anchor, Anchors, Cell, Location};
pub use analysis::kernels::KernelSite;
pub use analysis::results::USED_FLOAT_FLAGS;
pub use decode::{Barrier, Operation, RAX, RBP, RCX, RDI, RDX, RSI, RSP, Routine};
pub use emit::emitter::Doors;
pub use emit::observer::{Observer, Patch};
pub use emit::replay::Stores;
pub use graph::{CodeSource, Graph, MAX_NODES, NodeId, Scope};
pub use plan::{Evidence, Obstacle, Plan, Replay};
pub use profile::{Coverage, Precision, Profile, overlap};
pub use span::{MASKS_START, REGISTER_BYTES, Span, VECTOR_BYTES, VECTORS_START};
pub use terms::Start;
pub use x87::{places as x87_places, slot as x87_slot};
