//! Reports: their JSON, which `docs/reports.md` describes, their summaries for a terminal, and their pages.
//!
//! Invariants:
//! - Any report of an earlier release is read whole, so a new field is optional.
//! - Names in a report come from other people's files. They never steer a terminal, and stay text in a page.
#![forbid(unsafe_code)]

mod choice;
mod clock;
mod document;
mod engine_log;
mod explanation;
mod graph;
pub mod network;
mod page;
mod pipeline;
mod region;
mod run;
mod saving;
mod show;
mod summary;

pub use clock::Clock;
pub use engine_log::EngineLog;
pub use region::{Observed, Region, saved_seconds};
pub use run::Report;
pub use show::show;
pub use summary::summary;
