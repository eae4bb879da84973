//! Kernels as integer sets.
//!
//! Invariant: a kernel that passes [`verify`] touches nothing outside its arrays, whatever its predicates say.
#![forbid(unsafe_code)]

mod bounds;
mod flatten;
mod traffic;
mod verify;

pub use bounds::{Bounds, hull_of};
pub use flatten::{Placed, flatten};
pub use traffic::{traffic, written};
pub use verify::{verify, verify_lifted};
