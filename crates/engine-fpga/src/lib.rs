//! Generates streaming hardware from kernels, and runs it.
//!
//! Invariants:
//! - Results match the interpreter in the default rounding mode, however the streams stall, but for the bits of a
//!   computed NaN. Flags are not raised. So a program gets this engine only inside an `outboard_engine_api::CrossChecked`.
//! - A design is for one set of sizes. Where its data lies is the host's affair, and is not in the Verilog.
//! - What cannot stream is refused, with the statement or the resource that is the cause.
//! - A design's ID is a hash of its Verilog without names and comments, and users' bitstreams hold it. So a change to
//!   that text, even to its spacing, makes the host refuse every bitstream that was made before.
//!
//! `passes` cuts a kernel into parts that stream. For each, `design` lays out a `raster`, builds and times a `circuit`,
//! gives it an `interface`, and has `verilog` write it as a `tree`. `device` runs designs on some [`Hardware`], which is
//! the `simulator` or a board behind a `serial` line.
#![forbid(unsafe_code)]

mod circuit;
mod custom;
mod design;
mod device;
mod estimate;
mod hardware;
mod interface;
mod library;
mod obstacle;
mod passes;
mod raster;
mod resources;
pub mod serial;
mod simulator;
pub mod tools;
pub mod tree;
mod verilog;
mod walk;

pub use custom::{Custom, CustomError};
pub use design::Design;
pub use device::Fpga;
pub use hardware::{Data, Finished, Hardware, Job, WordWrite};
pub use interface::{Channel, Contents, Interface, Setting};
pub use library::{Source, with_library};
pub use obstacle::{LoadObstacle, Obstacle, Unstreamable};
pub use passes::{MAX_PASSES, Pass, first_passes, for_each_pass};
pub use resources::{Resources, Shortfall};
pub use simulator::{Simulator, verilate};
pub use walk::{Axis, Walk, dense_strides, first_cell};
