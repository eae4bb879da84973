//! Guesses how many iterations a call has left, from how earlier calls ended.
//!
//! Chunks can then shrink towards the end, and none has to run into the exit.

use crate::state::State;
use outboard_translate::{Guess, Plan, RSP, Span};

/// A loop compares its counter after at most so many more steps.
const MAX_STEPS_AHEAD: u64 = 2;
const MAX_RULES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Bound {
    At(Span),
    Fixed(u64),
}

/// The last iteration begins `steps_ahead` before the counter is at its bound.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Rule {
    /// Among the plan's carried values.
    counter: usize,
    bound: Bound,
    steps_ahead: u64,
}

#[derive(Default)]
pub struct Horizon {
    /// The likeliest first.
    rules: Vec<Rule>,
    /// The counter that the next launch would have if the last had ended too soon.
    next_counter: Option<u64>,
    /// What the latest launches that came to the exit had, for a loop with no counter.
    trips: [u64; 2],
}

fn signed(value: u64, len: u32) -> i64 {
    (value << (64 - 8 * len)) as i64 >> (64 - 8 * len)
}

impl Rule {
    fn remaining(&self, plan: &Plan, state: &State) -> Option<u64> {
        let (carried, _) = plan.carried[self.counter];
        let Guess::Stepped(step) = carried.guess else { return None };
        let bound = match self.bound {
            Bound::At(span) => state.value(span),
            Bound::Fixed(value) => value,
        };
        let [distance, step] =
            [bound.wrapping_sub(state.value(carried.span)), step].map(|value| signed(value, carried.span.len));
        u64::try_from(distance.checked_div(step).filter(|_| distance % step == 0)?).ok()?.checked_sub(self.steps_ahead)
    }
}

impl Horizon {
    /// The iterations before the last. The second is true if a launch may stop there.
    pub fn remaining(&mut self, plan: &Plan, state: &State) -> Option<(u64, bool)> {
        if let Some((rule, counter)) = self.rules.first().zip(self.next_counter.take())
            && state.value(plan.carried[rule.counter].0.span) == counter
        {
            self.rules.remove(0);
        }
        let by_habit = (self.trips[0] == self.trips[1] && self.trips[0] > 0).then_some((self.trips[0], false));
        self.rules.first().and_then(|rule| Some((rule.remaining(plan, state)?, true))).or(by_habit)
    }

    /// A launch has stopped where the loop was expected to end.
    pub fn note_expected_end(&mut self, plan: &Plan, state: &State) {
        self.next_counter = self.rules.first().and_then(|rule| match plan.carried[rule.counter].0 {
            carried @ outboard_translate::Carried { guess: Guess::Stepped(step), .. } => {
                Some(state.value(carried.span).wrapping_add(step) & u64::MAX >> (64 - 8 * carried.span.len))
            }
            _ => None,
        });
    }

    /// The iteration that begins with this state leaves the loop.
    pub fn note_end(&mut self, plan: &Plan, state: &State, trips: u64) {
        self.trips = [trips, self.trips[0]];
        self.rules.retain(|rule| rule.remaining(plan, state) == Some(0));
        if !self.rules.is_empty() {
            return;
        }
        let changed = || plan.results.iter().chain(plan.conditional_results.iter().flatten());
        let registers = (0..16).filter(|number| *number != RSP).map(Span::general);
        let steady: Vec<Span> = registers
            .chain(plan.cells.iter().map(|cell| cell.span))
            .filter(|span| !changed().any(|own| own.overlaps(*span)))
            .collect();
        let counters =
            || plan.carried.iter().enumerate().filter(|(_, (own, _))| matches!(own.guess, Guess::Stepped(1..)));
        for steps_ahead in [1, 0, MAX_STEPS_AHEAD] {
            for (counter, (own, _)) in counters() {
                let bounds = steady
                    .iter()
                    .filter(|span| span.len >= own.span.len)
                    .map(|span| Bound::At(span.part(0..own.span.len)));
                self.rules.extend(
                    bounds
                        .map(|bound| Rule { counter, bound, steps_ahead })
                        .filter(|rule| rule.remaining(plan, state) == Some(0)),
                );
            }
        }
        self.rules.truncate(MAX_RULES);
        self.rules.extend(counters().map(|(counter, (own, _))| Rule {
            counter,
            bound: Bound::Fixed(state.value(own.span)),
            steps_ahead: 0,
        }));
    }
}
