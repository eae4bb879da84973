//! Applies `--exclude` where that takes more than a loop's own code: to its callers, and to what it calls.

use super::callers::names_above;
use super::region::Region;
use super::sampling::Unwound;
use crate::exclusions::Exclusions;
use crate::maps::Maps;
use outboard_contract::Plan;
use outboard_policy::{Policy, State};
use outboard_reason::WorkerReason;

pub fn after_sample(exclusions: &Exclusions, maps: &Maps, sample: &Unwound, policy: &mut Policy) {
    if exclusions.is_empty() {
        return;
    }
    let named_depth = exclusions.innermost_frame(&sample.frames);
    for found in sample.further.iter().chain(&sample.nests) {
        let callers = names_above(&sample.frames, found.depth);
        let reason = if callers.iter().any(|caller| exclusions.names_caller(caller, maps)) {
            WorkerReason::Excluded
        } else if named_depth.is_some_and(|depth| depth < found.depth) {
            WorkerReason::HoldsExcluded
        } else {
            continue;
        };
        if policy.get(found.id).is_some_and(|own| own.kernels() == 0 && !matches!(own.state(), State::Declined(_))) {
            policy.decline(found.id, reason.into());
        }
    }
}

/// Why a kernel must not be installed, whether it is new or comes from the cache.
pub fn refusal(exclusions: &Exclusions, maps: &Maps, region: &Region, plan: &Plan) -> Option<WorkerReason> {
    if region.observations.callers.iter().any(|caller| exclusions.names_caller(caller, maps)) {
        return Some(WorkerReason::Excluded);
    }
    exclusions.is_in_kernel(plan, &region.library, maps).then_some(WorkerReason::HoldsExcluded)
}
