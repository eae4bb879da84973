//! Writes a timed circuit as a Verilog module.

mod datapath;
mod flags;
mod library;
mod shell;
pub mod tree;

pub use library::{Source, with_library};
pub use shell::{LITE, module};
