//! What each x86-64 instruction does, in terms of an [`AbstractMachine`]. That trait is all that instructions know of
//! the prover.
//!
//! `table` names the encodings that have a meaning, and `crate::probe` lets tests compare each with the processor.

mod accept;
mod conditions;
mod cpu;
mod floating;
mod general;
mod lanes;
mod machine;
mod meaning;
mod moves;
mod packed;
mod registers;
mod run;
mod shuffle;
mod table;

pub use accept::{meaning_of, meaning_of_code};
pub use conditions::condition;
pub use cpu::Cpu;
pub use machine::{AbstractMachine, Address, Filling};
pub use meaning::Meaning;
pub use registers::{offset_of, register_at};
