//! Why an engine refuses a kernel or a launch. A server sends the wording to its client as text.

use outboard_ir::ParseError;
use outboard_poly::SafetyError;
use outboard_reason::PortabilityReason;
use std::io;

/// The error of one kind of engine, or of a stage that it uses.
pub type Source = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the kernel cannot be read: {0}")]
    Unreadable(ParseError),
    #[error(transparent)]
    NotPortable(#[from] PortabilityReason),
    #[error("the typical sizes do not match the kernel's")]
    TypicalSizesMismatch,
    #[error("a size, bound or subscript is over the limit of 2^36, or a factor over 2^20")]
    NumbersTooLarge,
    #[error("the kernel is not safe: {0}")]
    Unsafe(#[from] SafetyError),
    #[error("the launch names a kernel that was not defined")]
    UndefinedKernel,
    #[error("the launch's arguments do not match the kernel's")]
    ArgumentsMismatch,
    #[error("the launch breaks what the kernel requires")]
    RequirementBroken,
    #[error("`{array}` lies outside the reserved memory")]
    ArrayOutsideMemory { array: String },
    #[error("a transfer lies outside the reserved memory")]
    TransferOutsideMemory,
    #[error("the temporaries need {} MiB, and the memory limit leaves {}", needed_bytes >> 20, left_bytes >> 20)]
    TemporariesTooLarge { needed_bytes: u64, left_bytes: u64 },
    #[error("there is not enough memory")]
    OutOfMemory,
    #[error(transparent)]
    Transfer(#[from] io::Error),
    /// A server's refusal, in its own words. The protocol carries only text.
    #[error("{0:.1000}")]
    Remote(String),
    /// What only one kind of engine can suffer. Each engine's crate has an error type of its own, which converts to this.
    #[error(transparent)]
    Engine(Source),
}

impl Error {
    pub fn engine(error: impl Into<Source>) -> Error {
        Error::Engine(error.into())
    }
}
