//! Takes the chunks in order, and accepts each that has run as the original would have.

use crate::chunk::{Progress, Setting};
use crate::dispatch::Ending;
use crate::output::Unsent;
use crate::rehearsal::Undo;
use crate::safeguard::Safeguard;
use crate::seat::{Work, unlikely_value};
use crate::setback::Setback;
use crate::state::{State, value_at};
use crate::summary::Summary;
use crate::validation::{Footprint, Relation};
use outboard_agent_process::mappings::Mappings;
use outboard_os::now;
use outboard_translate::interface::Stop;
use outboard_translate::{Barrier, Guess, NodeId, Replay, Span, Stores};
use std::ops::Range;

/// A launch ends once running chunks again has cost this much, and one part in so many of the rest. The cause may be
/// one that another plan would not have.
const BEARABLE_NANOS: u64 = 200_000;
const BEARABLE_ONE_IN: u64 = 8;
/// A launch's last chunks, of about so long, stand for the iterations that come after it.
const TAIL_NANOS: u64 = 1_500_000;

/// A chunk that was only timed, with the iterations that lie between it and the last that was accepted.
#[derive(Clone, Copy, Debug)]
pub struct HeldBack {
    pub left_out: u64,
    pub iterations: u64,
    pub nanos: u64,
}

/// What a launch has done.
#[derive(Debug, Default)]
pub struct Tally {
    pub iterations: u64,
    pub chunks: u64,
    /// What the accepted chunks took to run, and the part of that which their replays took.
    pub busy_nanos: u64,
    replay_nanos: u64,
    /// The iterations and the time of its last chunks.
    pub tail: (u64, u64),
    pub held_back: Option<HeldBack>,
    /// Each with the time that it has cost.
    pub setbacks: Vec<(Setback, u64)>,
    pub slow_access: Option<(NodeId, u64)>,
    /// Whether it has written to a file, or would have.
    pub wants_mappings: bool,
}

impl Tally {
    /// A chunk that is only timed has no replay, so it is given the same share as those that were accepted.
    fn with_replay(&self, nanos: u64) -> u64 {
        nanos + nanos.saturating_mul(self.replay_nanos) / (self.busy_nanos - self.replay_nanos).max(1)
    }

    fn note_misses(&mut self, missed: Option<(NodeId, u64)>) {
        /// What leaving translated code and coming back takes.
        const MISS_NANOS: u64 = 60;
        let known = self.slow_access.map_or(0, |(_, nanos)| nanos);
        self.slow_access = missed.map(|(node, misses)| (node, known + misses * MISS_NANOS)).or(self.slow_access);
    }
}

pub struct Judge<'a> {
    pub setting: &'a Setting<'a>,
    /// After the accepted chunks.
    pub truth: State,
    /// Those of the latest chunks, each at its number's remainder.
    pub footprints: &'a mut [Footprint],
    pub written: Summary,
    pub tally: Tally,
    pub undo: Option<&'a mut Undo>,
    pub mappings: Option<&'a Mappings>,
    pub is_tireless: bool,
}

/// Makes sure that the stores of the chunks with these numbers have been made.
pub type AwaitStores<'a> = &'a dyn Fn(Range<u64>);

struct Doubt {
    setbacks: Vec<Setback>,
    /// If not, the chunk may do if it runs again from the true state.
    is_final: bool,
}

impl From<Setback> for Doubt {
    fn from(setback: Setback) -> Doubt {
        Doubt { setbacks: vec![setback], is_final: false }
    }
}

impl Judge<'_> {
    /// `Ok` if it is accepted, with how the launch ends if that must be the last.
    pub fn judge(&mut self, work: &mut Work, await_stores: AwaitStores) -> Result<Option<Ending>, Ending> {
        let (setting, started) = (self.setting, now());
        if let Some(left_out) = work.order.is_only_timed_after {
            // What it does past a gate is as wrong as the rest, and takes as long.
            (work.progress == Progress::AtGate).then(|| work.pass_gate(setting));
            let (is_whole, iterations) =
                (work.progress == Progress::Finished && work.cut_by.is_none(), work.chunk.iterations());
            let nanos = self.tally.with_replay(work.nanos);
            self.tally.held_back = is_whole.then_some(HeldBack { left_out, iterations, nanos });
            return Err(Ending::Paused);
        }
        if let Err(doubt) = self.validate(work, await_stores) {
            let lost = work.nanos + work.wasted_nanos;
            let setback = doubt.setbacks[0];
            self.tally.setbacks.extend(doubt.setbacks.iter().map(|own| (*own, lost / doubt.setbacks.len() as u64)));
            let all_lost: u64 = self.tally.setbacks.iter().map(|(_, nanos)| nanos).sum();
            let is_bearable = all_lost < BEARABLE_NANOS + self.tally.busy_nanos / BEARABLE_ONE_IN
                || self.is_tireless && self.tally.setbacks.len() < 64;
            if doubt.is_final || !is_bearable {
                return Err(Ending::Failed(setback, 0));
            }
            await_stores(work.order.base..work.order.number);
            work.start.copy_from(&self.truth);
            (work.nanos, work.wasted_nanos, work.has_run_again, work.order.base) = (0, 0, true, work.order.number);
            work.run(setting, true);
        } else if work.progress == Progress::AtGate {
            await_stores(work.order.base..work.order.number);
            work.order.base = work.order.number;
            // One that has used the flags began with the true ones, and may have cleared some.
            if !work.chunk.has_used_float_flags() {
                let floats = [&mut work.start.floats, &mut work.chunk.floats];
                floats.into_iter().for_each(|own| own.raise(self.truth.floats.flags()));
            }
            work.pass_gate(setting);
        }
        let accepted = match work.progress {
            Progress::Failed(setback) => Err(setback),
            _ => self.accept(work, await_stores),
        };
        let cut =
            |setback: Setback, nanos: u64, tally: &mut Tally| tally.setbacks.push((setback, nanos + work.wasted_nanos));
        match (accepted, work.cut_by) {
            (Err(setback), _) => {
                cut(setback, work.nanos.max(now() - started), &mut self.tally);
                Err(Ending::Failed(setback, work.chunk.iterations().max(1)))
            }
            (Ok(()), Some(setback)) => {
                cut(setback, 0, &mut self.tally);
                Ok(Some(Ending::Failed(setback, 1)))
            }
            (Ok(()), None) => Ok((work.chunk.iterations() < work.order.iterations).then_some(Ending::Paused)),
        }
    }

    /// Whether the chunk started from the true state, and has read what the earlier ones left.
    fn validate(&self, work: &Work, await_stores: AwaitStores) -> Result<(), Doubt> {
        let (plan, chunk) = (self.setting.plan, &work.chunk);
        let wrong = || {
            plan.carried
                .iter()
                .map(|(own, _)| own)
                .filter(|own| work.start.value(own.span) != self.truth.value(own.span) && Safeguard::StartState.is_on())
        };
        let mispredicted: Vec<Setback> = wrong().map(|own| Setback::Mispredicted(own.home)).collect();
        if !mispredicted.is_empty() {
            // The guesses for later chunks rest on the same mistake, unless the values were only taken to stay as they were.
            return Err(Doubt { setbacks: mispredicted, is_final: wrong().any(|own| own.guess != Guess::Stepped(0)) });
        }
        let has_read_flags = chunk.has_used_float_flags();
        // A flag that has been cleared meanwhile could not be told from one that the chunk has raised.
        let (guessed, true_flags) = (work.start.floats.flags(), self.truth.floats.flags());
        let late_x87 = plan.replay.as_ref().and_then(|replay| replay.late_x87).unwrap_or(0);
        let is_alike = work.start.floats.computes_like(&self.truth.floats, late_x87)
            && if has_read_flags { guessed == true_flags } else { guessed & !true_flags == 0 };
        (is_alike || !Safeguard::FloatState.is_on()).then_some(()).ok_or(Setback::FloatState)?;
        if matches!(work.progress, Progress::Failed(_)) {
            return Ok(());
        }
        let (claims, mut are_changes) = (chunk.claims_near(&self.written), false);
        for earlier in work.order.base..work.order.number {
            let relation = chunk.relation_to(
                &work.footprint,
                &claims,
                &self.footprints[earlier as usize % self.footprints.len()],
            )?;
            if relation == Relation::ReadsAfter || relation == Relation::StoresAfter && Safeguard::StoreOrder.is_on() {
                await_stores(earlier..earlier + 1);
            }
            are_changes |= relation == Relation::ReadsAfter;
        }
        Ok(chunk.compare_reads(are_changes)?)
    }

    fn accept(&mut self, work: &mut Work, await_stores: AwaitStores) -> Result<(), Setback> {
        let plan = self.setting.plan;
        let (iterations, mut floats) = (work.chunk.iterations(), work.chunk.floats);
        let is_changed = |span: &Span| value_at(work.chunk.end_state(plan), *span) != unlikely_value(*span);
        plan.witnesses.iter().all(is_changed).then_some(()).ok_or(Setback::Unwritten)?;
        let has_run = &work.chunk.sandbox.machine.context().has_run;
        let has_used_flags = work.chunk.has_used_float_flags();
        if !has_used_flags {
            floats.raise(self.truth.floats.flags());
        }
        // The chunk's start is of no more use, and keeps the next true state until that is certain.
        let next = &mut work.start;
        next.copy_from(&self.truth);
        next.take(&plan.results, work.chunk.end_state(plan));
        let conditional = plan.conditional_results.iter().zip(has_run).filter(|(_, has_run)| **has_run != 0);
        conditional.for_each(|(spans, _)| next.take(spans, work.chunk.end_state(plan)));
        if self.undo.is_some() || plan.replay.as_ref().is_some_and(|replay| replay.stores == Stores::Aside) {
            await_stores(work.order.base..work.order.number);
        }
        self.undo.iter_mut().for_each(|undo| undo.keep(work.footprint.written.iter().chain(&work.footprint.late)));
        if let Some(replay) = &plan.replay {
            let started = now();
            let is_orderly = |late| floats.has_orderly_x87(late) && self.truth.floats.has_orderly_x87(late);
            replay.late_x87.is_none_or(is_orderly).then_some(()).ok_or(Setback::FloatState)?;
            floats.raise(self.replay(work, replay, floats.flags(), has_used_flags)?);
            floats.take_x87_from(&work.chunk.sandbox.machine.context().late_x87, replay.late_x87.unwrap_or(0));
            work.start.take(&replay.results, work.chunk.end_state(plan));
            let nanos = now() - started;
            (work.nanos, self.tally.replay_nanos) = (work.nanos + nanos, self.tally.replay_nanos + nanos);
        } else {
            self.print(work)?;
        }
        work.start.floats = floats;
        std::mem::swap(&mut self.truth, &mut work.start);
        let missed = work.chunk.windows.most_missed(&plan.windows);
        self.tally.note_misses(missed);
        let place = work.order.number as usize % self.footprints.len();
        self.footprints[place].copy_from(&work.footprint);
        work.footprint.written.iter().chain(&work.footprint.late).for_each(|run| self.written.add(&run.hull()));
        let tally = &mut self.tally;
        (tally.iterations, tally.chunks, tally.busy_nanos) =
            (tally.iterations + iterations, tally.chunks + 1, tally.busy_nanos + work.nanos);
        let halves = u32::from(tally.tail.1 > TAIL_NANOS);
        tally.tail = ((tally.tail.0 >> halves) + iterations, (tally.tail.1 >> halves) + work.nanos);
        Ok(())
    }

    /// Nothing may fail after this. A launch that is to be taken back leaves it to the original.
    fn print(&mut self, work: &Work) -> Result<(), Setback> {
        let output = &work.chunk.sandbox.output;
        let Some((node, _)) = output.origin else { return Ok(()) };
        let sent = output.send(self.mappings, self.undo.is_some());
        self.tally.wants_mappings |= self.mappings.is_some() || sent == Err(Unsent::NeedsMappings);
        sent.map_err(|_| Setback::Stopped(Stop::Barrier(Barrier::SystemCall, node)))
    }

    /// The chunk has ended with these `flags`. Gives those that the replay adds.
    fn replay(&mut self, work: &mut Work, replay: &Replay, flags: u32, has_used_flags: bool) -> Result<u32, Setback> {
        let (before, needs_flags) = (self.truth.floats.flags(), has_used_flags && replay.has_floats);
        // The chunk's flags and the replay's have no order, and those from stale values may be false.
        (flags == before || !needs_flags && !replay.has_stale_floats).then_some(()).ok_or(Setback::FloatState)?;
        if replay.stores == Stores::InPlace {
            self.print(work)?;
        }
        if let Progress::Failed(setback) = work.chunk.replay(self.setting, replay, &self.truth) {
            return Err(setback);
        }
        let raised = work.chunk.floats.flags() & !before;
        let mut verdict = if needs_flags && raised != 0 { Err(Setback::FloatState) } else { Ok(()) };
        if replay.stores == Stores::Undoable {
            verdict = verdict.and_then(|()| self.print(work));
            verdict.is_err().then(|| work.chunk.undo_replay(self.setting, replay));
        }
        verdict?;
        if replay.stores == Stores::Aside {
            work.chunk.examine_replay(self.setting, &mut work.footprint)?;
            self.print(work)?;
            self.undo.iter_mut().for_each(|undo| undo.keep(work.footprint.late.iter()));
            // SAFETY: they were just listed and probed, and all earlier stores have been made.
            unsafe { work.chunk.late.apply(&work.footprint.late) };
        }
        Ok(raised)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chunk_that_is_only_timed_is_charged_for_the_replay_that_it_would_have_had() {
        let timed = |busy_nanos, replay_nanos| Tally { busy_nanos, replay_nanos, ..Tally::default() }.with_replay(30);
        assert_eq!([timed(0, 0), timed(800, 0), timed(800, 200), timed(800, 400)], [30, 30, 40, 60]);
    }
}
