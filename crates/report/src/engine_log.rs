//! What the launcher has learnt of an engine outside the program.

use outboard_planner::Engine;
use outboard_protocol::EngineInfo;
use std::collections::HashMap;

#[derive(Clone)]
pub struct EngineLog {
    pub engine: Engine,
    /// What messages call it.
    pub title: String,
    /// Set once it has answered.
    pub about: Option<EngineInfo>,
    /// In the engine's own words, by the kernel's key.
    pub refusals: HashMap<u64, String>,
    /// Why the engine could not be reached, or was lost, the first time.
    pub problem: Option<String>,
    /// Whether the user asked for this engine, and so wants to hear of its absence.
    pub is_expected: bool,
}

impl EngineLog {
    pub fn new(engine: Engine, title: String, is_expected: bool) -> EngineLog {
        EngineLog { engine, title, about: None, refusals: HashMap::new(), problem: None, is_expected }
    }

    /// An engine that was only looked for, and is not there, goes unmentioned.
    pub(crate) fn is_of_interest(&self) -> bool {
        self.is_expected || self.about.is_some()
    }

    pub(crate) fn is_simulated(&self) -> bool {
        self.about.as_ref().is_some_and(|about| about.simulated)
    }
}
