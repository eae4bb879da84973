//! Estimates of time, in cycles of the [`Machine`](crate::Machine). Strategies list their choices, and these rank them.

mod block;
mod tile;

pub use block::{Block, Steps, varies_with};
pub use tile::{Footprint, PointWork, Wavefront, loop_of};

/// Whether a choice beats an earlier one by more than the models' error, which is judged to be 3%. Choices are listed
/// with the safest first, such as the kernel's own order of loops.
pub fn is_clearly_cheaper(cycles: f64, earlier: f64) -> bool {
    cycles < 0.97 * earlier
}
