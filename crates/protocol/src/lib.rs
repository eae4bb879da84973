//! The protocol between a client and an engine that has its own memory. `docs/servers.md` describes it.
//!
//! Invariants:
//! - The encoding is stable. Fields never change within a [`VERSION`], and new variants go last.
//! - Decoding never panics, never recurses, and allocates no more than a small multiple of what it has read.
//! - Kernels travel as text, and array contents as raw little-endian bytes after their frame.
#![forbid(unsafe_code)]

mod extents;
pub mod flags;
mod frame;
mod message;

pub use extents::{Extents, StridedRange};
pub use frame::{Stream, VERSION, check_greeting, greet, pass, receive, send};
pub use message::{Call, Definition, EngineInfo, FloatMode, Launch, LaunchOutcome, Reply, Request};
