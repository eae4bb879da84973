//! Kernels as integer sets.
//!
//! Invariant: a kernel that passes [`prove_safe`] touches nothing outside its arrays, whatever its predicates say.
#![forbid(unsafe_code)]

mod access_sets;
mod bounds;
mod error;
mod flatten;
mod safety;

pub use access_sets::{access_sets, written};
pub use bounds::{Bounds, hull_of};
pub use error::SafetyError;
pub use flatten::{Placed, flatten};
pub use safety::{prove_in_bounds, prove_safe};
