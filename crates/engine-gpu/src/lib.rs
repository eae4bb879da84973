//! Generates OpenCL from kernels, and runs it.
//!
//! Invariants:
//! - Results match the interpreter in the default rounding mode. What a device cannot compute exactly is refused.
//! - A strict kernel also has the interpreter's exception flags and NaNs, or its launch is void. In any other, a point
//!   outside a loop may compute anything, as long as it stores nothing.
//! - Nothing is reported as done before OpenCL has said, of each of its commands, that it completed.
//! - OpenCL is loaded on first use, and never into a process that has loaded LLVM. Only `driver` has `unsafe` code.
//!
//! `program` turns a kernel into a tree of `syntax`, with `tiles` for stages that share operands, `writer` for one
//! statement, and `operations` and `strict` for its arithmetic. `device` runs the result through `driver`.
#![deny(unsafe_code)]

mod abilities;
mod device;
#[allow(unsafe_code)]
mod driver;
mod error;
mod operations;
mod probe;
mod program;
mod strict;
mod syntax;
mod tiles;
mod writer;

pub use device::Gpu;
pub use error::{Error, Flaw};
