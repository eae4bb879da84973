//! Writes machine code.

pub mod assembler;
mod checks;
pub mod chunk;
pub mod emitter;
mod hoisting;
mod instruction;
pub mod observer;
pub mod operands;
pub mod replay;
pub mod scout;
mod treatment;
