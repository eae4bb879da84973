//! One attempt to make a kernel for a loop nest, on a thread of its own.

mod input;
mod log;
mod passes;
mod pipeline;
mod room;
mod thread;
mod worth;

pub use input::Job;
pub use pipeline::{CompiledKernel, Product};
pub use thread::{Event, RunningJob};
