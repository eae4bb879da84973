//! Why there is no GPU, or why it does not run a kernel.

use opencl3::error_codes::ClError;
use outboard_ir::{Op, Type};
use outboard_reason::PortabilityReason;
use outboard_reason::ScheduleReason;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "there is no OpenCL device: install your GPU's OpenCL driver, or try without a GPU (on Debian: sudo apt \
         install ocl-icd-libopencl1 pocl-opencl-icd)"
    )]
    NoDevice,
    #[error("no OpenCL device has `{wanted}` in its name: change or unset OUTBOARD_GPU")]
    NoDeviceNamed { wanted: String },
    #[error("the GPU's OpenCL driver failed with {0}")]
    Driver(#[from] ClError),
    #[error("a command failed on the GPU with {0}")]
    CommandFailed(ClError),
    #[error("the GPU's OpenCL driver did not wait for a command")]
    CommandNotAwaited,
    #[error("the device's compiler failed: {log:.600}")]
    Compiler { log: String },
    #[error("the device flushes tiny single-precision numbers to zero, so results could differ")]
    FlushesDenormals,
    #[error("the device has no double precision")]
    NoDoubles,
    #[error("the device does not round quotients and square roots correctly, so the last bits would differ")]
    InexactDivision,
    #[error("tried on {}, the device {flaw}, so results would differ", ty.name())]
    WrongArithmetic { ty: Type, flaw: Flaw },
    #[error("a GPU cannot tell the exception flags of `{}`", op.name())]
    UnknownFlags { op: Op },
    #[error("a GPU needs the default rounding, and aligned arrays")]
    UnsupportedLaunch,
    #[error(transparent)]
    NotPortable(#[from] PortabilityReason),
    #[error(transparent)]
    Schedule(#[from] ScheduleReason),
}

/// What a device was seen to get wrong, though it describes itself as exact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    #[error("fuses products with sums or flushes tiny numbers to zero")]
    FusesOrFlushes,
    #[error("reorders sums")]
    ReordersSums,
    #[error("rounds `fma` twice")]
    RoundsFmaTwice,
    #[error("loses the sign of zero")]
    LosesSignOfZero,
    #[error("changes the NaNs that it copies")]
    ChangesNans,
    #[error("does not round quotients correctly")]
    InexactQuotients,
    #[error("does not round square roots correctly")]
    InexactRoots,
}

impl From<Error> for outboard_engine_api::Error {
    fn from(error: Error) -> outboard_engine_api::Error {
        outboard_engine_api::Error::engine(error)
    }
}
