//! What becomes of the stages that a flow gives its calls.

use super::sites::Choice;
use crate::context::Context;
use outboard_worker_api::uses::StageFate;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

/// By the position of a call in the flow.
#[derive(Default)]
pub struct StageFates(BTreeMap<usize, StageFate>);

impl StageFates {
    pub fn made(&mut self, choice: &Choice) {
        for number in &choice.staged {
            self.0.entry(*number).or_insert(StageFate::NoFrameLoop);
        }
    }

    /// One place may be listed several times, and is used if any of its calls is.
    pub fn settle(&mut self, choice: &Choice, fate: &StageFate) {
        for number in &choice.staged {
            let known = self.0.entry(*number).or_insert(StageFate::NoFrameLoop);
            if *known != StageFate::Used && (*known != StageFate::PipelineIdle || *fate == StageFate::Used) {
                *known = fate.clone();
            }
        }
    }

    /// `pipeline` is where the agent counts the calls that ran ahead.
    pub fn at_end(&self, context: &Context, pipeline: Option<usize>) -> BTreeMap<usize, StageFate> {
        let counters = pipeline.and_then(|number| context.header().counters.get(number));
        let has_run = context.is_trace() || counters.is_some_and(|counters| counters.launches.load(Relaxed) > 0);
        let last =
            |fate: &StageFate| if has_run && *fate == StageFate::PipelineIdle { StageFate::Used } else { fate.clone() };
        self.0.iter().map(|(number, fate)| (*number, last(fate))).collect()
    }
}
