//! Generates OpenCL from kernels, and runs it.
//!
//! Invariants:
//! - Results match the interpreter in the default rounding mode. What a device cannot compute exactly is refused.
//! - Exception flags are not raised. So a point outside a loop may compute anything, as long as it stores nothing.
//! - OpenCL is loaded on first use, and never into a process that has loaded LLVM. Only `driver` has `unsafe` code.
#![deny(unsafe_code)]

mod code;
mod device;
#[allow(unsafe_code)]
mod driver;
mod expression;
mod program;
mod tiles;

pub use device::Gpu;
use program::Abilities;
