//! Writes a timed circuit as a Verilog module.

mod datapath;
mod position;
mod shell;

pub use shell::{LITE_PREFIX, lite_ports, module};
