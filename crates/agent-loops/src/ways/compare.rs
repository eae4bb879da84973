//! Runs a kernel on copies of its arrays, for the original to catch up with.

use crate::call::AdmittedCall;
use crate::launch::cells;
use crate::launch::shadow::{CopyRequest, Filling, Shadow};
use crate::outcome::Outcome;
use crate::verify::Prediction;
use outboard_agent_offload::Offload;
use outboard_agent_patch::Context;
use outboard_chooser::slices::{self, Slice};
use outboard_contract::Judgement;
use outboard_os::{now, thread_time};
use outboard_planner::Engine;

/// Runs up to `count` iterations, on the offload's engine or else on the cores. The error says what has come of the
/// visit if no comparison could be begun.
pub fn compare(
    call: &AdmittedCall,
    context: &Context,
    count: u64,
    offload: Option<Offload>,
) -> Result<Outcome, Outcome> {
    let kernel = call.kernel;
    let slice = kernel.slice(&call.admitted, count.min(call.most_iterations()), slices::NO_LIMIT, 1);
    match kernel.verifier.begin(&kernel.guard, context, || predict(call, context, slice, offload)) {
        Some(begun) => begun.map(|()| Outcome::pause(0)),
        // Another thread is comparing.
        None => Ok(Outcome::miss(0)),
    }
}

fn predict(
    call: &AdmittedCall,
    context: &Context,
    slice: Slice,
    offload: Option<Offload>,
) -> Result<Prediction, Outcome> {
    let (kernel, Slice { iterations, work }) = (call.kernel, slice);
    let (mut bound, exposure) = call.bind(context, iterations, true)?;
    let carried = call.carry(context, &mut bound)?;
    let (in_place, is_seen_by_others) = (bound.clone(), exposure.is_seen_by_others());
    // Others may change the cells between those that the nest writes.
    let filling = if is_seen_by_others { Filling::ValuesTwice } else { Filling::Values };
    let before_copying = thread_time();
    let arrays = CopyRequest::for_written_arrays(&kernel.guard, filling);
    // SAFETY: `bind` has found the arrays readable.
    let shadow = unsafe { Shadow::new(&mut bound, &arrays, None) }.ok_or_else(|| {
        if kernel.trust.has_run_out() { kernel.drop_for(Judgement::Incomparable) } else { call.leave() }
    })?;
    // As many threads as the launches after it will have.
    let request = call.request(context, if call.is_verifying { work } else { call.work }, None);
    let started = now();
    let failed = |failure| call.after_failure(context, failure, iterations, thread_time() - before_copying);

    let mut elsewhere = None;
    if let Some(offload) = offload {
        let engine = offload.engine();
        // SAFETY: `bind` and `carry` have made the arguments, and the copies are as large as the arrays.
        let flags = unsafe {
            kernel.compiled.scan_for_nans(&request, &bound).map_err(failed)?;
            if call.is_verifying {
                offload.run_once(&bound.arguments, work)
            } else {
                offload.run_uncounted(&bound.arguments, work)
            }
        };
        // The kernel is trusted on the cores already, so there is nothing to compare there.
        if flags.is_none() && !call.is_verifying {
            return Err(Outcome::pause(0));
        }
        elsewhere = flags.map(|flags| (engine, flags));
    }
    let (engine, flags) = match elsewhere {
        Some(ended) => ended,
        // SAFETY: as above.
        None => (Engine::Cpu, unsafe { kernel.compiled.launch(&request, &mut bound) }.map_err(failed)?.flags),
    };
    if call.is_verifying && engine == Engine::Cpu {
        call.note_launch_on_cores(now() - started, 0, work);
    }

    let mut cells = cells::changes(&kernel.guard, context, iterations, &carried.after);
    cells.retain(|change| kernel.is_predictable(change.cell));
    Ok(Prediction {
        engine,
        iterations,
        work,
        shadow,
        in_place,
        cells,
        flags: flags | context.raised(),
        inputs: kernel.guard.memory_inputs(&call.admitted).collect(),
        is_seen_by_others,
    })
}
