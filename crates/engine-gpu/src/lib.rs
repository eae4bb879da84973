//! Generates OpenCL from kernels, and runs it.
//!
//! Invariants:
//! - Results match the interpreter in the default rounding mode. What a device cannot compute exactly is refused.
//! - A strict kernel also has the interpreter's exception flags and NaNs, or its launch is void. In any other, a point
//!   outside a loop may compute anything, as long as it stores nothing.
//! - Nothing is reported as done before OpenCL has said, of each of its commands, that it completed.
//! - OpenCL is loaded on first use, and never into a process that has loaded LLVM. Only `driver` has `unsafe` code.
#![deny(unsafe_code)]

mod code;
mod device;
#[allow(unsafe_code)]
mod driver;
mod expression;
mod probe;
mod program;
mod strict;
mod tiles;

pub use device::Gpu;
use program::Abilities;
