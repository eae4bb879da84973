//! The loop's kernel on the program's own cores.

use super::Visit;
use super::compare::compare;
use crate::call::{AdmittedCall, Cost};
use crate::outcome::Outcome;
use crate::verify;
use outboard_agent_patch::Context;
use outboard_chooser::slices::Slice;
use outboard_chooser::{Bid, Pick, Route, Traffic, Way};
use outboard_contract::{Bound, Footprint};
use outboard_os::now;

#[derive(Default)]
pub struct OnCores;

impl Way<Visit<'_>> for OnCores {
    type Outcome = Outcome;

    fn bid(&self, visit: &Visit) -> Option<Bid> {
        let call = visit.call.filter(|call| call.pick != Pick::Run(Route::Original));
        call.map(|call| Bid::on_cores(&call.kernel.on_cores, call.extent_of_bids().work))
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
    let (guard_nanos, started) = (context.clock.nanos_so_far(), now());
    // SAFETY: `bind` and `carry` have made the arguments, and have checked the memory where there is a store buffer.
    let launched = unsafe { call.kernel.compiled.launch(&request, &mut bound) };
    let ended = launched.map_err(|failure| {
        // One that took far longer than a whole launch has lost its core, and no verdict must rest on the load.
        let most = call.kernel.on_cores.time_for(work).map_or(work, |nanos| 2 * nanos);
        call.after_failure(context, failure, iterations, (now() - started).min(most))
    })?;
    let (kernel_nanos, lost_nanos) = (now() - started, ended.lost_nanos);
    call.note_launch_on_cores(kernel_nanos, lost_nanos, work);
    call.advance(context, iterations, &carried, ended.flags);
    let scattered_bytes = scattered_bytes(call, &bound, work, ended.threads);
    Ok(Outcome::Launched {
        has_more: iterations < call.remaining,
        errno: Some(ended.errno).filter(|errno| *errno != 0),
        gain_nanos: call.judge(context, Cost { work, guard_nanos, kernel_nanos, lost_nanos, scattered_bytes }),
    })
}

fn scattered_bytes(call: &AdmittedCall, bound: &Bound, work: u64, threads: usize) -> u64 {
    /// A footprint is a box, and the launch may touch little of it.
    const MAX_BYTES_PER_OPERATION: u64 = 8;
    let size = |footprint: &Footprint| {
        footprint.rows.map_or(footprint.size() as i128, |(pitch, width)| footprint.size() as i128 / pitch * width)
            as u64
    };
    let all: u64 = bound.footprints.iter().flatten().map(size).sum();
    let written: u64 = call.kernel.guard.written(&bound.footprints).map(size).sum();
    let most = work.saturating_mul(MAX_BYTES_PER_OPERATION);
    Traffic::bytes_left(written.min(most), (all - written).min(most), threads)
}
