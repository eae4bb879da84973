//! What the launcher makes of the options, for the worker.

use outboard_contract::Weights;
use outboard_flow::Flow;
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

impl Engines {
    /// Where a region runs that a flow places so.
    pub fn placement_for(&self, in_flow: Placement) -> Placement {
        match in_flow {
            Placement::Auto | Placement::Original => self.placement,
            Placement::On(engine) => Placement::On(if self.has_server { engine.with_server() } else { engine }),
        }
    }
}

/// The contents of the user's files. The launcher has read and checked them, so the files may change or go meanwhile.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct UserFiles {
    /// The text of each catalogue file.
    pub catalogues: Vec<String>,
    /// Its `kernel` fields hold the kernels' texts.
    pub flow: Option<Flow>,
}

/// How a flow writes the hash of a module.
pub fn checksum(contents: u128) -> String {
    format!("{contents:032x}")
}

/// What the launcher tells the worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerSettings {
    pub session: String,
    pub mode: Mode,
    pub exclude: Vec<String>,
    /// The position in `Vectors::ALL` of the widest vectors that kernels may use.
    pub vectors: usize,
    pub use_cache: bool,
    /// Whether the ledger is to have kernels and flows, which only files show.
    pub is_detailed: bool,
    pub engines: Engines,
    /// Where the worker can read the [`UserFiles`], which may be too large for an argument.
    pub user_files: String,
}
