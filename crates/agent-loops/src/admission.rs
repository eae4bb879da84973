//! Decides whether a kernel may be considered for a call at all.

use crate::call::AdmittedCall;
use crate::kernel::LoopKernel;
use crate::outcome::Outcome;
use crate::unaided::Unaided;
use crate::verify::{Progress, Recorder};
use outboard_agent_mailbox as mailbox;
use outboard_agent_patch::{Context, PatchedSite, sites};
use outboard_agent_process::session;
use outboard_agent_process::thread::helpers::threads_for;
use outboard_chooser::{Pick, Route};
use outboard_contract::{Admitted, Judgement, Refusal};
use outboard_planner::Engine;
use std::sync::atomic::Ordering::Relaxed;

/// The error says what has come of the visit instead.
pub fn admit<'k>(
    kernel: &'k LoopKernel,
    (site, unaided): (&PatchedSite, &'k Unaided),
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

    let admitted = kernel.guard.admit(context).map_err(Outcome::Refused)?;
    unaided.end(&kernel.guard, &admitted, context, Some(&kernel.contest));
    let remaining = admitted.iterations.saturating_sub(kernel.guard.checks_ahead.into());
    let (work, least_work) = (kernel.guard.work(&admitted, remaining), settings.least_work.load(Relaxed));
    let must_compare = is_verifying || !kernel.is_trusted();
    // A short entry needs its kernel compared, even if no call is ever large enough for a launch.
    if remaining == 0 || work < least_work && !(must_compare && kernel.short.is_some()) {
        kernel.counters.too_small.fetch_add(1, Relaxed);
        return Err(if remaining > 0 { Outcome::leave(remaining) } else { Outcome::pause(0) });
    }
    check_other_modules(kernel, &admitted)?;

    let threads = threads_for(settings, work);
    let mut call = AdmittedCall {
        kernel,
        unaided,
        has_copy: site.has_copy(),
        admitted,
        remaining,
        work,
        threads,
        pick: Pick::Run(Route::Team),
        is_verifying,
        must_compare,
    };
    if !must_compare && least_work > 0 {
        call.pick = kernel.contest.pick(call.entry(context), &unaided.rates);
    }
    // A kernel's comparison costs more than its first launches do.
    let may_compare = || is_verifying || kernel.is_kept || least_work == 0 || kernel.may_be_tried();
    if call.pick == Pick::Wait || must_compare && !may_compare() {
        kernel.counters.untried.fetch_add(1, Relaxed);
        return Err(call.leave());
    }
    Ok(call)
}

/// `None` if no comparison with the original is under way, or the visit may go on after one.
fn follow_comparison(kernel: &LoopKernel, context: &Context, is_verifying: bool) -> Option<Outcome> {
    match kernel.verifier.advance(&kernel.guard, &kernel.compiled.written, context) {
        Progress::Idle => None,
        Progress::Waiting(skippable) => Some(Outcome::CatchingUp { skippable }),
        Progress::Inconclusive if is_verifying => None,
        Progress::Same(engine) => {
            kernel.counters.count_comparison(false);
            (!is_verifying).then(|| kernel.trust.grant(engine))?;
            (engine == Engine::Cpu).then_some(Outcome::Judged(Judgement::Same { id: kernel.id, as_recorded: false }))
        }
        Progress::Inconclusive => kernel.trust.has_run_out().then(|| kernel.drop_for(Judgement::Incomparable)),
        Progress::Differs { is_certain } => {
            kernel.counters.count_comparison(true);
            (!is_verifying).then(|| kernel.drop_for(Judgement::Differs { is_certain }))
        }
    }
}

/// Trusts the kernel if it gives what the original was recorded to.
fn replay(kernel: &LoopKernel, recorder: Recorder) -> Option<Outcome> {
    kernel.grant_stake();
    recorder.replay(&kernel.guard, &kernel.compiled, |cell| kernel.is_predictable(cell)).then_some(())?;
    kernel.trust.grant(Engine::Cpu);
    kernel.counters.count_comparison(false);
    Some(Outcome::Judged(Judgement::Same { id: kernel.id, as_recorded: true }))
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
