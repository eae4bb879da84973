//! A kernel in the form that other engines take, and where it is to run.

use crate::{Traffic, Work};
use outboard_ir::Array;
use outboard_wire::Definition;
use serde::{Deserialize, Serialize};

/// An engine outside the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Venue {
    Gpu,
    Server,
    ServerGpu,
    Fpga,
}

impl Venue {
    pub const ALL: [Venue; 4] = [Venue::Gpu, Venue::Server, Venue::ServerGpu, Venue::Fpga];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Route {
    /// Each call goes where it is expected to end first.
    #[default]
    Auto,
    Cpu,
    To(Venue),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Portable {
    pub definition: Definition,
    pub arrays: Vec<Array>,
    pub traffic: Traffic,
    /// Its operations, with the user's weights.
    pub score: Work,
}
