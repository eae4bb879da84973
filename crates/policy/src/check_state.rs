//! How far a loop has come on the way to running with checks.

use outboard_reason::Reason;
use std::time::Duration;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Check {
    #[default]
    Untried,
    /// The agent has been asked how long an iteration takes, at this tick of the loop's.
    Surveying {
        since: u64,
    },
    /// The agent has been asked to run it. It has not been heard from since this tick, unless there is none.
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
    /// No call of a loop inside it is longer than this.
    pub(crate) iteration: Option<Duration>,
    pub(crate) has_gained_before: bool,
    /// Whether this run has told the cache of a try.
    pub(crate) is_noted: bool,
    pub(crate) ticks: u64,
    pub(crate) refusals: u32,
}

impl CheckState {
    /// Why it does not run with checks, if that has been tried.
    pub fn reason(&self) -> Option<Reason> {
        match &self.check {
            Check::Refused { reason, .. } => Some(reason.clone()),
            Check::Trying { obstacle, .. } => obstacle.clone(),
            Check::Untried | Check::Surveying { .. } | Check::Running { .. } => None,
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        matches!(self.check, Check::Running { .. })
    }

    pub fn is_active(&self) -> bool {
        matches!(self.check, Check::Surveying { .. } | Check::Trying { .. } | Check::Running { .. })
    }
}
