//! The loop's kernel on an engine outside the program.

use super::compare::compare;
use super::{Visit, look_ahead};
use crate::call::{AdmittedCall, Cost};
use crate::outcome::Outcome;
use crate::verify;
use outboard_agent_offload::{Offload, Workload};
use outboard_agent_patch::Context;
use outboard_chooser::slices::Slice;
use outboard_chooser::{Bid, Way};
use outboard_os::now;

#[derive(Default)]
pub struct Offloaded;

fn with_workload<T>(call: &AdmittedCall, context: &Context, extent: Slice, ask: impl FnOnce(&Workload) -> T) -> T {
    ask(&Workload {
        sizes: &call.kernel.guard.sizes(&call.admitted, extent.iterations),
        work: extent.work,
        on_cores: &call.kernel.on_cores,
        float_state: context.float_state(),
        blocked_signals: context.blocked_signals,
    })
}

impl Way<Visit<'_>> for Offloaded {
    type Outcome = Outcome;

    fn bid(&self, visit: &Visit) -> Option<Bid> {
        // A new kernel is compared on the cores first.
        let call = visit.call.filter(|call| call.is_verifying || !call.must_compare)?;
        let offloader = call.kernel.offloader.as_ref()?;
        with_workload(call, visit.context, call.extent_of_bids(), |workload| offloader.bid(workload))
    }

    fn run(&self, visit: &mut Visit, bid: Bid) -> Option<Outcome> {
        let (call, context) = (visit.call?, &mut *visit.context);
        let (offloader, extent) = (call.kernel.offloader.as_ref()?, call.extent_of_bids());
        let offload = with_workload(call, context, extent, |workload| offloader.begin(workload, bid))?;
        if call.is_verifying {
            Some(compare(call, context, extent.iterations, Some(offload)).unwrap_or_else(|instead| instead))
        } else if call.kernel.trust.covers(offload.engine()) {
            launch(call, context, offload)
        } else {
            compare_first(call, context, offload)
        }
    }
}

/// A kernel is compared once on each engine. If that cannot be done now, the call is passed on.
fn compare_first(call: &AdmittedCall, context: &Context, offload: Offload) -> Option<Outcome> {
    let short = verify::short_length(call.remaining, call.work, offload.granule());
    let count = if offload.takes_whole_calls() { call.remaining } else { short };
    match compare(call, context, count, Some(offload)) {
        Ok(outcome) | Err(outcome @ Outcome::Judged(_)) => Some(outcome),
        Err(_) => None,
    }
}

fn launch(call: &AdmittedCall, context: &mut Context, offload: Offload) -> Option<Outcome> {
    let compiled = &call.kernel.compiled;
    let (mut bound, exposure) = call.bind(context, call.remaining, true).ok()?;
    // Another engine's results arrive in no particular order.
    if compiled.store_buffer.as_ref().is_some_and(|buffer| buffer.is_order_seen(exposure)) {
        return None;
    }
    let mut carried = call.carry(context, &mut bound).ok()?;
    if compiled.scans_for_nans() {
        // SAFETY: `bind` and `carry` have made the arguments.
        unsafe { compiled.scan_for_nans(&call.request(context, call.work, None), &bound) }.ok()?;
    }
    let (guard_nanos, started) = (context.clock.nanos_so_far(), now());
    let done = look_ahead::run_launches(call, offload, context, &mut carried.after)?;
    let (kernel_nanos, work) = (now() - started, call.kernel.guard.work(&call.admitted, done.iterations));
    call.advance(context, done.iterations, &carried, done.flags);
    let gain_nanos = call.judge(context, Cost { work, guard_nanos, kernel_nanos, lost_nanos: 0, scattered_bytes: 0 });
    Some(Outcome::Launched { has_more: done.iterations < call.remaining, errno: None, gain_nanos })
}
