//! Puts what the agent says of a checked loop into words, and holds its translation against `--exclude` and a flow.

use crate::choices::Choices;
use crate::maps::Maps;
use outboard_reason::{Cause, CheckReason, Reason, WorkerReason};
use std::ops::Range;

/// As a region is named, with its line if the binary has that.
fn name_of(maps: &Maps, address: Option<u64>) -> Option<String> {
    let place = maps.locate(address?).ok()?;
    let name = place.library.name_of(place.offset);
    Some(place.library.source_at(place.offset).map_or(name.clone(), |source| format!("{name} ({source})")))
}

pub fn with_names(mut reason: Reason, instructions: [Option<u64>; 2], maps: &Maps) -> Reason {
    if let Cause::Check(CheckReason::IterationsConflict { store, load }) = &mut reason.cause {
        *store = name_of(maps, instructions[0]).unwrap_or("one iteration".into());
        *load = name_of(maps, instructions[1]).unwrap_or("another instruction".into());
    } else {
        reason.instruction = instructions[0]
            .and_then(|address| maps.locate(address).ok())
            .map(|place| place.library.name_of(place.offset));
    }
    reason
}

/// `None` unless the user wants some of the code left alone.
pub fn objection(choices: &Choices, maps: &Maps, code: &[Range<u64>]) -> Option<WorkerReason> {
    code.iter().find_map(|bytes| {
        let place = maps.locate(bytes.start).ok()?;
        let offsets = place.offset..place.offset + (bytes.end - bytes.start);
        let is_kept = choices.keeps_loop_in(&place.library, &offsets);
        choices
            .exclusions
            .covers_any(&place.library, offsets)
            .then_some(WorkerReason::HoldsExcluded)
            .or(is_kept.then_some(WorkerReason::KeptByFlow))
    })
}
