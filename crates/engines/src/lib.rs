//! Opens engines, connects to them, and serves them to other machines.
//!
//! `outboard_planner::ENGINES` says which engines there are, and `drivers.rs` opens each. Nothing else here knows one
//! engine from another.
//!
//! Invariants:
//! - Every engine but this machine's cores works in a process of its own, behind the protocol.
//! - Whatever goes wrong with an engine, the agent is left able to run the call itself.
#![forbid(unsafe_code)]

mod check;
mod connector;
mod credentials;
pub mod drivers;
mod engine_process;
mod error;
mod fpga;
pub mod link_checks;
pub mod measure;
mod offloading;
mod options;
mod probe;
mod relay;
mod serve;
mod stores;

pub use check::{Check, Found};
pub use connector::Connector;
pub use engine_process::engine_process;
pub use error::Error;
pub use fpga::{FpgaOptions, FpgaSettings, board, load_customs};
pub use offloading::Offloading;
pub use options::{EngineOptions, ServeOptions};
pub use probe::probe;
pub use serve::serve;
pub use stores::ToolStore;
