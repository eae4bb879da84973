//! Lifts x86-64 loop nests to kernels.
//!
//! `search` makes attempts, each with the `hints` that earlier failures gave. An attempt runs the nest abstractly in
//! `prove`, turns what it found into a kernel and a guard in `recover`, and readies those for the cores in `prepare`.
//! Below those, `x86` says what instructions do, `proof` holds what has been found, `affine` reasons about integers,
//! and `symbolic` has the values and states.
//!
//! Invariants:
//! - A kernel does exactly what the nest's next whole iterations would, whenever its guard admits them. Snapshots
//!   and hints only choose what to assume.
//! - An iteration runs from the nest's site to its site. The original always runs the last one, so a kernel never
//!   has to leave the loop.
//! - When the nest ends, every byte of memory that the original would write has the original's value.
//! - A kernel that escapes has done nothing, once the cells that it writes are restored.
//! - Nothing is recognised by name or shape, except C library functions by their symbols.
#![forbid(unsafe_code)]

mod affine;
mod extent;
mod hints;
mod prepare;
pub mod probe;
mod proof;
mod prove;
mod recover;
mod request;
mod search;
mod stop;
mod symbolic;
mod x86;

pub use prepare::Prepared;
pub use request::{Declined, Lifted, Obstacle, Request, Retry};
pub use search::lift;
