//! Why the worker gave a region no kernel, or withdrew it.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantNames};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, IntoStaticStr, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum WorkerReason {
    #[error("it is excluded by --exclude")]
    Excluded,
    /// Frames are read ahead and written behind only for files that OpenCV handles through FFmpeg.
    #[error(
        "only video files that OpenCV handles through FFmpeg are overlapped; this was a camera, a pipe, \
         another format, or too short"
    )]
    VideoNotOverlapped,
    /// The program had finished with the region by the time that the kernel was ready. Run it again.
    #[error("its kernel was ready only after its last use; the next run will have it from the start")]
    KernelTooLate,
    #[error("{0}")] // BRIDGE
    Unsorted(String), // BRIDGE
}
