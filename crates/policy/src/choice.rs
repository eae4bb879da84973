//! Which loop to compile next.

use crate::budget::Budget;
use crate::heat::Stack;
use crate::loops::{Loop, LoopId, State};
use crate::policy::Policy;
use crate::tuning::*;
use outboard_contract::TICK_NANOS;
use outboard_reason::WorkerReason;
use std::time::Duration;

/// Why checks may do better than a loop's kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Weakness {
    /// In a loop around it.
    ShortCalls,
    /// In the loop itself too.
    OneThread,
}

/// What the agent has measured, apart from samples.
pub trait Measurements {
    /// The time spent in the loop's kernels so far, and in its launches with checks.
    fn kernel_time(&self, id: LoopId) -> Duration;
    fn kernel_weakness(&self, id: LoopId) -> Option<Weakness>;
    /// What is left of the worker's [`Budget`].
    fn spare_time(&self) -> Duration;
    /// Whether the program has no core to spare, and nothing has gained yet. It then loses about as much time as the
    /// worker uses, and a low priority does little for that: each new thread gets a whole turn.
    fn is_worker_in_the_way(&self) -> bool;
    /// Whether a loop with so little time is probably part of library calls that are hooked already.
    fn is_inside_library_calls(&self, id: LoopId, time: Duration) -> bool;
}

fn may_finish(own: &Loop, measured: &dyn Measurements) -> bool {
    own.is_unfinished && Budget::is_affordable(own.expected_waste, measured.spare_time())
}

impl Policy {
    /// The loop to compile now, if any. Also asks for the snapshots that will be needed next.
    pub fn choose(&mut self, measured: &dyn Measurements) -> Option<LoopId> {
        if self.settings.is_checking_only {
            return None;
        }
        let least_heat = if self.settings.is_eager { 1 } else { HOT };
        let hot: Vec<Stack> =
            self.heat.hot_stacks().into_iter().filter(|stack| self.is_wanted(stack, least_heat)).cloned().collect();
        let around_streams: Vec<LoopId> =
            self.loops.iter().filter_map(|(id, own)| self.parent_worth_trying(*id, own, measured)).collect();
        self.move_stalled_sites();
        let mut chosen = None;
        for stack in hot {
            let order: Vec<LoopId> = match self.loops[&stack.inner()[0]].state {
                State::TooSmall => stack.outer().iter().rev().copied().collect(),
                _ => stack.inner().to_vec(),
            };
            let is_under_kernel = stack.outer().iter().any(|id| self.loops[id].kernels > 0);
            let due = self.first_due(&order, if is_under_kernel { STILL_HOT } else { least_heat }, measured);
            chosen = chosen.or(due);
        }
        around_streams.iter().for_each(|id| self.watch(*id));
        chosen
            .or(around_streams.into_iter().find(|id| self.loops[id].state == State::Ready))
            .or_else(|| self.unfinished_behind_checks(measured))
    }

    /// Checks keep such a loop from ever becoming hot, though its kernel may be far quicker than they are.
    fn unfinished_behind_checks(&self, measured: &dyn Measurements) -> Option<LoopId> {
        let is_due = |(id, own): &(&LoopId, &Loop)| {
            own.state == State::Ready && may_finish(own, measured) && self.is_behind_checks(**id)
        };
        self.loops.iter().find(is_due).map(|(id, _)| *id)
    }

    fn is_wanted(&self, stack: &Stack, least_heat: u64) -> bool {
        stack.loops.iter().all(|id| self.loops.contains_key(id))
            && stack.inner().first().is_some_and(|id| self.loops[id].heat >= least_heat)
            && !stack.inner().iter().any(|id| self.loops[id].is_left_alone_by_user())
    }

    /// The loop around a streaming kernel that has run for a while. In a major loop the original's time counts too: a
    /// kernel that waits for memory may be no quicker, and then only a wider one can gain. So does the time for which
    /// the loop around has run with checks, which hides the loops inside it.
    fn parent_worth_trying(&self, id: LoopId, own: &Loop, measured: &dyn Measurements) -> Option<LoopId> {
        let parent = own.parent.filter(|_| own.was_installed && own.state == State::Lifted { streams: true })?;
        let around = self.loops.get(&parent)?;
        let doubt = if may_finish(around, measured) { Duration::ZERO } else { around.expected_waste.min(MAX_DOUBT) };
        let checked = if around.checking.is_running() { measured.kernel_time(parent) } else { Duration::ZERO };
        let unaided = Duration::from_nanos(if self.is_minor(own) { 0 } else { own.heat * TICK_NANOS });
        let time = measured.kernel_time(id) + unaided + checked;
        (time > WORTH_WIDENING + WIDENING_DOUBT_FACTOR * doubt).then_some(parent)
    }

    fn move_stalled_sites(&mut self) {
        let mut moved = Vec::new();
        for (id, own) in &mut self.loops {
            let is_stalled =
                matches!(own.state, State::Watched { since_tick } if self.heat.ticks >= since_tick + STALLED_TICKS);
            if is_stalled && own.has_wide_site() && own.has_another_site() {
                own.site += 1;
                own.state = State::Fresh;
                moved.push(*id);
            }
        }
        moved.into_iter().for_each(|id| self.watch(id));
    }

    /// Whether an attempt would probably cost more than it gains. Proofs take cores from kernels, so one that failed
    /// before waits until the loop has cost as much unaided.
    fn is_doubted(&self, id: LoopId, measured: &dyn Measurements) -> bool {
        let own = &self.loops[&id];
        let recent_time = Duration::from_nanos(own.heat * TICK_NANOS);
        self.has_kernels && recent_time < own.expected_waste.min(MAX_DOUBT)
            || own.time() < own.expected_waste && (self.is_minor(own) || !self.has_kernels)
            || self.shortage(own, measured).is_some()
            || measured.is_inside_library_calls(id, own.time())
            || !own.shape.is_placed && self.ticks_of_rival(id).is_some_and(|ticks| ticks > RIVALLED_TICKS)
    }

    /// What the worker lacks for an attempt.
    fn shortage(&self, own: &Loop, measured: &dyn Measurements) -> Option<WorkerReason> {
        let needs_reserve = self.is_minor(own) && measured.spare_time() < RESERVE;
        let lacks_budget = needs_reserve && (own.time() < WORTH_RESERVE || measured.spare_time().is_zero())
            || !Budget::is_affordable(own.expected_waste, measured.spare_time());
        let lacks_core = measured.is_worker_in_the_way() && !self.is_worth_disturbing(own);
        lacks_budget
            .then_some(WorkerReason::CompilingBudgetSpent)
            .or(lacks_core.then_some(WorkerReason::NoCoreToCompile))
    }

    fn is_worth_disturbing(&self, own: &Loop) -> bool {
        let is_dominant = 100 * own.heat >= DOMINANT_PERCENT * self.heat.total();
        is_dominant || own.shape.is_placed || own.time() >= own.time_at_attempt + WORTH_DISTURBING
    }

    /// Goes through a nest's loops in `order`, past those that have had their chance.
    fn first_due(&mut self, order: &[LoopId], mut least_heat: u64, measured: &dyn Measurements) -> Option<LoopId> {
        for (position, id) in order.iter().enumerate() {
            let own = &self.loops[id];
            if own.heat < least_heat {
                return None;
            }
            let (is_doubted, shortage) = (self.is_doubted(*id, measured), self.shortage(own, measured));
            let own = self.loops.get_mut(id)?;
            own.shortage = shortage.or(own.shortage.take());
            match own.state {
                State::Fresh | State::Watched { .. } | State::Ready if is_doubted => {}
                State::Fresh => {
                    order[position..].iter().take(WATCHED_AT_ONCE).for_each(|id| self.watch(*id));
                    return None;
                }
                State::Watched { since_tick } if self.heat.ticks < since_tick + WATCH_TICKS => return None,
                State::Ready => return Some(*id),
                State::Compiling => return None,
                State::Lifted { .. } if is_doubted => least_heat = STILL_HOT,
                State::Lifted { .. } if !own.snapshots.is_empty() && own.may_get_more_kernels() => return Some(*id),
                // In a trace, the kernel would have covered the loops inside.
                State::Lifted { .. } if !own.was_installed => return None,
                State::Lifted { .. } => least_heat = STILL_HOT,
                State::Watched { .. } | State::TooSmall | State::Declined(_) => {}
            }
        }
        None
    }
}
