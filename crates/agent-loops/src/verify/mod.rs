//! Compares kernels with the original.
//!
//! Every new kernel has one short launch compared before it is trusted. Under `--verify` all launches are.

mod comparison;
mod recording;
mod trust;

pub use comparison::{Prediction, Progress, Verifier, short_length};
pub use recording::Recorder;
pub use trust::Trust;
