//! Finds the quickest way through a sequence of steps, by a beam search from the first step to the last.

use crate::{Cost, Engine, Load, Overlap};
use std::collections::BTreeSet;
use std::ops::Range;

/// How many partial plans are kept after each step. It bounds the search for a flow of 64 calls to about a second.
const BEAM: usize = 4000;

/// Amounts of whatever the chosen offers must share, such as an FPGA's LUTs, flip-flops, DSPs and block RAMs.
pub type Resources = [u64; 4];

/// One way to run some consecutive steps.
#[derive(Clone, Debug)]
pub struct Offer {
    pub steps: Range<usize>,
    pub engine: Engine,
    pub cost: Cost,
    pub resources: Resources,
}

impl Offer {
    pub fn for_step(step: usize, engine: Engine, cost: Cost) -> Offer {
        Offer { steps: step..step + 1, engine, cost, resources: Resources::default() }
    }
}

pub struct Problem<'a> {
    pub offers: &'a [Offer],
    pub budget: Resources,
    pub overlap: Overlap,
    /// The nanoseconds to move a step's inputs from one engine to another, where the offers do not include that. The
    /// first step's inputs lie with the cores.
    pub handover: &'a dyn Fn(usize, Engine, Engine) -> u64,
}

impl<'a> Problem<'a> {
    /// Steps that wait for each other, and whose offers include all that they cost.
    pub fn new(offers: &'a [Offer]) -> Problem<'a> {
        Problem { offers, budget: Resources::default(), overlap: Overlap::None, handover: &|_, _, _| 0 }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The offers that cover the steps, in order, by their positions.
    pub chosen: Vec<usize>,
    pub load: Load,
    pub resources: Resources,
}

impl Plan {
    fn last_engine(&self, problem: &Problem) -> Engine {
        self.chosen.last().map_or(Engine::Cpu, |offer| problem.offers[*offer].engine)
    }

    /// `None` if that would go over the budget.
    fn extended(&self, problem: &Problem, position: usize) -> Option<Plan> {
        let (offer, before) = (&problem.offers[position], self.last_engine(problem));
        let resources: Resources =
            std::array::from_fn(|kind| self.resources[kind].saturating_add(offer.resources[kind]));
        resources.iter().zip(problem.budget).all(|(used, budget)| *used <= budget).then_some(())?;
        let handover =
            if before == offer.engine { 0 } else { (problem.handover)(offer.steps.start, before, offer.engine) };
        let load = self.load.with_handover(handover).with(offer.engine, offer.cost);
        Some(Plan { chosen: [&self.chosen[..], &[position]].concat(), load, resources })
    }
}

/// Of two plans that are as quick, the one with fewer resources wins, and then the one with earlier offers.
/// `None` if no offers within the budget cover all steps.
pub fn plan(problem: &Problem) -> Option<Plan> {
    let steps = problem.offers.iter().map(|offer| offer.steps.end).max().unwrap_or(0);
    let mut ending_at = vec![Vec::new(); steps + 1];
    for (position, offer) in problem.offers.iter().enumerate() {
        ending_at[offer.steps.end].push(position);
    }
    // The plans that cover the first so many steps.
    let mut covering = vec![vec![Plan::default()]];
    for positions in &ending_at[1..] {
        let extend = |&position: &usize| {
            let before = covering.get(problem.offers[position].steps.start).into_iter().flatten();
            before.filter_map(move |plan| plan.extended(problem, position))
        };
        let plans = positions.iter().flat_map(extend).collect();
        covering.push(most_promising(problem, plans));
    }
    covering.pop()?.into_iter().next()
}

/// The same as [`plan`] for a single step with no budget. It does not allocate, so the agent can ask at every call.
pub fn cheapest<T>(offers: impl IntoIterator<Item = T>, cost: impl Fn(&T) -> (Engine, Cost)) -> Option<T> {
    offers.into_iter().min_by_key(|offer| {
        let (engine, cost) = cost(offer);
        Load::default().with(engine, cost).nanos(Overlap::None)
    })
}

fn most_promising(problem: &Problem, mut plans: Vec<Plan>) -> Vec<Plan> {
    plans.sort_by_key(|plan| (plan.load.nanos(problem.overlap), plan.resources));
    if problem.overlap == Overlap::None {
        // Times add up, so a slower plan that leaves the same situation can never catch up.
        let mut seen = BTreeSet::new();
        plans.retain(|plan| seen.insert((plan.last_engine(problem), plan.resources)));
    }
    if plans.len() > BEAM {
        // One plan that uses no resources stays, however many look better so far: they may all run out of budget.
        let frugal = plans.iter().find(|plan| plan.resources == Resources::default()).cloned();
        plans.splice(BEAM.., frugal);
    }
    plans
}
