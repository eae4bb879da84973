//! Overlaps the frames of a video: reads ahead, runs calls ahead on those frames, and writes behind.
//!
//! Input and output stay serial and in order. A result that was made ahead is used only for exactly the same call on
//! exactly the same bytes, so a wrong guess costs time only.

pub mod endings;
mod frame;
mod messages;
mod plans;
mod proxy;
mod reader;
mod serve;
mod threads;
mod tripwires;
mod writer;

pub use plans::{OVERLAPS, Overlap, PIPELINES, concerns};
pub use serve::{await_result, serve};
