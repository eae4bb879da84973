//! What can be known about a value before the nest runs, given what the guard may be asked to check.
//!
//! Most questions here change the facts: an answer holds because of assumptions that it has added to them.

mod arithmetic;
mod compare;
mod indices;
mod invariants;
mod log;
mod origin;
mod sampling;
pub mod tables;

pub use indices::Affine;
pub use invariants::Invariants;
pub use log::IndexLog;
pub use origin::{Origin, Purpose};
pub use sampling::Sampler;
