//! Writes machine code.

pub mod assembler;
mod checks;
pub mod chunk;
pub mod emitter;
mod hoisting;
mod holdings;
mod instruction;
mod marks;
pub mod observer;
pub mod operands;
pub mod replay;
pub mod scout;
mod treatment;
mod windows;
mod x87;
