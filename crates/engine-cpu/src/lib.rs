//! Compiles kernels for the host's cores.
//!
//! Invariants:
//! - Floating-point operations are LLVM's constrained intrinsics, so none is fused, folded or speculated.
//! - A lane past the end of a loop repeats an active lane's operands, so it raises no new flag. It stores nothing.
//! - LLVM is loaded on first use. Only `llvm` and `device` have `unsafe` code.
#![deny(unsafe_code)]

#[allow(unsafe_code)]
mod device;
mod function;
mod host;
mod image;
#[allow(unsafe_code)]
mod llvm;
mod loops;
mod memory;
mod operations;
mod statement;

pub use device::{Cpu, Store};
pub use host::{Host, Vectors};
pub use llvm::{compile_program, load_llvm};

use outboard_ir::Kernel;
use outboard_link::Binary;
use outboard_schedule::Schedule;

/// The schedule as LLVM's text.
pub fn translate(kernel: &Kernel, schedule: &Schedule, host: &Host) -> String {
    loops::translate(kernel, schedule, host).0
}

pub fn compile(kernel: &Kernel, schedule: &Schedule, host: &Host) -> Result<Binary, String> {
    let (text, scratch_bytes) = loops::translate(kernel, schedule, host);
    let linked = image::link(&llvm::compile_kernel(&text, host)?)?;
    Ok(Binary { scratch_bytes, granule: schedule.granule, parallel: schedule.parallel, ..linked })
}
