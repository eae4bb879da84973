//! Why no hardware is made.

use outboard_engine_fpga::tools::ToolError;
use outboard_engine_fpga::{MAX_PASSES, Unstreamable};
use outboard_flow::FlowError;
use outboard_ir::{ParseError, TypeError};
use outboard_reason::CatalogReason;
use outboard_user_io::{AnyError, Unreadable};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Board(#[from] outboard_engines::Error),
    #[error("--baud is for a serial line, and the {board} has DMA")]
    BaudUnused { board: String },
    #[error("inputs and --place are for a network, whose file's name ends in .onnx")]
    NetworkOptionsUnused,
    #[error(transparent)]
    Network(#[from] outboard_infer::Error),
    #[error("{}: {source}", file.display())]
    Input { file: PathBuf, source: Box<InputError> },
    #[error("the working folder cannot be found: {0}")]
    NoWorkingFolder(std::io::Error),
    #[error(transparent)]
    CannotWritePlan(#[from] ToolError),
    #[error(transparent)]
    Synthesis(#[from] outboard_synth::Error),
}

/// What is wrong with the file that `synth` is given.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
    #[error(transparent)]
    Syntax(#[from] ParseError),
    #[error(transparent)]
    Flow(#[from] FlowError),
    #[error(transparent)]
    Verilog(AnyError),
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error("it has no size `{0:.40}`")]
    UnknownSize(String),
    #[error("hardware is made for fixed sizes: add --size {}=N", .names.join("=N,"))]
    SizesMissing { names: Vec<String> },
    #[error("the loop at {}: {source}", at.escape_debug())]
    Loop { at: String, source: KernelError },
    /// The position counts from zero. Every run that has the call shares its obstacle.
    #[error("call {} ({function:.60}) cannot go to hardware: {obstacle}", .position + 1)]
    Call { position: usize, function: String, obstacle: Arc<CallObstacle> },
    /// The kernels of some calls do not agree on the buffers between them.
    #[error(transparent)]
    CallsDisagree(#[from] TypeError),
    #[error("the planner takes {limit} calls with kernels: place some with `run = \"fpga\"` yourself")]
    TooManyCalls { limit: usize },
    #[error("it has no call and no loop that can go to hardware")]
    NothingForHardware,
}

/// Why one kernel does not become hardware.
#[derive(Debug, thiserror::Error)]
pub enum KernelError {
    #[error(transparent)]
    Refused(#[from] outboard_engine_api::Error),
    #[error("the sizes break what `{kernel}` requires: {requirement}")]
    RequirementBroken { kernel: String, requirement: String },
    #[error("`{kernel}`: {source}")]
    Unstreamable { kernel: String, source: Unstreamable },
    #[error("`{kernel}` takes {MAX_PASSES} passes or more")]
    TooManyPasses { kernel: String },
    #[error("the arrays of `{kernel}` have more than {limit} cells")]
    TooManyCells { kernel: String, limit: usize },
}

/// Why one of a flow's calls has no kernel for hardware.
#[derive(Debug, thiserror::Error)]
pub enum CallObstacle {
    #[error("it has a kernel of your own: give that file to `synth`")]
    UsersKernel,
    /// The note is the flow's, where `outboard trace` has said why.
    #[error("{}", .note.as_deref().unwrap_or("the flow has no kernel for it"))]
    NotTraced { note: Option<String> },
    #[error(transparent)]
    Kernel(#[from] KernelError),
    #[error(transparent)]
    UnfitForVerilog(#[from] CatalogReason),
}
