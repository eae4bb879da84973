//! Puts what the agent says of a checked loop into words, and holds its translation against `--exclude`.

use crate::exclusions::Exclusions;
use crate::maps::Maps;
use outboard_reason::{Cause, CheckReason, Reason};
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

pub fn holds_excluded(exclusions: &Exclusions, maps: &Maps, code: &[Range<u64>]) -> bool {
    code.iter().any(|bytes| {
        maps.locate(bytes.start).is_ok_and(|place| {
            exclusions.covers_any(&place.library, place.offset..place.offset + (bytes.end - bytes.start))
        })
    })
}
