//! What is known of a loop that runs with checks, and what it may spend. The numbers are judgements.

use super::allowance;
use super::inner::InnerKernel;
use super::trials::Trials;
use crate::outcome::Outcome;
use outboard_agent_mailbox::{self as mailbox, Connection};
use outboard_agent_patch::sites;
use outboard_agent_process::session;
use outboard_agent_speculation::{Expectation, Jump, Mark, Scope, Speculation};
use outboard_chooser::Wager;
use outboard_contract::{CheckNews, CheckOrder, ToWorker};
use outboard_os::now;
use outboard_reason::Reason;
use outboard_shared_memory::session::{Counters, Header};
use std::sync::atomic::Ordering::Relaxed;

/// What it takes to put a loop's jump in and take it out again.
pub const PATCHING_NANOS: u64 = 40_000;
/// Once the allowance has run out, tries wait until there is enough to get somewhere.
const USEFUL_NANOS: i64 = 2_500_000;

/// The original is running the iterations of a launch that was taken back.
pub struct Comparison {
    pub(super) expectation: Expectation,
    pub(super) mark: Mark,
    pub(super) visits_left: u64,
    pub(super) handlers_run: u64,
}

pub struct CheckedLoop {
    pub(super) site: u64,
    pub(super) speculation: Speculation,
    pub(super) counters: &'static Counters,
    pub(super) settings: &'static Header,
    /// Gives those of all the process's loops.
    pub(super) list_kernels: fn(&Connection) -> Vec<InnerKernel>,
    pub(super) wager: Wager,
    pub(super) trials: Trials,
    pub(super) comparison: Option<Comparison>,
    pub(super) is_survey: bool,
    pub(super) wants_log: bool,
    pub(super) needs_approval: bool,
    pub(super) is_approved: bool,
    /// In an earlier run, and in this one.
    pub(super) is_known_to_gain: bool,
    pub(super) has_gained: bool,
    pub(super) has_headroom: bool,
    /// What all launches have gained. A loss is negative.
    pub(super) gain_nanos: i64,
    /// What launches have taken since it was last found to pay.
    pub(super) doubtful_nanos: u64,
    pub(super) promising_launches: u32,
    /// Whether it has been stopped before a verdict, and waits for another order.
    pub(super) is_aside: bool,
    /// What the worker was last told about a visit.
    pub(super) told: Option<Option<Reason>>,
    /// What the original has taken for one iteration, before there was a plan.
    pub(super) iteration_nanos: Option<u64>,
    /// Those that have been committed and discarded since the latest plan.
    pub(super) chunks_of_plan: (u64, u64),
    pub(super) failed_observations: u32,
    pub(super) long_iterations: u32,
    pub(super) short_calls: u32,
    pub(super) first_short_call: u64,
    pub(super) waits: u32,
}

/// What has come of a step of a visit, if the visit ends with it.
pub enum Early {
    With(Outcome),
    Refused(CheckNews),
}

pub fn jumps() -> Option<Vec<Jump>> {
    mailbox::try_with(|connection| sites::jumps(connection))
}

impl CheckedLoop {
    pub fn new(order: &CheckOrder, list_kernels: fn(&Connection) -> Vec<InnerKernel>) -> Option<CheckedLoop> {
        let (settings, base) = (session::settings()?, order.module_base);
        let code = order.code.iter().map(|offsets| base + offsets.start..base + offsets.end).collect();
        let scope = Scope { site: base + order.site.offset, code, has_calls: order.has_calls };
        allowance::spend(PATCHING_NANOS);
        Some(CheckedLoop {
            site: scope.site,
            speculation: Speculation::new(
                scope,
                Some(settings.chunk_iterations.load(Relaxed)).filter(|most| *most > 0),
            ),
            counters: session::counters(order.counters)?,
            settings,
            list_kernels,
            wager: Wager::default(),
            trials: Trials::default(),
            comparison: None,
            is_survey: order.is_survey,
            wants_log: order.wants_log,
            needs_approval: order.needs_approval,
            is_approved: true,
            is_known_to_gain: order.has_gained,
            has_gained: false,
            has_headroom: false,
            gain_nanos: 0,
            doubtful_nanos: 0,
            promising_launches: 0,
            is_aside: false,
            told: None,
            iteration_nanos: None,
            chunks_of_plan: (0, 0),
            failed_observations: 0,
            long_iterations: 0,
            short_calls: 0,
            first_short_call: 0,
            waits: 0,
        })
    }

    /// What a site has after an order, which is `None` to stop. What has been learnt of the loop is kept.
    pub fn succeed(old: Option<Box<Self>>, order: Option<Box<Self>>) -> Option<Box<Self>> {
        let Some(mut old) = old.filter(|old| old.speculation.has_observed()) else { return order };
        match order {
            // A kernel has come for a loop inside.
            None if !old.is_aside => old.speculation.plan_again(),
            Some(survey) if survey.is_survey => return Some(survey),
            _ => {}
        }
        old.is_aside = order.is_none();
        (old.trials, old.comparison, old.told, old.has_gained, old.waits) = (Trials::default(), None, None, false, 0);
        Some(old)
    }

    pub fn is_aside(&self) -> bool {
        self.is_aside
    }

    /// Whether what it spends is likely to be repaid, or decides nothing.
    pub(super) fn is_trusted(&self) -> bool {
        self.is_kept() || self.is_known_to_gain
    }

    fn credit(&self) -> i64 {
        if self.speculation.plans > 0 { allowance::credit(self.gain_nanos, self.promising_launches) } else { 0 }
    }

    /// What it may still lose.
    pub(super) fn funds(&self) -> u64 {
        (allowance::balance() + self.credit()).max(0) as u64
    }

    pub(super) fn can_go_on(&self) -> bool {
        self.has_gained || self.is_trusted() || self.funds() > 0
    }

    pub(super) fn put_aside(&mut self) -> Early {
        self.save_up(0)
    }

    /// It rests until its funds are at least this.
    pub(super) fn save_up(&mut self, nanos: u64) -> Early {
        self.is_aside = true;
        let wanted = (USEFUL_NANOS << self.failed_observations.min(2)).max(nanos as i64);
        Early::Refused(CheckNews::Unaffordable { wait_nanos: allowance::wait_nanos(wanted - self.credit()) })
    }

    pub fn speed_percent(&self) -> Option<u64> {
        self.wager.speed_percent().filter(|_| self.has_gained)
    }

    pub fn is_with_helper(&self) -> bool {
        self.speculation.is_with_helper()
    }

    pub fn is_comparing(&self) -> bool {
        self.comparison.is_some()
    }

    pub fn is_timing(&self) -> bool {
        self.trials.awaits_visit()
    }

    pub fn is_counting(&self) -> bool {
        self.comparison.is_some() || self.trials.is_counting()
    }

    /// Tests have it run whether or not it pays.
    pub(super) fn is_forced(&self) -> bool {
        self.settings.chunk_iterations.load(Relaxed) > 0
    }

    /// Whether what it costs decides nothing.
    pub(super) fn is_kept(&self) -> bool {
        self.is_forced() || self.settings.patient.load(Relaxed) || self.settings.verify.load(Relaxed)
    }

    pub(super) fn tell(&self, news: CheckNews) {
        mailbox::report(&ToWorker::Checked { site: self.site, news });
    }

    pub(super) fn log(&self, line: impl FnOnce() -> String) {
        if self.wants_log {
            self.tell(CheckNews::Log(format!("at {} us, {}", now() / 1000 % 100_000_000, line())));
        }
    }

    pub(super) fn tell_of_visit(&mut self, obstacle: Option<Reason>) {
        if self.told.as_ref() != Some(&obstacle) && !self.has_gained {
            self.told = Some(obstacle.clone());
            self.tell(CheckNews::Visited(obstacle));
        }
    }
}
