//! The state of one process's policy, and the events that only add to what it knows.

use crate::action::{Action, Note, Slot};
use crate::chain::Chains;
use crate::heat::{Heat, Stack};
use crate::loops::{Caution, Loop, LoopId, Shape, State};
use crate::tuning::{
    EARLY_RETRY_FACTOR, FREE_PROOF_TIME, LEAST_ALLOWANCE, LONGEST_PROOF_TIME, MINOR_ONE_IN, PROOF_TIME_BEHIND_CHECKS,
    SHORTEST_PROOF_TIME,
};
use outboard_contract::Snapshot;
use outboard_reason::{Reason, Scope};
use std::collections::BTreeMap;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default)]
pub struct Settings {
    /// One sample makes a loop hot.
    pub is_eager: bool,
    /// The program waits for the worker, so what an attempt costs decides nothing.
    pub is_patient: bool,
    /// No loop is proved, and each is run with checks at once.
    pub is_checking_only: bool,
}

#[derive(Default)]
pub struct Policy {
    pub(crate) settings: Settings,
    pub(crate) loops: BTreeMap<LoopId, Loop>,
    pub(crate) heat: Heat,
    pub(crate) chains: Chains,
    /// Until this tick, the agent can afford no checks that may not pay.
    pub(crate) checks_affordable_at: u64,
    /// Whether the agent has been given any kernel.
    pub(crate) has_kernels: bool,
    pub(crate) actions: Vec<(LoopId, Action)>,
}

/// What the worker needs to make a kernel for a loop.
pub struct Attempt {
    /// The kernel is for the first. The others show what varies.
    pub snapshots: Vec<Snapshot>,
    pub caution: Caution,
    /// How long compiling may take, if there is a limit.
    pub allowance: Option<Duration>,
    /// Whether this is the first kernel of a loop with a large share of the time.
    pub is_major: bool,
    /// The processor time that the proof may take.
    pub proof_time: Duration,
}

impl Policy {
    pub fn new(settings: Settings) -> Policy {
        Policy { settings, ..Policy::default() }
    }

    /// What the worker is to do, in order, because of the events since it last asked.
    pub fn take_actions(&mut self) -> Vec<(LoopId, Action)> {
        std::mem::take(&mut self.actions)
    }

    pub fn get(&self, id: LoopId) -> Option<&Loop> {
        self.loops.get(&id)
    }

    /// All samples so far.
    pub fn ticks(&self) -> u64 {
        self.heat.ticks
    }

    /// A loop must be added before any event names it. `refusal` is what is known against it without an attempt.
    pub fn add_loop(&mut self, id: LoopId, shape: Shape, refusal: Option<Reason>) {
        self.loops.insert(id, Loop::new(shape, refusal.map_or(State::Fresh, State::Declined)));
    }

    /// The loop's library has been unloaded.
    pub fn remove_loop(&mut self, id: LoopId) -> Option<Loop> {
        self.chains.retain(|_, chain| !chain.loops.contains(&id));
        self.loops.remove(&id)
    }

    pub fn sampled(&mut self, stack: &Stack, ticks: u64) {
        if self.heat.add(stack, ticks) {
            self.loops.values_mut().for_each(|own| own.heat /= 2);
        }
        for (depth, id) in stack.loops.iter().enumerate() {
            let Some(own) = self.loops.get_mut(id) else { continue };
            own.heat += ticks;
            own.ticks += ticks;
            own.retry_if_due();
            own.parent = depth.checked_sub(1).map(|outer| stack.loops[outer]).or(own.parent);
        }
    }

    /// `refusal` says why none of the loop's kernels took the call, if it has any.
    pub fn snapshot_arrived(&mut self, id: LoopId, snapshot: Snapshot, refusal: Option<Reason>) {
        let Some(own) = self.loops.get_mut(&id) else { return };
        if let Some(refusal) = refusal {
            own.why_calls_missed = Some(refusal.within(Scope::SomeCalls));
        }
        own.add_snapshot(snapshot);
    }

    /// The loop cannot have a kernel in this process, for a reason that no attempt would change.
    pub fn decline(&mut self, id: LoopId, reason: Reason) {
        self.loops.entry(id).and_modify(|own| own.decline(reason, None));
    }

    /// The cache has something about the loop. Says whether that is still of use.
    pub fn recall_loop(&mut self, id: LoopId, parent: Option<LoopId>) -> bool {
        let own = self.loops.get_mut(&id).filter(|own| !matches!(own.state, State::Declined(_)));
        own.map(|own| own.parent = parent).is_some()
    }

    /// Takes a note of an earlier run.
    pub fn recall_note(&mut self, id: LoopId, note: Note) {
        let Some(own) = self.loops.get_mut(&id) else { return };
        let is_open = !own.shape.is_placed && !self.settings.is_patient;
        match note {
            Note::Hot | Note::Unfinished => {
                own.is_unfinished = note == Note::Unfinished;
                self.watch(id);
            }
            Note::Escaped { .. } => own.caution.has_escaped = true,
            Note::Declined { reason, .. } if !own.shape.is_placed => own.decline(reason, None),
            Note::Unproved { reason, took, retry_after, is_of_this_command } if is_open && own.kernels == 0 => {
                let early = retry_after.min(took * EARLY_RETRY_FACTOR);
                own.decline(reason, Some(if is_of_this_command { retry_after } else { early }));
            }
            Note::Checked { site }
                if site < own.shape.sites.len() && !own.is_left_alone_by_user() && !own.shape.is_placed =>
            {
                own.checking.site = site;
                self.start_check(id, true);
            }
            Note::Unchecked { reason, retry_after } if is_open => self.recall_refusal(id, reason, retry_after),
            Note::Checked { .. } | Note::Unchecked { .. } | Note::Superseded => {}
            Note::TimeWasted(time) if !self.settings.is_patient => own.expected_waste = time,
            Note::Declined { .. } | Note::Unproved { .. } | Note::TimeWasted(_) | Note::Trusted(_) => {}
        }
    }

    /// The agent has been sent a kernel for the loop, at this one of its sites.
    pub fn installed(&mut self, id: LoopId, site: usize, streams: bool) {
        let Some(own) = self.loops.get_mut(&id) else { return };
        own.site = site;
        own.was_installed = true;
        own.add_kernel(streams);
        self.has_kernels = true;
        self.make_way_for_kernel(id);
        // The kernel takes over the work of the loops inside.
        for cooled in self.heat.loops_inside(id).chain([id]) {
            self.loops.entry(cooled).and_modify(|own| own.heat = 0);
        }
    }

    /// Starts an attempt on the loop that [`Policy::choose`] has just given. So much of the budget is `spare`.
    pub fn begin(&mut self, id: LoopId, spare: Duration) -> Attempt {
        let is_minor = self.is_minor(&self.loops[&id]);
        let own = self.loops.get_mut(&id).expect("the loop was just chosen");
        let is_limited = is_minor && !own.is_unfinished && !self.settings.is_patient;
        if own.kernels == 0 {
            own.state = State::Compiling;
            let note = if is_minor || own.is_unfinished { Note::Hot } else { Note::Unfinished };
            self.actions.push((id, Action::Remember(Slot::Status, note)));
        }
        own.time_at_attempt = own.time();
        let allowance = is_limited.then(|| own.time().max(LEAST_ALLOWANCE));
        let wanted = if own.is_retried || own.shape.is_placed { Duration::MAX } else { spare };
        let proof_time = wanted.clamp(SHORTEST_PROOF_TIME, LONGEST_PROOF_TIME);
        Attempt {
            snapshots: own.take_snapshots(),
            caution: own.caution,
            allowance,
            is_major: !is_limited && own.kernels == 0,
            proof_time,
        }
    }

    /// The attempt on the loop has its proof, and is compiling.
    pub fn note_proof(&mut self, id: LoopId) {
        self.loops.entry(id).and_modify(|own| own.is_proved = true);
    }

    /// Whether a proof that has taken so long is to be put off, since its loop has cooled or was never much. The budget
    /// is then kept for a loop that will last, as after a program's start.
    pub fn has_outstayed(&self, id: LoopId, took: Duration) -> bool {
        let deserved = |own: &Loop| {
            FREE_PROOF_TIME + own.time_at_attempt + (own.time() - own.time_at_attempt) * MINOR_ONE_IN as u32
        };
        let is_rationed = !self.settings.is_patient && !self.has_kernels;
        let is_in_the_way = |own: &Loop| !own.is_proved && took > FREE_PROOF_TIME && self.ticks_of_rival(id).is_some();
        let is_late = |own: &Loop| match own.is_unfinished && self.is_behind_checks(id) {
            true => !own.is_proved && took > PROOF_TIME_BEHIND_CHECKS,
            false => is_rationed && took > deserved(own) || is_in_the_way(own),
        };
        self.loops.get(&id).is_some_and(|own| !own.shape.is_placed && is_late(own))
    }

    /// The loop that a stack's samples count towards: the outermost that has a kernel, or else the first that was tried.
    pub fn accountable_loop(&self, stack: &Stack) -> Option<LoopId> {
        let first = |ids: &[LoopId], test: fn(&Loop) -> bool| {
            ids.iter().copied().find(|id| self.loops.get(id).is_some_and(test))
        };
        first(&stack.loops, |own| own.kernels > 0 || own.checking.is_running())
            .or_else(|| first(stack.inner(), |own| matches!(own.state, State::Declined(_) | State::Compiling)))
            .or_else(|| first(stack.inner(), |_| true))
    }

    /// Whether the loop has only a small share of the recent samples.
    pub(crate) fn is_minor(&self, own: &Loop) -> bool {
        MINOR_ONE_IN * own.heat < self.heat.total()
    }

    /// Asks for a snapshot of a fresh loop.
    pub(crate) fn watch(&mut self, id: LoopId) {
        let own = self.loops.get_mut(&id).filter(|own| own.state == State::Fresh && own.site < own.shape.sites.len());
        if let Some(own) = own {
            own.state = State::Watched { since_tick: self.heat.ticks };
            self.actions.push((id, Action::Watch { waits_for_sample: own.failures + own.small_calls > 0 }));
        }
    }
}
