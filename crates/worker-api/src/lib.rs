//! What the launcher tells the worker when it starts it, and the ledger in which the worker tells it back.
//!
//! Invariant: both ends come from one build, so these types have no stable encoding.
#![forbid(unsafe_code)]

pub mod ledger;
mod settings;
pub mod uses;

pub use settings::{Engines, Mode, UserFiles, WorkerSettings, checksum};
