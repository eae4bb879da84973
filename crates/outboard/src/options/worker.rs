//! What the launcher makes of the options, for the worker.

use outboard_contract::Weights;
use outboard_planner::Placement;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    Accelerate,
    /// With the folder for samples of pixels, if they are wanted.
    Trace(Option<OsString>),
}

/// Where kernels may go.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Engines {
    /// For those that a flow does not place.
    pub placement: Placement,
    pub has_server: bool,
    pub has_fpga: bool,
    /// Set if there is an engine outside the program.
    pub weights: Option<Weights>,
}

/// What the launcher tells the worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerSettings {
    pub session: String,
    pub mode: Mode,
    pub exclude: Vec<String>,
    pub use_cache: bool,
    /// Whether the ledger is to have kernels and flows, which only files show.
    pub is_detailed: bool,
    pub engines: Engines,
    /// Where the worker can read the [`crate::choices::Choices`], which may be too large for an argument.
    pub choices: String,
}
