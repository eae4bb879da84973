//! What follows from an attempt, and from the agent's judgement of a kernel.

use crate::action::{Action, Note, Slot};
use crate::loops::{Loop, LoopId, State};
use crate::policy::{Policy, Settings};
use crate::tuning::*;
use outboard_contract::Judgement;
use outboard_reason::{AgentReason, Reason, Scope, WorkerReason};
use std::time::Duration;

/// How an attempt ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The worker has already reported it [installed](Policy::installed), or [declined](Policy::decline) it.
    Compiled {
        why_it_escapes: Option<Reason>,
    },
    /// A trace only finds out that there could be a kernel.
    Traced,
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The call was about to end, or the program had stopped answering.
    TooLate,
    /// The call had work enough left, in too few iterations.
    TooFewIterations,
    TooLittleWork,
    /// It would take about this long, which the loop or the budget cannot afford yet.
    TooCostly(Duration),
    /// The cause may only be that the site cuts the loop's body in two.
    AtThisSite(Reason),
    /// The cause may only be that the loops inside were empty in this call.
    InThisCall(Reason),
    /// The proof has used up its time.
    OutOfTime(Reason),
    Declined(Reason),
}

impl<R: Into<Reason>> From<R> for Failure {
    fn from(reason: R) -> Failure {
        Failure::Declined(reason.into())
    }
}

impl Failure {
    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Failure::AtThisSite(reason)
            | Failure::InThisCall(reason)
            | Failure::OutOfTime(reason)
            | Failure::Declined(reason) => Some(reason),
            Failure::TooLate | Failure::TooFewIterations | Failure::TooLittleWork | Failure::TooCostly(_) => None,
        }
    }
}

/// One loop, while an event changes it.
struct Transition<'a> {
    own: &'a mut Loop,
    settings: Settings,
    actions: Vec<Action>,
}

impl Policy {
    pub fn conclude(&mut self, id: LoopId, outcome: Outcome, took: Duration) {
        self.change(id, |transition| transition.conclude(outcome, took));
    }

    /// An attempt has taken so long. Should the program end first, later runs begin it only if they can afford more.
    pub fn note_progress(&mut self, id: LoopId, took: Duration) {
        if let Some(own) = self.loops.get(&id).filter(|_| took >= QUICK_REFUSAL) {
            let cost = own.expected_waste.max(took + took / 2);
            self.actions.push((id, Action::Remember(Slot::TimeWasted, Note::TimeWasted(cost))));
        }
    }

    pub fn judged(&mut self, id: LoopId, judgement: Judgement) {
        self.change(id, |transition| transition.judged(judgement));
    }

    fn change(&mut self, id: LoopId, event: impl FnOnce(&mut Transition)) {
        let Some(own) = self.loops.get_mut(&id) else { return };
        let mut transition = Transition { own, settings: self.settings, actions: Vec::new() };
        event(&mut transition);
        self.actions.extend(transition.actions.into_iter().map(|action| (id, action)));
    }
}

impl Transition<'_> {
    fn conclude(&mut self, outcome: Outcome, took: Duration) {
        (self.own.is_proved, self.own.is_unfinished) = (false, false);
        let has_failed = matches!(&outcome, Outcome::Failed(failure) if !matches!(failure, Failure::TooCostly(_)));
        if has_failed && self.own.kernels == 0 {
            self.actions.push(Action::Remember(Slot::Status, Note::Hot));
        }
        self.count_waste(&outcome, took);
        match outcome {
            Outcome::Compiled { why_it_escapes } => {
                self.own.why_it_escapes = why_it_escapes;
                self.own.why_calls_missed = None;
                self.own.snapshots.clear();
            }
            Outcome::Traced => self.own.add_kernel(false),
            Outcome::Failed(Failure::TooCostly(_)) => {
                self.own.history.pop_front();
                if self.own.kernels == 0 {
                    self.own.state = State::Fresh;
                }
            }
            Outcome::Failed(failure) if self.own.kernels > 0 => self.further_kernel_failed(&failure),
            Outcome::Failed(failure) => self.first_kernel_failed(failure, took),
        }
        if !self.own.may_get_more_kernels() {
            self.actions.push(Action::Settle);
        }
    }

    fn count_waste(&mut self, outcome: &Outcome, took: Duration) {
        let had_wasted = self.own.wasted + self.own.expected_waste > Duration::ZERO || took >= QUICK_REFUSAL;
        let put_off =
            if let Outcome::Failed(Failure::TooCostly(cost)) = outcome { *cost + took } else { Duration::ZERO };
        let has_failed = matches!(outcome, Outcome::Failed(_));
        self.own.wasted = if has_failed { put_off.max(self.own.wasted + took) } else { Duration::ZERO };
        self.own.expected_waste = put_off;
        if had_wasted || self.own.wasted > Duration::ZERO {
            self.actions.push(Action::Remember(Slot::TimeWasted, Note::TimeWasted(self.own.wasted)));
        }
    }

    fn further_kernel_failed(&mut self, failure: &Failure) {
        self.own.heat = 0;
        self.own.history.pop_front();
        if let Some(reason) = failure.reason() {
            self.own.failures += 1;
            self.own.why_calls_missed = Some(reason.clone().within(Scope::SomeCalls));
        }
    }

    fn first_kernel_failed(&mut self, failure: Failure, took: Duration) {
        let own = &mut *self.own;
        own.had_small_call |= failure == Failure::TooLittleWork;
        match failure {
            Failure::AtThisSite(_) if own.has_another_site() => {
                own.site += 1;
                own.snapshots.clear();
                own.start_over();
            }
            Failure::InThisCall(_) if own.failures == 0 && own.shape.is_compound => self.try_another_call(&failure),
            Failure::InThisCall(reason) => self.refuse(reason, self.own.wasted * EARLY_RETRY_FACTOR),
            Failure::OutOfTime(reason) if took < LONGEST_PROOF_TIME => {
                let retry_after = own.time() + LEAST_RETRY_TIME;
                self.refuse(reason, LEAST_RETRY_TIME);
                self.own.retry_after = Some(retry_after);
            }
            Failure::AtThisSite(reason) | Failure::OutOfTime(reason) | Failure::Declined(reason) => {
                self.refuse(reason, LEAST_RETRY_TIME.max(self.own.wasted * RETRY_FACTOR));
            }
            Failure::TooLittleWork | Failure::TooLate
                if self.settings.is_patient && own.small_calls < PATIENT_SMALL_CALLS =>
            {
                own.small_calls += 1;
                own.start_over();
            }
            _ => self.try_another_call(&failure),
        }
    }

    /// Later runs try again once the loop has run for `retry_after`.
    fn refuse(&mut self, reason: Reason, retry_after: Duration) {
        self.actions.push(Action::ShareRefusal(reason.clone()));
        let took = self.own.wasted;
        if took >= QUICK_REFUSAL {
            let note = Note::Unproved { reason: reason.clone(), took, retry_after, is_of_this_command: true };
            self.actions.push(Action::Remember(Slot::Status, note));
        }
        self.own.decline(reason, None);
    }

    /// The snapshot may have come from the end of a long call, or from a short call among long ones.
    fn try_another_call(&mut self, failure: &Failure) {
        let own = &mut *self.own;
        own.caution.had_few_iterations = *failure == Failure::TooFewIterations;
        own.failures += 1;
        own.start_over();
        if own.failures >= MAX_FAILURES - 1 {
            // A loop that is too small sends the search outwards, and one that is declined sends it inwards.
            own.state = match failure {
                _ if !own.shape.is_compound => State::TooSmall,
                Failure::TooLittleWork | Failure::TooLate if own.had_small_call => State::TooSmall,
                Failure::TooFewIterations => State::Declined(WorkerReason::TooFewIterations.into()),
                _ => State::Declined(WorkerReason::CallsEndedTooSoon.into()),
            };
        }
    }

    /// With `holds_for`, later runs decline it too.
    fn decline(&mut self, reason: impl Into<Reason>, holds_for: Option<Duration>) {
        let reason = reason.into();
        if let Some(holds_for) = holds_for {
            self.actions.push(Action::Remember(Slot::Status, Note::Declined { reason: reason.clone(), holds_for }));
        }
        self.own.decline(reason, None);
    }

    fn judged(&mut self, judgement: Judgement) {
        match judgement {
            Judgement::Same { id, .. } => self.actions.push(Action::Remember(Slot::Trust(id), Note::Trusted(id))),
            Judgement::Differs { is_certain: true } => self.decline(AgentReason::KernelDiffers, Some(REFUTATION_LIFE)),
            Judgement::Differs { .. } => self.decline(AgentReason::KernelDiffersAmongThreads, Some(REFUSAL_LIFE)),
            Judgement::Incomparable => self.decline(AgentReason::KernelNotComparable, None),
            Judgement::EscapesTooOften => self.escaped_too_often(),
            Judgement::MetNans => {
                self.own.caution.has_nans = true;
                self.discard_kernels(Note::Hot);
            }
        }
    }

    /// The next kernel takes no branch to be rare that it could follow. If that escapes too, the nest is declined.
    fn escaped_too_often(&mut self) {
        if !std::mem::replace(&mut self.own.caution.has_escaped, true) {
            return self.discard_kernels(Note::Escaped { holds_for: REFUSAL_LIFE });
        }
        let cause = self.own.why_it_escapes.clone().unwrap_or(WorkerReason::LooksUpTableItWrites.into());
        let reason = cause.within(Scope::TooManyIterations);
        self.discard_kernels(Note::Declined { reason: reason.clone(), holds_for: REFUSAL_LIFE });
        self.own.state = State::Declined(reason);
    }

    /// The note takes the place of the first kernel in the cache.
    fn discard_kernels(&mut self, note: Note) {
        self.own.start_over();
        self.actions.push(Action::Remember(Slot::Kernel(0), note));
    }
}
