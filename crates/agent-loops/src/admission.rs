//! Decides whether a kernel may be considered for a call at all.

use crate::call::AdmittedCall;
use crate::clock::SystemClock;
use crate::kernel::LoopKernel;
use crate::outcome::Outcome;
use crate::verify::{Progress, Recorder};
use outboard_agent_mailbox as mailbox;
use outboard_agent_patch::{Context, sites};
use outboard_agent_process::session;
use outboard_chooser::QuickerTrial;
use outboard_contract::{Admitted, Judgement, Machine, Refusal};
use outboard_os::now;
use outboard_planner::Engine;
use std::sync::atomic::Ordering::Relaxed;

/// The error says what has come of the visit instead.
pub fn admit<'k>(
    kernel: &'k LoopKernel,
    context: &Context,
    recorder: Option<Recorder>,
) -> Result<AdmittedCall<'k>, Outcome> {
    let settings = session::settings().ok_or(Outcome::miss(0))?;
    let is_verifying = settings.verify.load(Relaxed);
    follow_comparison(kernel, context, is_verifying).map_or(Ok(()), Err)?;
    // The guard computes with floats too.
    if context.float_state().traps() {
        kernel.counters.trapping.fetch_add(1, Relaxed);
        return Err(Outcome::miss(0));
    }
    recorder.and_then(|recorder| replay(kernel, recorder)).map_or(Ok(()), Err)?;

    let since = now();
    let admitted = kernel.guard.admit(context).map_err(Outcome::Refused)?;
    end_trial(kernel, context, &admitted);
    let remaining = admitted.iterations.saturating_sub(kernel.guard.checks_ahead.into());
    let (work, least_work) = (kernel.guard.work(&admitted, remaining), settings.least_work.load(Relaxed));
    let must_compare = is_verifying || !kernel.is_trusted();
    // A short entry needs its kernel compared, even if no call is ever large enough for a launch.
    if remaining == 0 || work < least_work && !(must_compare && kernel.short.is_some()) {
        kernel.counters.too_small.fetch_add(1, Relaxed);
        return Err(Outcome::LeftToOriginal { visits: remaining, is_miss: remaining > 0 });
    }
    check_other_modules(kernel, &admitted)?;

    let is_timed = !must_compare && least_work > 0;
    let may_be_dropped = is_timed && !kernel.is_forced && !settings.patient.load(Relaxed);
    if may_be_dropped && kernel.measurements.is_kernel_slower() {
        return Err(kernel.drop_for(Judgement::Slower));
    }
    Ok(AdmittedCall { kernel, settings, admitted, remaining, work, since, is_verifying, must_compare, is_timed })
}

/// `None` if no comparison with the original is under way, or the visit may go on after one.
fn follow_comparison(kernel: &LoopKernel, context: &Context, is_verifying: bool) -> Option<Outcome> {
    match kernel.verifier.advance(&kernel.guard, &kernel.compiled.written, context) {
        Progress::Idle => None,
        Progress::Waiting(skippable) => Some(Outcome::CatchingUp { skippable }),
        Progress::Same(_) | Progress::Inconclusive if is_verifying => None,
        Progress::Same(engine) => {
            kernel.trust.grant(engine);
            (engine == Engine::Cpu).then_some(Outcome::Judged(Judgement::Same { id: kernel.id, as_recorded: false }))
        }
        Progress::Inconclusive => kernel.trust.has_run_out().then(|| kernel.drop_for(Judgement::Incomparable)),
        Progress::Differs { is_certain } => {
            kernel.counters.mismatches.fetch_add(1, Relaxed);
            (!is_verifying).then(|| kernel.drop_for(Judgement::Differs { is_certain }))
        }
    }
}

/// Trusts the kernel if it gives what the original was recorded to.
fn replay(kernel: &LoopKernel, recorder: Recorder) -> Option<Outcome> {
    recorder.replay(&kernel.guard, &kernel.compiled, |cell| kernel.is_predictable(cell)).then_some(())?;
    kernel.trust.grant(Engine::Cpu);
    Some(Outcome::Judged(Judgement::Same { id: kernel.id, as_recorded: true }))
}

/// The original may have been running against the clock since the last visit.
fn end_trial(kernel: &LoopKernel, context: &Context, admitted: &Admitted) {
    let ended = kernel.measurements.original.end(context.stack_pointer(), admitted.iterations, &SystemClock);
    if let Some(QuickerTrial { before, after }) = ended {
        // The run's counters hold the quickest trial of each kernel and process, so they get only the difference.
        kernel.counters.count_original(after.nanos.wrapping_sub(before.nanos), after.work.wrapping_sub(before.work));
    }
}

/// Another library may have taken the place of one whose function was inlined.
fn check_other_modules(kernel: &LoopKernel, admitted: &Admitted) -> Result<(), Outcome> {
    let is_there = |(base, evidence)| mailbox::try_with(|connection| sites::has_evidence(connection, base, evidence));
    match kernel.guard.modules(admitted).map(is_there).min() {
        // Another thread has the connection, so it cannot be told just now.
        Some(None) => Err(Outcome::pause(0)),
        Some(Some(false)) => Err(Outcome::Refused(Refusal::Changed)),
        _ => Ok(()),
    }
}
