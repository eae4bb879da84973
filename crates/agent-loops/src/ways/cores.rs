//! The loop's kernel on the program's own cores.

use super::Visit;
use super::compare::compare;
use crate::call::AdmittedCall;
use crate::outcome::Outcome;
use crate::verify;
use outboard_agent_patch::Context;
use outboard_chooser::slices::Slice;
use outboard_chooser::{Bid, Way};
use outboard_os::now;

#[derive(Default)]
pub struct OnCores;

impl Way<Visit<'_>> for OnCores {
    type Outcome = Outcome;

    fn bid(&self, visit: &Visit) -> Option<Bid> {
        visit.call.map(|call| Bid::on_cores(&call.kernel.measurements.on_cores, call.extent_of_bids().work))
    }

    fn run(&self, visit: &mut Visit, _: Bid) -> Option<Outcome> {
        let call = visit.call?;
        let outcome = if call.is_verifying {
            compare(call, visit.context, call.slice_for_cores().iterations, None)
        } else if call.must_compare {
            let count = verify::short_length(call.remaining, call.work, call.kernel.compiled.outer_block());
            compare(call, visit.context, count, None)
        } else {
            launch(call, visit.context)
        };
        Some(outcome.unwrap_or_else(|instead| instead))
    }
}

fn launch(call: &AdmittedCall, context: &mut Context) -> Result<Outcome, Outcome> {
    let Slice { iterations, work } = call.slice_for_cores();
    let (mut bound, exposure) = call.bind(context, iterations, false)?;
    let carried = call.carry(context, &mut bound)?;
    let request = call.request(context, work, Some(exposure));
    let started = now();
    // SAFETY: `bind` and `carry` have made the arguments, and have checked the memory where there is a store buffer.
    let launched = unsafe { call.kernel.compiled.launch(&request, &mut bound) };
    let ended = launched.map_err(|failure| call.after_failure(failure, iterations, started))?;
    call.note_launch_on_cores(now() - started, work);
    call.advance(context, iterations, &carried, ended.flags);
    call.kernel.measurements.note_visit(started - call.since, now() - started, work);
    Ok(Outcome::Launched {
        has_more: iterations < call.remaining,
        errno: Some(ended.errno).filter(|errno| *errno != 0),
    })
}
