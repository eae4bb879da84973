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
}
