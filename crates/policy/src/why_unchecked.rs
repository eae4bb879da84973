//! Which of the refusals in a chain tells the user why a loop does not run with checks.

use crate::check_state::Check;
use crate::loops::LoopId;
use crate::policy::Policy;
use outboard_reason::{CheckReason, Reason, Scope};

/// Whether it says only that another level of the chain had to be tried.
fn is_about_level(reason: &Reason) -> bool {
    [CheckReason::CallsTooShortToShare, CheckReason::IterationsTooLongToWatch, CheckReason::NoIterationBegan]
        .into_iter()
        .any(|cause| reason.is(cause))
}

impl Policy {
    /// `None` if it runs with checks, or if they have not been tried.
    pub fn why_unchecked(&self, id: LoopId) -> Option<Reason> {
        let own = self.loops.get(&id)?;
        match &own.checking.check {
            Check::Untried if own.kernels == 0 => self.refusal_nearby(id, Scope::LoopAround),
            Check::Refused { reason, .. } if is_about_level(reason) => {
                let is_short = reason.is(CheckReason::CallsTooShortToShare);
                let around = if is_short { Scope::LoopAroundShortCalls } else { Scope::LoopAround };
                self.refusal_nearby(id, around).or(own.checking.reason())
            }
            _ => own.checking.reason(),
        }
    }

    /// In the chain that has most of the loop's time.
    fn refusal_nearby(&self, id: LoopId, scope_around: Scope) -> Option<Reason> {
        let chain = self.chains.values().filter(|chain| chain.loops.contains(&id)).max_by_key(|chain| chain.ticks)?;
        let at = chain.loops.iter().position(|own| *own == id)?;
        let inside = chain.loops[at + 1..].iter().map(|other| (other, Scope::LoopInside));
        let around = chain.loops[..at].iter().rev().map(|other| (other, scope_around));
        inside.chain(around).find_map(|(other, scope)| {
            let reason = self.loops.get(other)?.checking.reason().filter(|reason| !is_about_level(reason))?;
            Some(reason.within(scope))
        })
    }
}
