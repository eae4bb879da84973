//! Why no project was written for a board.

use outboard_engine_fpga::serial::TopError;
use outboard_engine_fpga::tools::ToolError;
use outboard_engine_fpga::{Shortfall, Unstreamable};
use outboard_ir::InterpretError;
use std::fmt;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("`{kernel}`: {why}")]
    Unstreamable { kernel: String, why: Unstreamable },
    #[error("the kernel stores nothing, so there is no hardware to make")]
    NothingStored,
    #[error("the hardware for {module} changes from one of the host's iterations to the next")]
    DesignVaries { module: String },
    #[error("the design does not fit the {board}: by {basis}, {shortfall}")]
    DoesNotFit { board: String, basis: Basis, shortfall: Shortfall },
    /// The interpreter could not work out what a testbench should expect.
    #[error(transparent)]
    Interpreter(#[from] InterpretError),
    #[error(transparent)]
    Top(#[from] TopError),
    #[error(transparent)]
    Tool(#[from] ToolError),
    #[error("Yosys's statistics cannot be read")]
    UnreadableStatistics,
    #[error("nextpnr's report names no clock")]
    NoClockReported,
}

/// Where a count of resources is from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    Estimate,
    Yosys,
}

impl fmt::Display for Basis {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Basis::Estimate => "an estimate",
            Basis::Yosys => "Yosys's count",
        })
    }
}
