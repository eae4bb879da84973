//! Why no machine code was made.

use outboard_reason::ScheduleReason;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    #[error("LLVM 19 is not installed (on Debian: sudo apt install libllvm19)")]
    LlvmMissing,
    /// `message` is the dynamic loader's.
    #[error("LLVM 19 lacks a function: {message}")]
    LlvmIncomplete { message: String },
    /// `log` is LLVM's own, and may have several lines.
    #[error("{}", log.as_deref().unwrap_or("LLVM failed"))]
    Rejected { log: Option<String> },
    #[error("LLVM could not optimise the kernel")]
    PassesFailed,
    #[error("LLVM's output could not be linked")]
    LinkFailed,
    #[error(transparent)]
    Unscheduled(#[from] ScheduleReason),
}
