//! What became of the user's `--exclude` names and of a flow's stages, so that the launcher can point out those that
//! did nothing.

use outboard_reason::WorkerReason;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Uses {
    /// The positions of the names that have matched a loop or a call.
    pub exclusions: BTreeSet<usize>,
    /// Where the others may be looked for.
    pub modules: BTreeSet<OsString>,
    /// For each call that has a stage and was made, by its position in the flow.
    pub stages: BTreeMap<usize, StageFate>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StageFate {
    /// The call ran ahead, or its stage ended a chain.
    Used,
    NoFrameLoop,
    /// It is in the loop, but another thread cannot make it.
    CannotRunAhead,
    /// The pipeline was ordered, and gave the program no result.
    PipelineIdle,
    Refused(WorkerReason),
}
