//! Kernels as integer sets.
//!
//! Invariant: a kernel that passes [`verify`] touches nothing outside its arrays, whatever its predicates say.
#![forbid(unsafe_code)]

mod access_sets;
mod bounds;
mod flatten;
mod verify;

pub use access_sets::{access_sets, written};
pub use bounds::{Bounds, hull_of};
pub use flatten::{Placed, flatten};
pub use verify::{verify, verify_lifted};
