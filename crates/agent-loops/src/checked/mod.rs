//! The way that runs a loop's own instructions with checks.

mod allowance;
mod inner;
mod judging;
mod preparing;
mod refusal;
mod registers;
mod state;
mod trials;
mod visit;

pub use inner::InnerKernel;
pub use state::CheckedLoop;
