//! Searches for hints under which a nest can be proved.
//!
//! The search is a straight line with no backtracking. An attempt that fails gives a `Failure`, the first remedy in
//! `remedies::REMEDIES` that applies to it changes the plan, and the next attempt starts. The search ends with a
//! kernel, with a failure that has no remedy, or when its budget of attempts or time is spent.

mod attempt;
mod diagnosis;
mod launch;
mod remedies;
#[cfg(test)]
mod tests;

use crate::hints::Hints;
use crate::request::{Declined, Lifted, Obstacle, Request};
use attempt::Attempts;
use outboard_contract::Snapshot;
use outboard_reason::LiftReason;
use remedies::{Plan, remedy};

/// A judgement. Each remedy is needed once or not at all, except that every call which is followed and every
/// instruction which is left out takes an attempt of its own.
const MAX_ATTEMPTS: usize = 48;

/// Lifts the nest for the first snapshot. What differs in the others becomes a parameter where it can. `fetch` reads a
/// page of the program's memory.
pub fn lift(
    request: &Request,
    snapshots: Vec<Snapshot>,
    fetch: &mut dyn FnMut(u64) -> Option<Vec<u8>>,
) -> Result<Lifted, Declined> {
    outboard_isl::within(request.time_limit, || search(request, snapshots, fetch)).unwrap_or_else(|failure| {
        let reason = match failure {
            outboard_isl::Failure::OutOfTime => {
                LiftReason::ProofTimedOut { millis: request.time_limit.as_millis() as u64 }
            }
            outboard_isl::Failure::Fault(fault) => LiftReason::ProofSolverFailed { detail: fault.to_string() },
        };
        Err(Declined::Because(reason.into()))
    })
}

fn search(
    request: &Request,
    snapshots: Vec<Snapshot>,
    fetch: &mut dyn FnMut(u64) -> Option<Vec<u8>>,
) -> Result<Lifted, Declined> {
    let mut attempts = Attempts::new(request, snapshots[0].module_base);
    let hints = Hints {
        cautious: request.cautious,
        keeps_operand_order: request.has_nans,
        least_iterations: request.least_iterations,
        ..Hints::default()
    };
    let mut plan = Plan { hints, snapshots, obstacle: None, ends_on_data: false };
    let mut last = Some(Obstacle::from(LiftReason::TooManyProofAttempts { attempts: MAX_ATTEMPTS }));
    for _ in 0..MAX_ATTEMPTS {
        let failure = match attempts.attempt(&mut plan, fetch) {
            Ok(lifted) => return Ok(lifted),
            Err(failure) => failure,
        };
        let applied = remedy(&mut plan, &failure);
        (request.log)(&|| format!("{failure}; {}\n", applied.unwrap_or("no remedy")));
        if applied.is_none() {
            last = failure.obstacle;
            break;
        }
    }
    // What went wrong after the first obstacle was worked round may only be an effect of working round it.
    Err(plan.obstacle.or(last).map_or(Declined::TooLate, Declined::Because))
}
