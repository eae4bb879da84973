//! What the agent knows of OpenCV's matrices.

pub mod mat;
pub mod pool;
