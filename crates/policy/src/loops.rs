//! What the policy knows of one loop.

use crate::check_state::CheckState;
use crate::tuning::{MAX_FAILURES, MAX_HISTORY, MAX_KERNELS, MAX_SNAPSHOTS, STUCK_HEAT};
use outboard_contract::{Snapshot, TICK_NANOS};
use outboard_reason::{AgentReason, Reason, WorkerReason};
use std::collections::VecDeque;
use std::time::Duration;

/// The address of the loop's header in its process.
pub type LoopId = u64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The places that can take a jump, best first.
    pub sites: Vec<SiteKind>,
    /// Whether it holds a loop or calls a function.
    pub is_compound: bool,
    /// Whether the user has named an engine for it.
    pub is_placed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteKind {
    OneInstruction,
    /// It cannot always be patched in a process that has threads.
    SeveralInstructions,
}

/// ```text
/// Fresh ── hot ──▶ Watched ── snapshot ──▶ Ready ── chosen ──▶ Compiling ──▶ Lifted, TooSmall or Declined
///   ▲                                                              │             │
///   └────────────── another site or call may do ───────────────────┘             │
///   └────────────── its kernel met NaNs, or escaped too often ───────────────────┘
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Fresh,
    /// Waiting for a snapshot.
    Watched {
        since_tick: u64,
    },
    Ready,
    Compiling,
    /// It has a kernel, and stays in this state while it gets more. `streams` says that the kernel uses each element
    /// only a few times, so that the loop around it may gain more.
    Lifted {
        streams: bool,
    },
    TooSmall,
    Declined(Reason),
}

/// What earlier attempts and kernels have taught, for the next attempt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Caution {
    /// A kernel has escaped too often, so no branch that can be followed may be taken as rare.
    pub has_escaped: bool,
    /// A kernel has met NaNs, so the order of all operands must be kept.
    pub has_nans: bool,
    /// The last snapshot had work enough, in too few iterations. The next is judged before it is proved.
    pub had_few_iterations: bool,
}

pub struct Loop {
    pub(crate) shape: Shape,
    pub(crate) state: State,
    /// Which of the sites is in use.
    pub(crate) site: usize,
    /// The loop that it lies in or is called in.
    pub(crate) parent: Option<LoopId>,
    /// The samples of its original code: the recent ones, and all.
    pub(crate) heat: u64,
    pub(crate) ticks: u64,
    /// Of calls that no kernel has been made for, latest first.
    pub(crate) snapshots: VecDeque<Snapshot>,
    /// Of calls that kernels were made for, latest first.
    pub(crate) history: VecDeque<Snapshot>,
    pub(crate) kernels: usize,
    /// Whether the agent has ever had a kernel for it. In a trace it never has.
    pub(crate) was_installed: bool,
    pub(crate) failures: usize,
    /// Snapshots with too little work left that were not counted as failures.
    pub(crate) small_calls: usize,
    /// Whether any snapshot has had too little work left. Those of small calls often have none at all.
    pub(crate) had_small_call: bool,
    pub(crate) caution: Caution,
    /// Time spent on attempts that gave no kernel.
    pub(crate) wasted: Duration,
    /// What the next attempt is expected to waste, going by an earlier run or by a kernel that was put off.
    pub(crate) expected_waste: Duration,
    /// If it is declined, the time of its own after which it is tried again.
    pub(crate) retry_after: Option<Duration>,
    pub(crate) is_retried: bool,
    /// Its time when the latest attempt began.
    pub(crate) time_at_attempt: Duration,
    /// Why some of its calls have no kernel.
    pub(crate) why_calls_missed: Option<Reason>,
    /// Why its latest kernel leaves a path to the original.
    pub(crate) why_it_escapes: Option<Reason>,
    /// Whether the attempt that is under way has its proof.
    pub(crate) is_proved: bool,
    /// Whether an earlier run has left an attempt on it unfinished, and this one has not yet made up for that.
    pub(crate) is_unfinished: bool,
    /// What last kept the worker from an attempt that was due.
    pub(crate) shortage: Option<WorkerReason>,
    pub(crate) checking: CheckState,
}

impl Loop {
    pub(crate) fn new(shape: Shape, state: State) -> Loop {
        Loop {
            shape,
            state,
            site: 0,
            parent: None,
            heat: 0,
            ticks: 0,
            snapshots: VecDeque::new(),
            history: VecDeque::new(),
            kernels: 0,
            was_installed: false,
            failures: 0,
            small_calls: 0,
            had_small_call: false,
            caution: Caution::default(),
            wasted: Duration::ZERO,
            expected_waste: Duration::ZERO,
            retry_after: None,
            is_retried: false,
            time_at_attempt: Duration::ZERO,
            why_calls_missed: None,
            why_it_escapes: None,
            is_proved: false,
            is_unfinished: false,
            shortage: None,
            checking: CheckState::default(),
        }
    }

    pub fn state(&self) -> &State {
        &self.state
    }

    /// The position of the site that is in use, among those of its [`Shape`].
    pub fn site(&self) -> usize {
        self.site
    }

    pub fn parent(&self) -> Option<LoopId> {
        self.parent
    }

    pub fn kernels(&self) -> usize {
        self.kernels
    }

    pub fn checking(&self) -> &CheckState {
        &self.checking
    }

    pub(crate) fn awaits_proof(&self) -> bool {
        matches!(self.state, State::Fresh | State::Watched { .. } | State::Ready | State::Compiling)
    }

    /// Why it has no kernel, or why some of its calls have none.
    pub fn reason(&self) -> Option<Reason> {
        Some(match &self.state {
            State::Declined(reason) => reason.clone(),
            State::TooSmall => AgentReason::CallsTooSmall.into(),
            _ if self.kernels > 0 => return self.why_calls_missed.clone(),
            State::Compiling => WorkerReason::EndedWhileCompiling.into(),
            State::Watched { .. } if self.has_wide_site() && self.heat > STUCK_HEAT => {
                WorkerReason::NoSiteAmongThreads.into()
            }
            State::Ready if self.shortage.is_none() && self.ticks > STUCK_HEAT => WorkerReason::OtherLoopsFirst.into(),
            _ => self.shortage.clone().unwrap_or(WorkerReason::RanTooBriefly).into(),
        })
    }

    /// What it has cost unaided.
    pub(crate) fn time(&self) -> Duration {
        Duration::from_nanos(self.ticks * TICK_NANOS)
    }

    pub(crate) fn has_wide_site(&self) -> bool {
        self.shape.sites.get(self.site) == Some(&SiteKind::SeveralInstructions)
    }

    pub(crate) fn has_another_site(&self) -> bool {
        self.site + 1 < self.shape.sites.len()
    }

    pub(crate) fn may_get_more_kernels(&self) -> bool {
        self.kernels < MAX_KERNELS && self.failures < MAX_FAILURES
    }

    pub(crate) fn is_left_alone_by_user(&self) -> bool {
        matches!(&self.state, State::Declined(why) if why.is(WorkerReason::Excluded) || why.is(WorkerReason::KeptByFlow))
    }

    pub(crate) fn add_snapshot(&mut self, snapshot: Snapshot) {
        self.snapshots.push_front(snapshot);
        self.snapshots.truncate(MAX_SNAPSHOTS);
        if matches!(self.state, State::Watched { .. }) {
            self.state = State::Ready;
        }
    }

    /// The snapshots for an attempt, which is made for the first of them.
    pub(crate) fn take_snapshots(&mut self) -> Vec<Snapshot> {
        let all: Vec<Snapshot> = self.snapshots.drain(..).chain(self.history.iter().cloned()).collect();
        self.history.push_front(all[0].clone());
        self.history.truncate(MAX_HISTORY);
        all
    }

    pub(crate) fn add_kernel(&mut self, streams: bool) {
        (self.state, self.retry_after) = (State::Lifted { streams }, None);
        self.kernels += 1;
    }

    pub(crate) fn decline(&mut self, reason: Reason, retry_after: Option<Duration>) {
        (self.state, self.retry_after) = (State::Declined(reason), retry_after);
    }

    pub(crate) fn retry_if_due(&mut self) {
        if self.retry_after.is_some_and(|after| self.time() >= after) {
            (self.retry_after, self.is_retried) = (None, true);
            self.snapshots.clear();
            self.start_over();
        }
    }

    /// Goes back to waiting for a snapshot, as if it had never had a kernel.
    pub(crate) fn start_over(&mut self) {
        self.state = State::Fresh;
        self.kernels = 0;
        self.history.clear();
    }
}
