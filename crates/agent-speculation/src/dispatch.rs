//! Cuts a launch into chunks, and guesses the state in which each starts.

use crate::chunk::{Chunk, Progress, Setting};
use crate::pace::Pace;
use crate::runs::Run;
use crate::setback::Setback;
use crate::state::State;
use outboard_translate::Guess;

/// With fewer in a chunk, one iteration's time says too little of another's.
const FEW_ITERATIONS: u64 = 48;
/// A chunk that is shorter than this cannot be timed well.
const BRIEF_NANOS: u64 = 60_000;
/// The original is slow at first, since the caches and the branch predictors have been serving other code.
pub const WARMING_NANOS: u64 = 700_000;
/// A scout that writes more than this is no cheap part of the loop.
const MAX_SEED_BYTES: u64 = 24 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// The launch has had its time, and another may follow at once.
    Paused,
    /// The next iteration is probably the last.
    AtExpectedEnd,
    /// The original should run so many iterations.
    Failed(Setback, u64),
}

/// What a chunk is to do.
#[derive(Clone, Copy, Default)]
pub struct Order {
    pub number: u64,
    /// The chunks before this one had been committed when it began.
    pub base: u64,
    pub iterations: u64,
    /// Set if it is not to be committed, so that the original can be timed on the same iterations. So many before
    /// those are left out, on which the original can warm up.
    pub is_only_timed_after: Option<u64>,
}

pub struct Dispatcher<'a> {
    pub scout: Option<&'a mut Chunk>,
    pub pace: Pace,
    pub first_state: State,
    /// The iterations that the call is expected to have, and whether the launch is to stop there.
    pub expected: Option<(u64, bool)>,
    pub chunks: u64,
    pub iterations: u64,
    /// All chunks before this one are committed.
    pub committed: u64,
    /// Set once there will be no more chunks.
    pub ending: Option<Ending>,
    /// Whether the next is to be the last, and whether the original will then be timed.
    pub is_pausing: bool,
    pub holds_back: bool,
    seeds: Vec<Run>,
}

impl<'a> Dispatcher<'a> {
    pub fn new(
        scout: Option<&'a mut Chunk>,
        pace: Pace,
        first_state: State,
        expected: Option<(u64, bool)>,
        holds_back: bool,
    ) -> Dispatcher<'a> {
        Dispatcher {
            scout,
            pace,
            first_state,
            expected,
            chunks: 0,
            iterations: 0,
            committed: 0,
            ending: None,
            is_pausing: false,
            holds_back,
            seeds: Vec::new(),
        }
    }

    /// Gives `state` the next chunk's guesses. It must be a recent true state.
    pub fn next(&mut self, setting: &Setting, threads: usize, state: &mut State, chunk: &mut Chunk) -> Option<Order> {
        if !self.goes_on() {
            return None;
        }
        let remaining = self.expected.and_then(|(expected, _)| expected.checked_sub(self.iterations));
        let remaining = remaining.filter(|remaining| *remaining > 0);
        let length = self.pace.length(self.chunks, threads as u64, remaining).min(remaining.unwrap_or(u64::MAX));
        let is_only_timed = self.is_pausing && self.holds_back && self.needs_same_iterations(length);
        let left_out =
            self.pace.iterations_in(WARMING_NANOS).min(remaining.map_or(u64::MAX, |remaining| remaining - length));
        let is_only_timed_after = is_only_timed.then_some(left_out);
        self.iterations += is_only_timed_after.unwrap_or(0);
        if let Err(setback) = self.guess(setting, state, chunk) {
            self.ending = Some(if is_only_timed { Ending::Paused } else { Ending::Failed(setback, 1) });
            return None;
        }
        let order = Order { number: self.chunks, base: self.committed, iterations: length, is_only_timed_after };
        self.ending = self.is_pausing.then_some(Ending::Paused);
        (self.chunks, self.iterations) = (self.chunks + 1, self.iterations + order.iterations);
        Some(order)
    }

    fn goes_on(&mut self) -> bool {
        self.ending = self.ending.or((self.expected == Some((self.iterations, true))).then_some(Ending::AtExpectedEnd));
        self.ending.is_none()
    }

    /// The scout must pass a chunk before that is committed, or it would take the chunk's stores for its own start.
    pub fn keep_scout_ahead(&mut self, setting: &Setting) {
        if self.goes_on() {
            self.ending = self.run_scout(setting).err().map(|setback| Ending::Failed(setback, 1));
        }
    }

    fn run_scout(&mut self, setting: &Setting) -> Result<(), Setback> {
        let Some(scout) = self.scout.as_deref_mut().filter(|scout| scout.iterations() < self.iterations) else {
            return Ok(());
        };
        (scout.run(setting, self.iterations) == Progress::Finished && scout.iterations() == self.iterations)
            .then_some(())
            .ok_or(Setback::ScoutStopped)
    }

    /// Whether a trial must run this chunk's own iterations, and not just some like them.
    fn needs_same_iterations(&self, length: u64) -> bool {
        let is_brief =
            self.pace.nanos_for(length) < BRIEF_NANOS && self.pace.iterations_in(WARMING_NANOS) > 2 * FEW_ITERATIONS;
        !is_brief && (length < FEW_ITERATIONS || self.pace.is_uneven())
    }

    fn guess(&mut self, setting: &Setting, state: &mut State, chunk: &mut Chunk) -> Result<(), Setback> {
        self.run_scout(setting)?;
        let (plan, scout) = (setting.plan, self.scout.as_deref_mut().filter(|_| self.iterations > 0));
        for (carried, _) in &plan.carried {
            match (carried.guess, &scout) {
                (Guess::Stepped(0), _) | (Guess::Scouted, None) => {}
                (Guess::Stepped(step), _) => state.set_value(
                    carried.span,
                    self.first_state.value(carried.span).wrapping_add(step.wrapping_mul(self.iterations)),
                ),
                (Guess::Scouted, Some(scout)) => state.take(&[carried.span], scout.end_state(plan)),
            }
        }
        chunk.seeds.clear();
        if let Some(scout) = scout {
            scout.sandbox.overlay.list_written(&mut self.seeds);
            (self.seeds.iter().map(|run| run.count * run.len.max(64)).sum::<u64>() <= MAX_SEED_BYTES)
                .then_some(())
                .ok_or(Setback::ScoutStopped)?;
            self.seeds
                .iter()
                .flat_map(|run| run.pieces())
                .for_each(|piece| chunk.seeds.add(piece.start, scout.sandbox.overlay.copy_of(&piece)));
        }
        Ok(())
    }
}
