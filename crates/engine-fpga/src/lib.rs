//! Generates streaming hardware from kernels, and runs it.
//!
//! Invariants:
//! - Results match the interpreter in the default rounding mode, however the streams stall, but for the bits of a
//!   computed NaN. Flags are not raised. So a program gets this engine only inside an `outboard_engine_api::Seconded`.
//! - A design is for one set of sizes. Where its data lies is the host's affair, and is not in the Verilog.
//! - What cannot stream is refused, with the statement or the resource that is the cause.
//!
//! The way from a kernel to Verilog is `passes`, `raster`, `circuit`, `verilog`.
#![forbid(unsafe_code)]

mod circuit;
mod design;
mod device;
mod estimate;
mod job;
mod passes;
mod raster;
pub mod serial;
mod simulator;
pub mod tools;
mod verilog;
mod walk;

pub use design::{Channel, Contents, Custom, Design, Interface, Setting};
pub use device::{Fpga, dense_strides, first_cell};
pub use estimate::Resources;
pub use job::{Data, Hardware, Job};
pub use passes::{MAX_PASSES, Pass, first_passes, for_each_pass};
pub use simulator::{Simulator, verilate};
pub use verilog::{Source, tree, with_library};
pub use walk::Walk;
