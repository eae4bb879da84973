//! The worker: one process for a whole run, which hears every agent and compiles for them one nest at a time.
//!
//! `event_loop` hears each `process`. A process's samples become `loops`, for which `outboard-policy` decides and a
//! `job` compiles. Its hooked library `calls` are learnt and compiled apart from those.
//!
//! Invariants:
//! - No program waits for the worker, unless the run is patient. It may stall or die at any time.
//! - It never touches a program's memory. The agent sends what it needs.
//! - All that it has found out is in the ledger, on its standard output.
#![forbid(unsafe_code)]

mod calls;
mod choices;
mod compiling;
mod context;
mod crowd;
mod event_loop;
mod exclusions;
mod job;
mod library;
mod loaded;
mod loops;
mod maps;
mod pace;
mod process;

pub use event_loop::{Error, serve};
