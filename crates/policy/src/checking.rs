//! Which loop to run with checks, where no proof has been found.
//!
//! Each place that is sampled has a *chain*: the loops around it, with those of all its callers. They are tried from
//! the inside outwards, since watching a long iteration costs more than finding that a call is short.

use crate::action::{Action, Note, Slot};
use crate::choice::Measurements;
use crate::heat::Stack;
use crate::loops::{LoopId, State};
use crate::policy::Policy;
use crate::tuning::*;
use outboard_contract::TICK_NANOS;
use outboard_reason::{CheckReason, Reason, WorkerReason};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Check {
    #[default]
    Untried,
    /// The agent has been asked. It has not been heard from since this tick, unless there is none.
    Trying {
        silent_since: Option<u64>,
        obstacle: Option<Reason>,
    },
    Running {
        has_headroom: bool,
    },
    /// It is tried again once it has run for so many ticks in all.
    Refused {
        reason: Reason,
        retry_at: u64,
    },
}

#[derive(Default)]
pub struct CheckState {
    pub check: Check,
    /// Which of its sites is used.
    pub site: usize,
    ticks: u64,
    refusals: u32,
}

#[derive(Default)]
pub(crate) struct Chain {
    /// Outermost first.
    loops: Vec<LoopId>,
    /// Those that proofs are tried on first.
    provable: Vec<LoopId>,
    heat: u64,
    ticks: u64,
    /// Whether a sample has shown all of its callers, and how often a deeper one has been asked for.
    is_whole: bool,
    deepenings: u64,
}

/// By the innermost loop, or else by the function.
pub(crate) type Chains = BTreeMap<u64, Chain>;

fn ticks_in(time: Duration) -> u64 {
    (time.as_nanos() / u128::from(TICK_NANOS)) as u64
}

impl Policy {
    /// `further` are the loops around those of the stack. With `is_whole` there are no others.
    pub fn sampled_chain(&mut self, stack: &Stack, further: &[LoopId], is_whole: bool, ticks: u64) {
        if self.heat.ticks % COOLING_TICKS < ticks {
            self.chains.values_mut().for_each(|chain| chain.heat /= 2);
        }
        let chain = self.chains.entry(stack.loops.last().copied().unwrap_or(stack.function)).or_default();
        let loops = [further, &stack.loops].concat();
        if is_whole || !chain.loops.ends_with(&loops) {
            (chain.loops, chain.is_whole) = (loops, is_whole);
        }
        (chain.provable, chain.heat, chain.ticks) = (stack.inner().into(), chain.heat + ticks, chain.ticks + ticks);
        chain
            .loops
            .iter()
            .for_each(|id| self.loops.get_mut(id).into_iter().for_each(|own| own.checking.ticks += ticks));
    }

    fn chain_heat(&self, id: LoopId) -> u64 {
        self.chains.values().filter(|chain| chain.loops.contains(&id)).map(|chain| chain.heat).sum()
    }

    /// Asks the agent to try the loops that are due.
    pub fn choose_checks(&mut self, measured: &dyn Measurements) {
        self.end_silent_trials();
        let mut hot: Vec<(u64, u64)> =
            self.chains.iter().filter(|(_, chain)| chain.heat > 0).map(|(key, chain)| (chain.heat, *key)).collect();
        hot.sort_unstable_by(|a, b| b.cmp(a));
        for (_, key) in hot.into_iter().take(MAX_CHECKED_CHAINS).filter(|_| !measured.is_worker_in_the_way()) {
            match self.next_to_check(&self.chains[&key]) {
                Some(Some(id))
                    if measured.is_inside_library_calls(
                        id,
                        Duration::from_nanos(self.loops[&id].checking.ticks * TICK_NANOS),
                    ) => {}
                Some(Some(id)) => self.start_check(id, false),
                Some(None) => self.deepen(key),
                None => {}
            }
        }
    }

    /// `Some(None)` if the chain wants a loop and has none left.
    fn next_to_check(&self, chain: &Chain) -> Option<Option<LoopId>> {
        let loops: Vec<_> = chain.loops.iter().map(|id| Some((*id, self.loops.get(id)?))).collect::<Option<_>>()?;
        let is_left_alone = loops.iter().any(|(_, own)| own.is_left_alone_by_user() || own.shape.is_placed);
        let is_being_tried = loops.iter().any(|(_, own)| matches!(own.checking.check, Check::Trying { .. }));
        let least_heat = match () {
            () if self.settings.is_checking_only => 1,
            () if loops.iter().any(|(_, own)| own.kernels > 0) => STILL_HOT,
            () if chain.provable.iter().any(|id| self.loops[id].is_proved) => return None,
            () if chain.provable.iter().any(|id| self.loops[id].awaits_proof()) => {
                if self.settings.is_patient {
                    STUCK_HEAT
                } else {
                    HOT + PROOF_TICKS
                }
            }
            () => HOT,
        };
        (!is_left_alone && !is_being_tried).then_some(())?;
        let running = loops.iter().position(|(_, own)| matches!(own.checking.check, Check::Running { .. }));
        let has_headroom = |at: usize| loops[at].1.checking.check == Check::Running { has_headroom: true };
        running.is_none_or(has_headroom).then_some(())?;
        let outside = &loops[..running.unwrap_or(loops.len())];
        // A loop with nothing inside it is the least likely to have calls that are long enough.
        let (compound, simple): (Vec<_>, Vec<_>) = outside.iter().rev().partition(|(_, own)| own.shape.is_compound);
        let is_open = |(_, own): &&(LoopId, &crate::Loop)| {
            let is_due = match own.checking.check {
                Check::Refused { retry_at, .. } => own.checking.ticks >= retry_at,
                _ => true,
            };
            is_due
                && !own.shape.sites.is_empty()
                && !matches!(own.state(), State::Declined(why) if why.is(WorkerReason::HoldsExcluded))
        };
        let next = compound
            .into_iter()
            .chain(simple)
            .take(if running.is_some() { 1 } else { usize::MAX })
            .find(is_open)
            .map(|(id, _)| *id);
        let heat = next.map_or(chain.heat, |id| self.chain_heat(id));
        let is_hot = running.is_some()
            || heat >= least_heat && CHECKED_ONE_IN * heat >= self.heat.total()
            || self.settings.is_checking_only;
        (is_hot && (next.is_some() || running.is_none())).then_some(next)
    }

    fn deepen(&mut self, key: u64) {
        if let Some(chain) = self
            .chains
            .get_mut(&key)
            .filter(|chain| !chain.is_whole && chain.ticks >= HOT << (3 * chain.deepenings.min(12)))
        {
            chain.deepenings += 1;
            self.actions.push((key, Action::SampleDeeper));
        }
    }

    pub(crate) fn start_check(&mut self, id: LoopId, has_gained: bool) {
        let Some(own) = self.loops.get_mut(&id) else { return };
        own.checking.check = Check::Trying { silent_since: Some(own.checking.ticks), obstacle: None };
        self.actions.push((id, Action::Check { has_gained }));
    }

    fn end_silent_trials(&mut self) {
        let is_overdue = |own: &crate::Loop| matches!(own.checking.check, Check::Trying { silent_since: Some(since), .. } if own.checking.ticks > since + SILENT_TICKS);
        let overdue: Vec<LoopId> = self.loops.iter().filter(|(_, own)| is_overdue(own)).map(|(id, _)| *id).collect();
        overdue.into_iter().for_each(|id| self.check_blocked(id, CheckReason::NoIterationBegan.into()));
    }

    /// The loop's site cannot be patched, or is not reached.
    pub fn check_blocked(&mut self, id: LoopId, reason: Reason) {
        let Some(own) = self.loops.get_mut(&id) else { return };
        self.actions.push((id, Action::StopChecking { site: own.checking.site }));
        let is_wide = own.shape.sites.get(own.checking.site) == Some(&crate::SiteKind::SeveralInstructions);
        if (is_wide || !reason.is(CheckReason::NoIterationBegan)) && own.checking.site + 1 < own.shape.sites.len() {
            (own.checking.site, own.checking.check) = (own.checking.site + 1, Check::Untried);
        } else {
            own.checking.site = 0;
            self.check_refused(id, reason);
        }
    }

    pub fn check_visited(&mut self, id: LoopId, obstacle: Option<Reason>) {
        if let Some(own) = self.loops.get_mut(&id).filter(|own| matches!(own.checking.check, Check::Trying { .. })) {
            own.checking.check = Check::Trying { silent_since: None, obstacle };
        }
    }

    pub fn check_gains(&mut self, id: LoopId, has_headroom: bool) {
        let Some(own) = self.loops.get_mut(&id).filter(|own| matches!(own.checking.check, Check::Trying { .. })) else {
            return;
        };
        own.checking.check = Check::Running { has_headroom };
        self.actions.push((id, Action::Remember(Slot::Check, Note::Checked { site: own.checking.site })));
    }

    /// Later runs are told too, unless the cause is one that passes.
    pub fn check_refused(&mut self, id: LoopId, reason: Reason) {
        let Some(own) = self.loops.get_mut(&id) else { return };
        let state = &mut own.checking;
        let passes = [CheckReason::IterationsTooLongToWatch, CheckReason::NoIterationBegan]
            .into_iter()
            .any(|cause| reason.is(cause));
        let is_soon =
            passes || reason.is(CheckReason::CallsTooShortToShare) || matches!(state.check, Check::Running { .. });
        let wait = if is_soon { SOON_CHECKED_AGAIN } else { LATER_CHECKED_AGAIN }
            .saturating_mul(1 << (2 * state.refusals.min(8)));
        let wait = if self.settings.is_checking_only {
            Duration::from_nanos(TICK_NANOS << state.refusals.min(20))
        } else {
            wait
        };
        if !passes && state.refusals < 3 {
            self.actions.push((
                id,
                Action::Remember(Slot::Check, Note::Unchecked { reason: reason.clone(), retry_after: wait }),
            ));
        }
        (state.check, state.refusals) =
            (Check::Refused { reason, retry_at: state.ticks + ticks_in(wait) }, state.refusals + 1);
    }

    pub(crate) fn recall_refusal(&mut self, id: LoopId, reason: Reason, retry_after: Duration) {
        if let Some(own) = self.loops.get_mut(&id).filter(|own| own.checking.check == Check::Untried) {
            (own.checking.check, own.checking.refusals) =
                (Check::Refused { reason, retry_at: ticks_in(retry_after) }, 1);
        }
    }

    /// A kernel has come for this loop, and would never be entered from inside a checked one.
    pub(crate) fn make_way_for_kernel(&mut self, id: LoopId) {
        for chain in self.chains.values_mut().filter(|chain| chain.loops.contains(&id)) {
            chain.heat = 0;
            for outer in chain.loops.iter().take_while(|outer| **outer != id) {
                if let Some(own) = self
                    .loops
                    .get_mut(outer)
                    .filter(|own| matches!(own.checking.check, Check::Trying { .. } | Check::Running { .. }))
                {
                    own.checking.check = Check::Untried;
                    self.actions.push((*outer, Action::StopChecking { site: own.checking.site }));
                    self.actions.push((*outer, Action::Remember(Slot::Check, Note::Superseded)));
                }
            }
        }
    }
}

impl CheckState {
    /// Why it does not run with checks, if that has been tried.
    pub fn reason(&self) -> Option<Reason> {
        match &self.check {
            Check::Refused { reason, .. } => Some(reason.clone()),
            Check::Trying { obstacle, .. } => obstacle.clone(),
            Check::Untried | Check::Running { .. } => None,
        }
    }

    pub fn is_active(&self) -> bool {
        matches!(self.check, Check::Trying { .. } | Check::Running { .. })
    }
}
