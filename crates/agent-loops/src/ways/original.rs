//! The loop's own code. It runs when nothing else can, and now and then in order to be timed.

use super::Visit;
use crate::call::AdmittedCall;
use crate::clock::SystemClock;
use crate::outcome::Outcome;
use outboard_agent_patch::Context;
use outboard_chooser::{Bid, Trial, Way};
use outboard_contract::Machine;
use outboard_planner::Engine;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
pub struct Original;

fn trial(call: &AdmittedCall, context: &Context) -> Trial {
    let remaining = call.admitted.iterations;
    let iterations = Trial::length(remaining, call.work);
    let work = call.kernel.guard.work(&call.admitted, iterations);
    Trial { stack_pointer: context.stack_pointer(), remaining, iterations, work }
}

impl Way<Visit<'_>> for Original {
    type Outcome = Outcome;

    fn bid(&self, visit: &Visit) -> Option<Bid> {
        let Some(call) = visit.call else { return Some(Bid::LastResort) };
        let (kernel, context) = (call.kernel, &*visit.context);
        let total_work = call.work.saturating_add(kernel.counters.work.load(Relaxed));
        if call.is_timed && kernel.measurements.is_trial_due(total_work, || trial(call, context), &SystemClock) {
            return Some(Bid::Trial);
        }
        // The user wants the kernel on another engine, so the cores do not stand in while that gets ready.
        let is_waiting =
            kernel.offloader.as_ref().is_some_and(|offloader| offloader.is_awaited(context.blocked_signals));
        Some(if is_waiting { Bid::Required { engine: Engine::Cpu } } else { Bid::LastResort })
    }

    fn run(&self, visit: &mut Visit, bid: Bid) -> Option<Outcome> {
        let Some(call) = visit.call.filter(|_| bid == Bid::Trial) else { return Some(Outcome::miss(0)) };
        let trial = trial(call, visit.context);
        let visits = trial.iterations * call.kernel.guard.period - 1;
        let has_begun = call.kernel.measurements.original.begin(trial, &SystemClock);
        Some(Outcome::pause(if has_begun { visits } else { 0 }))
    }
}
