//! A kernel as engines outside the program take it.

use crate::{AccessSets, Work};
use outboard_ir::Array;
use outboard_protocol::Definition;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Portable {
    pub definition: Definition,
    pub arrays: Vec<Array>,
    pub access_sets: AccessSets,
    /// Its operations, with the user's weights.
    pub score: Work,
    /// Whether an earlier run made it. That may have ended before the engine had compiled it, so this one waits.
    pub was_cached: bool,
}
