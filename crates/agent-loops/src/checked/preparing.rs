//! When a checked loop is watched and planned, and for how long. The numbers are judgements.

use super::inner::Kernels;
use super::state::{CheckedLoop, Early, jumps};
use super::{allowance, refusal};
use crate::outcome::Outcome;
use outboard_agent_speculation::{Hindrance, Manner, Preparation, Thread};
use outboard_contract::CheckNews;
use outboard_os::now;
use outboard_reason::CheckReason;
use std::sync::atomic::Ordering::Relaxed;

/// So many observations may fail, since each may have met an odd iteration or the end of a call.
const MAX_FAILED_OBSERVATIONS: u32 = 3;
/// An observation is not begun with less time than this, or than the second if an earlier one has found the code.
const LEAST_OBSERVING_NANOS: u64 = 1_500_000;
const LEAST_REPLANNING_NANOS: u64 = 400_000;
/// On a lookout, it has time to find some thousands of instructions.
const LEAST_LOOKOUT_NANOS: u64 = 10_000_000;
/// No other loop is tried while one saves up for its first observation, so it does that only for this much.
const MOST_SAVED_NANOS: u64 = 5_000_000;
/// An observation has at least this if the loop is known to gain.
const TRUSTED_OBSERVING_NANOS: u64 = 16_000_000;
const MOST_OBSERVING_NANOS: u64 = 1_000_000_000;
/// What other loops have gained is not worth more than this, where the program waits meanwhile.
const MOST_HOLDING_UP_NANOS: u64 = 40_000_000;
const WATCHING_SLOWDOWN: u64 = 4;

impl CheckedLoop {
    pub(super) fn prepare(&mut self, thread: &Thread, kernels: &Kernels) -> Result<(), Early> {
        if self.speculation.needs_preparing() {
            let (manner, nanos) = match self.observing_nanos() {
                nanos if self.is_kept() => (Manner::Urgent, nanos),
                nanos if self.speculation.suits_lookout(thread) => {
                    (Manner::OnLookout, (nanos * allowance::lookout_one_in()).min(MOST_OBSERVING_NANOS))
                }
                nanos if self.is_trusted() => (Manner::HoldingUp, nanos),
                nanos => (Manner::HoldingUp, nanos.min(MOST_HOLDING_UP_NANOS)),
            };
            let least = match (manner, self.speculation.plans) {
                (Manner::OnLookout, _) => LEAST_LOOKOUT_NANOS,
                (_, 0) => LEAST_OBSERVING_NANOS,
                _ => LEAST_REPLANNING_NANOS,
            };
            if nanos < least {
                return Err(self.put_aside());
            }
            if !self.speculation.has_observed() {
                self.afford_first_look(thread, nanos, manner)?;
            }
            let (jumps, started) = (jumps().ok_or(Early::With(Outcome::pause(0)))?, now());
            let begun = self.speculation.begin_plan(Preparation {
                thread,
                jumps,
                kernel_sites: kernels.sites(),
                nanos,
                manner,
            });
            self.count_preparing(now() - started);
            self.log(|| format!("prepared in {} us: {begun:x?}", (now() - started) / 1000));
            begun.map_err(|hindrance| self.after_no_plan(hindrance))?;
            self.finish_plan(thread)?;
        }
        self.is_approved.then_some(()).ok_or(Early::With(Outcome::miss(0)))
    }

    fn observing_nanos(&self) -> u64 {
        match () {
            () if self.is_kept() => MOST_OBSERVING_NANOS,
            // Its first iterations may be far longer than most.
            () if self.is_known_to_gain => self.funds().max(TRUSTED_OBSERVING_NANOS << (2 * self.failed_observations)),
            () => self.funds(),
        }
        .min(MOST_OBSERVING_NANOS)
    }

    /// Nothing else is done with the loop while a helper makes its plan.
    pub(super) fn finish_plan(&mut self, thread: &Thread) -> Result<(), Early> {
        if !self.speculation.is_drafting() {
            return Ok(());
        }
        let started = now();
        let finished = self.speculation.finish_plan(thread);
        self.count_preparing(now() - started);
        allowance::spend(std::mem::take(&mut self.speculation.lookout_nanos) / allowance::lookout_one_in());
        if finished == Ok(false) {
            return Err(self.wait(CheckReason::NoSecondCore));
        }
        self.log(|| format!("planned: {finished:x?} {}", self.speculation.describe()));
        finished.map_err(|hindrance| self.after_no_plan(hindrance))?;
        (self.wager, self.trials, self.failed_observations, self.chunks_of_plan) = Default::default();
        if self.needs_approval {
            self.is_approved = false;
            self.tell(CheckNews::Translated(self.speculation.code()));
        }
        Ok(())
    }

    pub(super) fn count_preparing(&self, nanos: u64) {
        allowance::spend(nanos);
        self.counters.count_gain(0, nanos);
    }

    /// The original's time for one iteration costs nothing, and tells whether there is time to watch one.
    fn afford_first_look(&mut self, thread: &Thread, nanos: u64, manner: Manner) -> Result<(), Early> {
        self.tell_of_visit(None);
        let Some(iteration_nanos) = self.iteration_nanos.take().or(self.is_trusted().then_some(0)) else {
            self.trials.begin_alone(self.speculation.mark(thread), 1);
            return Err(Early::With(Outcome::pause(0)));
        };
        self.long_iterations += 1;
        let one_in = if manner == Manner::OnLookout { allowance::lookout_one_in() } else { 1 };
        match LEAST_OBSERVING_NANOS + WATCHING_SLOWDOWN * iteration_nanos {
            needed if needed <= nanos => Ok(()),
            // That may have been the last of its call, or an odd one.
            _ if self.long_iterations < MAX_FAILED_OBSERVATIONS => Err(Early::With(Outcome::pause(0))),
            needed if needed / one_in <= MOST_SAVED_NANOS => Err(self.save_up(needed / one_in)),
            _ => Err(Early::Refused(refusal::for_reason(CheckReason::IterationsTooLongToWatch))),
        }
    }

    fn after_no_plan(&mut self, hindrance: Hindrance) -> Early {
        if hindrance == Hindrance::Interrupted {
            return self.wait(CheckReason::NoSecondCore);
        }
        if hindrance == Hindrance::UnseenCode && !self.is_trusted() {
            return self.put_aside();
        }
        self.failed_observations += 1;
        let most_failures = MAX_FAILED_OBSERVATIONS * if self.is_forced() { 10 } else { 1 };
        let may_look_longer = self.is_known_to_gain && self.failed_observations <= MAX_FAILED_OBSERVATIONS;
        match hindrance {
            Hindrance::UnseenCode if may_look_longer => Early::With(Outcome::pause(0)),
            // Longer looks would hold up a loop inside that gains meanwhile, and whose gain will pay for them.
            Hindrance::LongIteration if may_look_longer && !allowance::HAS_ANY_GAINED.load(Relaxed) => {
                Early::With(Outcome::pause(0))
            }
            // Its first look has also paid for finding code.
            Hindrance::LongIteration if self.failed_observations == 1 && !self.is_trusted() => self.put_aside(),
            Hindrance::Dependence { .. }
            | Hindrance::LongIteration
            | Hindrance::UnseenCode
            | Hindrance::TooMuchCode
            | Hindrance::TooMuchMemory
            | Hindrance::Unavailable => Early::Refused(refusal::for_hindrance(hindrance)),
            _ if self.failed_observations >= most_failures => Early::Refused(refusal::for_hindrance(hindrance)),
            Hindrance::Ended { iterations } => Early::With(Outcome::pause(iterations)),
            _ => Early::With(Outcome::pause(0)),
        }
    }
}
