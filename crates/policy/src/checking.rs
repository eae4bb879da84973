//! Which loop to run with checks, where no proof has been found.
//!
//! A chain's loops are tried from the inside outwards, since watching a long iteration costs more than finding that a
//! call is short.

use crate::action::{Action, Note, Slot};
use crate::chain::Chain;
use crate::check_state::Check;
use crate::choice::{Measurements, Weakness};
use crate::heat::Stack;
use crate::loops::{Loop, LoopId, State};
use crate::policy::Policy;
use crate::tuning::*;
use outboard_contract::TICK_NANOS;
use outboard_reason::{CheckReason, Reason, WorkerReason};
use std::time::Duration;

enum Step {
    Survey(Vec<LoopId>),
    Check(LoopId),
    Deepen,
}

/// What a loop's kernels have done so far.
pub struct KernelRecord {
    pub time: Duration,
    pub launches: u64,
    pub saved_nanos: i64,
    pub is_parallel: bool,
}

impl KernelRecord {
    /// `None` unless they leave most of the cores' speed unused.
    pub fn weakness(&self, cores: usize) -> Option<Weakness> {
        let is_slow = 3 * self.saved_nanos < 2 * self.time.as_nanos() as i64 * (cores as i64 - 1);
        let calls_take = |most: Duration| self.time < most.saturating_mul(self.launches.try_into().unwrap_or(u32::MAX));
        match () {
            () if self.time < WORTH_WIDENING => None,
            () if calls_take(SHORTEST_CALL) || is_slow && calls_take(LONG_CALL) => Some(Weakness::ShortCalls),
            () => (is_slow && !self.is_parallel).then_some(Weakness::OneThread),
        }
    }
}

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

    /// If the loop's calls are short and one around it runs with checks or is waiting to: for how long that has run.
    /// A proof takes a core from that.
    pub(crate) fn ticks_of_rival(&self, id: LoopId) -> Option<u64> {
        let rival = |chain: &Chain| {
            let around = &chain.loops[..chain.loops.iter().position(|own| *own == id)?];
            let states = || around.iter().filter_map(|id| Some(&self.loops.get(id)?.checking));
            let rival = states().find(|state| matches!(state.check, Check::Trying { .. } | Check::Running { .. }))?;
            let has_short_calls = states().any(|state| state.iteration.is_some_and(|call| call < LONG_CALL));
            // The run that found that it gains has given the proofs their chance, or has noted those that it cut short.
            if rival.has_gained_before { Some(u64::MAX) } else { has_short_calls.then_some(rival.ticks) }
        };
        self.chains.values().filter(|_| !self.settings.is_patient).find_map(rival)
    }

    /// Whether the loop or one around it runs with checks, so that it gets few samples.
    pub(crate) fn is_behind_checks(&self, id: LoopId) -> bool {
        let is_running = |id: &LoopId| self.loops.get(id).is_some_and(|own| own.checking.is_running());
        let chains = self.chains.values().filter(|chain| chain.loops.contains(&id));
        is_running(&id) || chains.flat_map(|chain| chain.loops.iter().take_while(|own| **own != id)).any(is_running)
    }

    /// The loops that a run would try with checks.
    pub fn hot_without_proof(&self) -> impl Iterator<Item = LoopId> {
        let has_proof = |chain: &&Chain| {
            chain
                .loops
                .iter()
                .any(|id| self.loops.get(id).is_some_and(|own| matches!(own.state(), State::Lifted { .. })))
        };
        let is_hot = |id: &LoopId| {
            self.loops.get(id).is_some_and(|own| own.checking.ticks >= HOT.max(self.heat.ticks / CHECKED_ONE_IN))
        };
        let unproved = self.chains.values().filter(|chain| !has_proof(chain)).flat_map(|chain| &chain.loops);
        unproved.copied().filter(is_hot).collect::<std::collections::BTreeSet<_>>().into_iter()
    }

    fn chain_heat(&self, id: LoopId) -> u64 {
        self.chains.values().filter(|chain| chain.loops.contains(&id)).map(|chain| chain.heat).sum()
    }

    /// Asks the agent to try the loops that are due.
    pub fn choose_checks(&mut self, measured: &dyn Measurements) {
        self.end_silent_trials();
        if self.heat.ticks < self.checks_affordable_at {
            return;
        }
        let mut hot: Vec<(u64, u64)> =
            self.chains.iter().filter(|(_, chain)| chain.heat > 0).map(|(key, chain)| (chain.heat, *key)).collect();
        hot.sort_unstable_by(|a, b| b.cmp(a));
        for (_, key) in hot.into_iter().take(MAX_CHECKED_CHAINS).filter(|_| !measured.is_worker_in_the_way()) {
            match self.next_step(&self.chains[&key], measured) {
                Some(Step::Check(id)) => self.start_check(id, false),
                Some(Step::Survey(ids)) => ids.into_iter().for_each(|id| self.start_survey(id)),
                Some(Step::Deepen) => self.deepen(key),
                None => {}
            }
        }
    }

    /// The heat that a chain needs for a survey, and for a check. `None` while a kernel is on its way.
    fn least_heat(&self, chain: &Chain, measured: &dyn Measurements) -> Option<[u64; 2]> {
        let provable = || chain.provable.iter().filter_map(|id| self.loops.get(id));
        let mut with_kernels =
            chain.loops.iter().copied().filter(|id| self.loops.get(id).is_some_and(|own| own.kernels > 0)).peekable();
        Some(match () {
            () if self.settings.is_checking_only => [1; 2],
            () if with_kernels.peek().is_some() => {
                [if with_kernels.all(|id| measured.kernel_weakness(id).is_some()) { 0 } else { STILL_HOT }; 2]
            }
            () if provable().any(|own| own.is_proved) => return None,
            () if !provable().any(Loop::awaits_proof) => [if self.settings.is_patient { PATIENT_HOT } else { HOT }; 2],
            () if self.settings.is_patient => [STUCK_HEAT; 2],
            () => [HOT + 1, HOT + PROOF_TICKS],
        })
    }

    /// A few samples of a loop's own code must not hurry it past the proofs inside it.
    fn is_due_in_most_chains(&self, id: LoopId, measured: &dyn Measurements) -> bool {
        let heat = self.chain_heat(id);
        let waits = |chain: &&Chain| self.least_heat(chain, measured).is_none_or(|[_, least]| heat < least);
        let waiting = self.chains.values().filter(|chain| chain.loops.contains(&id)).filter(waits);
        waiting.map(|chain| chain.heat).sum::<u64>() <= heat / 3
    }

    fn next_step(&self, chain: &Chain, measured: &dyn Measurements) -> Option<Step> {
        let loops: Vec<(LoopId, &Loop)> =
            chain.loops.iter().map(|id| Some((*id, self.loops.get(id)?))).collect::<Option<_>>()?;
        let is_taken = |own: &Loop| {
            own.is_left_alone_by_user()
                || own.shape.is_placed
                || matches!(own.checking.check, Check::Trying { .. } | Check::Surveying { .. })
        };
        let running = loops.iter().position(|(_, own)| own.checking.is_running());
        let is_settled = running.is_some_and(|at| loops[at].1.checking.check == Check::Running { has_headroom: false });
        (!is_settled && !loops.iter().any(|(_, own)| is_taken(own))).then_some(())?;
        let [for_survey, for_check] = self.least_heat(chain, measured)?;
        let is_hot = |heat: u64, least: u64| {
            least == 0
                || running.is_some()
                || self.settings.is_checking_only
                || heat >= least && CHECKED_ONE_IN * heat >= self.heat.total()
        };
        // The calls of the loops inside are shorter still.
        let weakness = |(id, own): &(LoopId, &Loop)| measured.kernel_weakness(*id).filter(|_| own.kernels > 0);
        let too_short = loops.iter().position(|own| weakness(own) == Some(Weakness::ShortCalls));
        let mut open = self.candidates(&loops[..running.or(too_short).unwrap_or(loops.len())]);
        open.truncate(if running.is_some() { 1 } else { MAX_SURVEYED });
        open.retain(|at| {
            !measured
                .is_inside_library_calls(loops[*at].0, Duration::from_nanos(loops[*at].1.checking.ticks * TICK_NANOS))
        });
        let Some(outermost) = open.iter().min() else {
            return (running.is_none() && is_hot(chain.heat, for_check)).then_some(Step::Deepen);
        };
        let parent = |at: usize| {
            Some(loops[at.checked_sub(1)?])
                .filter(|(_, own)| !own.shape.sites.is_empty() && !self.settings.is_checking_only)
        };
        let unknown = open
            .iter()
            .filter_map(|at| parent(*at))
            .filter(|(_, own)| own.checking.iteration.is_none() && own.checking.check == Check::Untried);
        let unknown: Vec<LoopId> = unknown.map(|(id, _)| id).collect();
        if !unknown.is_empty() && open.len() > 1 {
            return is_hot(self.chain_heat(loops[*outermost].0), for_survey).then_some(Step::Survey(unknown));
        }
        let lasts = |at: &&usize, time: Duration| {
            parent(**at).and_then(|(_, own)| own.checking.iteration).is_none_or(|call| call >= time)
        };
        let next = open.iter().find(|at| lasts(at, LONG_CALL)).or(open.iter().find(|at| lasts(at, SHORTEST_CALL)));
        match next.map(|at| loops[*at].0) {
            Some(id) => {
                let is_due = for_check == 0 || self.is_due_in_most_chains(id, measured);
                (is_due && is_hot(self.chain_heat(id), for_check)).then_some(Step::Check(id))
            }
            None => is_hot(chain.heat, for_check).then_some(Step::Deepen),
        }
    }

    /// Their positions, the likeliest first. A loop with nothing inside it seldom does enough beside its accesses.
    fn candidates(&self, loops: &[(LoopId, &Loop)]) -> Vec<usize> {
        let is_refused =
            |own: &Loop| matches!(own.checking.check, Check::Refused { retry_at, .. } if own.checking.ticks < retry_at);
        // The same checks would cost as much in the loops around.
        let is_too_dense = |(_, own): &(LoopId, &Loop)| {
            own.shape.is_compound
                && is_refused(own)
                && own.checking.reason().is_some_and(|why| why.is(CheckReason::ChecksCostTooMuch))
        };
        let is_open = |at: &usize| {
            let (id, own) = loops[*at];
            !is_refused(own)
                && !self.is_mostly_settled(id, own)
                && !own.shape.sites.is_empty()
                && !matches!(own.state(), State::Declined(why) if why.is(WorkerReason::HoldsExcluded))
        };
        let mut open: Vec<usize> =
            (loops.iter().rposition(is_too_dense).unwrap_or(0)..loops.len()).rev().filter(is_open).collect();
        open.sort_by_key(|at| !loops[*at].1.shape.is_compound);
        open
    }

    /// Whether most of its time is in a loop that already keeps the threads busy.
    fn is_mostly_settled(&self, id: LoopId, own: &Loop) -> bool {
        let inside = self.chains.values().flat_map(|chain| chain.loops.iter().skip_while(|own| **own != id).skip(1));
        inside.filter_map(|inner| self.loops.get(inner)).any(|inner| {
            inner.checking.check == Check::Running { has_headroom: false }
                && 2 * inner.checking.ticks > own.checking.ticks
        })
    }

    fn start_survey(&mut self, id: LoopId) {
        self.loops.entry(id).and_modify(|own| own.checking.check = Check::Surveying { since: own.checking.ticks });
        self.actions.push((id, Action::Survey));
    }

    pub fn surveyed(&mut self, id: LoopId, iteration: Duration) {
        self.loops
            .entry(id)
            .and_modify(|own| (own.checking.check, own.checking.iteration) = (Check::Untried, Some(iteration)));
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
        own.checking.has_gained_before |= has_gained;
        self.actions.push((id, Action::Check { has_gained }));
    }

    fn end_silent_trials(&mut self) {
        let is_overdue = |own: &Loop| matches!(own.checking.check, Check::Trying { silent_since: Some(since), .. } if own.checking.ticks > since + SILENT_TICKS);
        for (id, own) in &mut self.loops {
            if matches!(own.checking.check, Check::Surveying { since } if own.checking.ticks > since + SURVEY_TICKS) {
                (own.checking.check, own.checking.iteration) = (Check::Untried, Some(Duration::MAX));
                self.actions.push((*id, Action::StopChecking { site: own.checking.site }));
            }
        }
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
            let is_spending = obstacle.is_none();
            own.checking.check = Check::Trying { silent_since: None, obstacle };
            is_spending.then(|| self.note_open_try(id));
        }
    }

    /// A verdict replaces the note. If the run ends without one, a short command must not pay for tries again and again.
    fn note_open_try(&mut self, id: LoopId) {
        let Some(own) = self.loops.get_mut(&id).filter(|own| !own.checking.has_gained_before) else { return };
        if !std::mem::replace(&mut own.checking.is_noted, true) {
            let note =
                Note::Unchecked { reason: CheckReason::ChecksNotTried.into(), retry_after: RESUMED_CHECKS_AFTER };
            self.actions.push((id, Action::Remember(Slot::Check, note)));
        }
    }

    pub fn check_gains(&mut self, id: LoopId, has_headroom: bool) {
        let Some(own) = self
            .loops
            .get_mut(&id)
            .filter(|own| matches!(own.checking.check, Check::Trying { .. } | Check::Running { .. }))
        else {
            return;
        };
        (own.checking.check, self.checks_affordable_at) = (Check::Running { has_headroom }, 0);
        self.actions.push((id, Action::Remember(Slot::Check, Note::Checked { site: own.checking.site })));
        // Its calls are short now, and so are the iterations around it.
        let chains = self.chains.values().filter(|chain| has_headroom && chain.loops.contains(&id));
        for outer in chains.flat_map(|chain| chain.loops.iter().take_while(|outer| **outer != id)) {
            if let Some(own) = self.loops.get_mut(outer)
                && own.checking.reason().is_some_and(|why| why.is(CheckReason::IterationsTooLongToWatch))
            {
                own.checking.check = Check::Untried;
            }
        }
    }

    pub fn check_unaffordable(&mut self, id: LoopId, wait: Duration) {
        self.checks_affordable_at = self.heat.ticks + ticks_in(wait) + 1;
        self.note_open_try(id);
        let check = Check::Refused { reason: CheckReason::ChecksNotTried.into(), retry_at: 0 };
        self.loops.entry(id).and_modify(|own| own.checking.check = check);
    }

    /// Later runs are told too, unless the cause is one that passes.
    pub fn check_refused(&mut self, id: LoopId, reason: Reason) {
        let Some(own) = self.loops.get_mut(&id) else { return };
        let state = &mut own.checking;
        let passes = [
            CheckReason::IterationsTooLongToWatch,
            CheckReason::NoSecondCore,
            CheckReason::OtherThreadsAwake,
            CheckReason::NoIterationBegan,
        ]
        .into_iter()
        .any(|cause| reason.is(cause));
        // The next run may have other options.
        let is_users = reason.is(WorkerReason::HoldsExcluded) || reason.is(WorkerReason::KeptByFlow);
        let is_soon =
            passes || reason.is(CheckReason::CallsTooShortToShare) || matches!(state.check, Check::Running { .. });
        let wait = if is_soon { SOON_CHECKED_AGAIN } else { LATER_CHECKED_AGAIN }
            .saturating_mul(1 << (if passes { 1 } else { 2 } * state.refusals.min(8)));
        let wait = if self.settings.is_checking_only {
            Duration::from_nanos(TICK_NANOS << state.refusals.min(20))
        } else {
            wait
        };
        if !passes && !is_users && state.refusals < 3 {
            self.actions.push((
                id,
                Action::Remember(Slot::Check, Note::Unchecked { reason: reason.clone(), retry_after: wait }),
            ));
        }
        (state.check, state.refusals) =
            (Check::Refused { reason, retry_at: state.ticks + ticks_in(wait) }, state.refusals + 1);
    }

    pub(crate) fn recall_refusal(&mut self, id: LoopId, reason: Reason, retry_after: Duration) {
        let has_gained = |own: &Loop| own.checking.has_gained_before || own.checking.is_running();
        if reason.is(CheckReason::ChecksNotTried) && !self.loops.values().any(has_gained) {
            self.checks_affordable_at = self.checks_affordable_at.max(ticks_in(retry_after));
        }
        if let Some(own) = self.loops.get_mut(&id).filter(|own| own.checking.check == Check::Untried) {
            (own.checking.check, own.checking.refusals) =
                (Check::Refused { reason, retry_at: ticks_in(retry_after) }, 1);
        }
    }

    /// A kernel has come for this loop, and may well be quicker than any checked one around it. Those are tried again if
    /// it turns out weak. One that gains goes on if this loop is a small part of it.
    pub(crate) fn make_way_for_kernel(&mut self, id: LoopId) {
        let ticks = self.loops.get(&id).map_or(0, |own| own.checking.ticks);
        let gives_way = |own: &&mut Loop| match own.checking.check {
            Check::Running { .. } => 2 * ticks >= own.checking.ticks || ticks == 0,
            ref check => matches!(check, Check::Trying { .. }),
        };
        for chain in self.chains.values_mut().filter(|chain| chain.loops.contains(&id)) {
            chain.heat = 0;
            for outer in chain.loops.iter().take_while(|outer| **outer != id) {
                if let Some(own) = self.loops.get_mut(outer).filter(gives_way) {
                    own.checking.check = Check::Untried;
                    self.actions.push((*outer, Action::StopChecking { site: own.checking.site }));
                    self.actions.push((*outer, Action::Remember(Slot::Check, Note::Superseded)));
                }
            }
        }
    }
}
