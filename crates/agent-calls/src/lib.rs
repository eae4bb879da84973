//! Hooks on library calls. Each call takes one of three paths: the original, a kernel, or none at all because its
//! chain's kernel will do its work or its result was made ahead.
//!
//! `dispatch` gives each call its path. `chain` collects calls and runs them fused, `video` reads ahead and writes
//! behind, and `observe` records calls for the worker. `opencv` and `video` are the only parts that know a library's
//! layout.
//!
//! Invariants:
//! - A call is put off only if the code up to the next hook has been run on the real registers, and cannot notice.
//! - Signals are held back from then until the call has been done, so no handler sees it undone.
//! - The work is done on a stack of the agent's, and cannot be cancelled.
//! - The agent allocates outputs as the library would, so a put-off call's headers are right at once.
//! - Matrices are held, and OpenCV is called, only outside signal handlers.

mod abi;
mod chain;
mod deferral;
mod dispatch;
mod floats;
mod frame;
mod hooks;
mod invocation;
mod linkage;
mod list;
mod observe;
mod opencv;
mod orders;
mod uninterrupted;
mod video;

pub use orders::{obey, on_tick, patch_bound_slots, unhook};
pub use video::endings;
