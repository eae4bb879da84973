//! Why an engine outside the program did not run a kernel.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

/// Floating-point exception flags, laid out as in x86's MXCSR. They print as a list of names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FloatFlags(pub u32);

impl std::fmt::Display for FloatFlags {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        const NAMES: [&str; 6] = ["invalid", "denormal operand", "divide by zero", "overflow", "underflow", "inexact"];
        let set: Vec<&str> = (0..NAMES.len()).filter(|bit| self.0 >> bit & 1 == 1).map(|bit| NAMES[bit]).collect();
        out.write_str(&set.join(", "))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum OffloadReason {
    /// A call's arrays do not fit in the engine's memory, or lie in more pieces than one request can list.
    #[error("the arrays are too large for its memory, or too scattered")]
    TooLargeForEngine,
    /// The engine computes only with rounding to nearest and with denormals. Build without `-ffast-math`.
    #[error(
        "the program changed how floats are rounded or flushed to zero, as -ffast-math does, and it needs the default rounding"
    )]
    EngineLacksFloatMode,
    /// The engine's results were discarded, and the launch ran again on the cores.
    #[error("its results differed from those of the cores, as a NaN's sign and payload do, so the cores' were kept")]
    EngineResultsDiffer,
    /// The program can read these flags, so a launch that may have raised one for the first time runs again on the cores.
    #[error("some launches ran here, since it could not tell whether they raise a floating-point flag: {flags}")]
    EngineUnsureOfFlags { flags: FloatFlags },
    /// Storing the results would have faulted, and the program's own code must be the one to do so.
    #[error("its results were for pages that the program had protected")]
    ResultsForProtectedPages,
    /// A signal waits for an engine for at most a second.
    #[error("a signal came, so the call ran here and its handler did not have to wait")]
    SignalEndedOffload,
    /// The engine cannot compile or launch this kernel. The text is the engine's own.
    #[error("{0}")]
    EngineRefused(String),
    /// The engine could not be reached, or was lost. The text says how.
    #[error("{0}")]
    EngineUnavailable(String),
    /// The calls were shorter than a transfer, or their score was below `--threshold`.
    #[error("the calls were too short, or below --threshold, to be worth offloading")]
    TooSmallToOffload,
    /// The engine was still compiling when the program finished with the region.
    #[error("it had compiled the kernel only after its last use; a longer run will use it")]
    EngineTooLate,
    /// The engine only stands in for hardware. Name it with `--engine` to use it all the same.
    #[error("it is a simulator or the processor itself, which `auto` never picks; name it with --engine")]
    EngineSimulated,
    /// By the measured speeds, the call would have ended later on this engine.
    #[error("another engine was expected to end sooner, or was ready first")]
    OtherEngineFaster,
}
