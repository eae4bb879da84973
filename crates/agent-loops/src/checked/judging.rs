//! After a launch: whether to go on, to plan anew, or to give up. The numbers are judgements.

use super::allowance::HAS_ANY_GAINED;
use super::refusal;
use super::state::{CheckedLoop, Early};
use outboard_contract::CheckNews;
use outboard_reason::CheckReason;
use std::sync::atomic::Ordering::Relaxed;

/// A loop that has needed so many plans without gaining never will. One that gains may have more.
const MAX_PLANS_IN_VAIN: u32 = 8;
pub const MAX_PLANS: u32 = 48;
/// The loop around may do better if the threads are busy for less than so many percent of the time.
const GOOD_PERCENT_EACH: u64 = 80;
/// A loop that seems to lose goes on for this part of what it has gained, since a launch or a trial may have been odd.
const PROBATION_ONE_IN: u64 = 2;
/// A forced loop makes way for those around it after so many short calls in a row.
const MAX_FORCED_SHORT_CALLS: u32 = 12;

impl CheckedLoop {
    pub(super) fn judge(&mut self, threads: usize) -> Result<(), Early> {
        if self.is_forced() && self.short_calls > MAX_FORCED_SHORT_CALLS {
            return Err(Early::Refused(refusal::for_reason(CheckReason::CallsTooShortToShare)));
        }
        let most_plans = if self.has_gained || self.is_kept() { MAX_PLANS } else { MAX_PLANS_IN_VAIN };
        let pays = if self.settings.patient.load(Relaxed) { self.mostly_succeeds() } else { self.wager.pays() };
        self.doubtful_nanos *= u64::from(pays != Some(true));
        let is_on_probation = (PROBATION_ONE_IN * self.doubtful_nanos) as i64 <= self.gain_nanos;
        let is_losing = pays == Some(false) && !self.is_forced() && !is_on_probation;
        let leaves_threads_idle = self.wager.busy_percent() < GOOD_PERCENT_EACH * threads as u64;
        let needs_plan = is_losing || self.is_forced() && self.speculation.plans < MAX_PLANS_IN_VAIN;
        if self.speculation.plans < most_plans && self.speculation.consider_setbacks(needs_plan) {
            return Ok(());
        }
        if is_losing && !self.settings.verify.load(Relaxed) {
            self.counters.slower.fetch_add(1, Relaxed);
            return Err(Early::Refused(match self.speculation.hindrance() {
                Some(hindrance) => refusal::for_hindrance(hindrance),
                None if self.has_headroom && leaves_threads_idle => {
                    refusal::for_reason(CheckReason::CallsTooShortToShare)
                }
                None => refusal::for_reason(CheckReason::ChecksCostTooMuch),
            }));
        }
        let gains = pays == Some(true) || self.is_forced() && self.counters.chunks.load(Relaxed) > 0;
        let may_tell = !self.has_gained || self.wager.has_many_launches();
        let has_headroom = may_tell && !self.is_kept() && leaves_threads_idle;
        if gains && (!self.has_gained || has_headroom && !self.has_headroom) {
            (self.has_gained, self.has_headroom) = (true, has_headroom);
            HAS_ANY_GAINED.store(true, Relaxed);
            self.tell(CheckNews::Gains { has_headroom });
        }
        if self.can_go_on() { Ok(()) } else { Err(self.put_aside()) }
    }

    /// What stands for paying where times decide next to nothing.
    fn mostly_succeeds(&self) -> Option<bool> {
        const ENOUGH_CHUNKS: u64 = 32;
        let (chunks, discarded) = self.chunks_of_plan;
        // With more threads than cores, any loop may be slow.
        let is_hopeless = self.wager.is_hopeless() && !self.settings.exact_threads.load(Relaxed);
        (chunks + discarded >= ENOUGH_CHUNKS).then_some(chunks > discarded && !is_hopeless)
    }
}
