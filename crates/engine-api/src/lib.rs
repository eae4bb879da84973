//! What engines with their own memory have in common.
//!
//! Invariant: a [`SafeKernel`], launched with arguments that it has [checked](SafeKernel::check), touches nothing
//! outside the memory and its temporaries. So neither the kernel nor the arguments need to be trusted.
#![forbid(unsafe_code)]

mod cross_checked;
mod device;
mod error;
mod safe_kernel;

pub use cross_checked::CrossChecked;
pub use device::{Device, Temporaries, check_transfer};
pub use error::Error;
pub use safe_kernel::{SafeKernel, check_portable};
