//! Says why a stage of a flow did nothing.

use outboard_flow::Flow;
use outboard_worker_api::uses::{StageFate, Uses};
use std::collections::BTreeMap;

/// A flow may have thousands of calls, and one cause is usually that of all.
const MAX_NAMED: usize = 3;

pub struct Staged {
    /// The call's position in the flow.
    number: usize,
    description: String,
}

pub fn in_flow(flow: &Flow) -> Vec<Staged> {
    let staged = |(number, call): (usize, &outboard_flow::Call)| {
        Some(Staged { number, description: format!("stage {} of {} at {}", call.stage?, call.function, call.at) })
    };
    flow.calls.iter().enumerate().filter_map(staged).collect()
}

fn explain(fate: Option<&StageFate>) -> String {
    let why = match fate {
        None => return "matched nothing: the program made no such call there, or that module has changed".into(),
        Some(StageFate::Refused(reason)) => &reason.to_string(),
        Some(StageFate::CannotRunAhead) => {
            "a call runs ahead only if all its inputs come from the frame or from calls that run ahead, and it has \
             whole images, no output in place of an input, and no kernel of your own"
        }
        Some(StageFate::PipelineIdle) => "the video was not read ahead, or ended before a result could be used",
        Some(StageFate::NoFrameLoop | StageFate::Used) => "it was not seen in a loop over the frames of a video",
    };
    format!("changed nothing: {why}")
}

pub fn unused(stages: &[Staged], uses: &[&Uses]) -> Vec<String> {
    let mut by_cause: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for Staged { number, description } in stages {
        let fates: Vec<&StageFate> = uses.iter().filter_map(|uses| uses.stages.get(number)).collect();
        if !fates.contains(&&StageFate::Used) {
            by_cause.entry(explain(fates.first().copied())).or_default().push(description);
        }
    }
    let line = |(cause, calls): (String, Vec<&str>)| {
        let (named, rest) = calls.split_at(calls.len().min(MAX_NAMED));
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        format!("{}{more} {cause}", named.join(", "))
    };
    by_cause.into_iter().map(line).collect()
}
