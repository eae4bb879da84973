//! Compiles kernels for the host's cores.
//!
//! Invariants:
//! - Floating-point operations are LLVM's constrained intrinsics or assembly, so none is fused, folded or speculated,
//!   and none has its operands swapped.
//! - A lane past the end of a loop repeats an active lane's operands, so it raises no new flag. It stores nothing.
//! - LLVM is loaded on first use. Only `llvm` and `device` have `unsafe` code.
#![deny(unsafe_code)]

mod compile;
#[allow(unsafe_code)]
mod device;
mod error;
mod function;
mod host;
mod image;
#[allow(unsafe_code)]
mod llvm;
mod loops;
mod memory;
mod operand_order;
mod operations;
mod short;
mod statement;

pub use compile::{compile, compile_short, translate};
pub use device::{Cpu, Store};
pub use error::CompileError;
pub use host::{Host, Vectors};
pub use llvm::{compile_program, load_llvm};
