//! ONNX models to kernels: [`Model`] is the file, [`Network`] its layers for one input shape, [`Program`] their kernels.
//!
//! Invariants:
//! - Nothing here knows an engine. Each kernel has constant bounds, and calls nothing.
//! - No model makes this panic. Memory is taken for data that a file holds, never for what it only claims.
//! - A layer's result is the same bit for bit in each form of its kernel, and so on each engine.
#![forbid(unsafe_code)]

mod constant;
mod error;
mod fixed;
mod fuse;
mod import;
mod kernels;
mod layout;
mod limits;
mod model;
mod network;
pub mod proto;
mod read;

pub use constant::{Constant, Values, elements};
pub use error::{LoweringError, ModelError, NodeProblem, ShapeError, SingleSampleProblem, TensorProblem, printable};
pub use fixed::Format;
pub use import::InputValue;
pub use kernels::{Argument, Lowering, Program, Step};
pub use layout::Layout;
pub use model::{Model, ModelInput};
pub use network::{Layer, Network, Origin, Tensor, TensorId};
