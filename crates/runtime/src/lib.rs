//! The parts that talk to the operating system: shared memory, threads, loaded code and other processes.
//!
//! Invariants:
//! - Nothing here starts a thread before it has work, and idle threads end by themselves.
//! - No descriptor is kept open inside a program, so the program may close them all.
//! - What comes through shared memory is checked before use: the other side may have crashed halfway.

mod bpf;
pub mod descriptors;
mod float_state;
pub mod landing;
pub mod lane;
mod loader;
#[cfg(feature = "mpi")]
pub mod mpi;
mod os;
pub mod pipe;
pub mod process;
pub mod seccomp;
pub mod session;
pub mod supervise;
mod sync;
mod team;
pub mod timeline;
#[cfg(feature = "launcher")]
pub mod tracee;

pub use float_state::FloatState;
pub use loader::Loaded;
pub use os::{FileView, Mapping, PAGE, SET_ID_SIGNAL, now, thread_time, usable_cores};
pub use team::{Faults, Launch, Outcome, Spawn, Team, threads_worth_waking};
