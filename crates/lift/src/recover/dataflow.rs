//! Builds a statement for each store and for each operation that runs only for its flags, adding temporaries until
//! every value that they need has a home.

use super::build::{Computation, Leaves, build};
use super::homes::{Homes, LATE, Position, Snag, Temp, Write};
use super::line::{Line, Order};
use super::matching::Swaps;
use super::regions::Regions;
use crate::proof::Proof;
use crate::stop::Lifting;
use crate::symbolic::value::{Kind, Val};
use outboard_ir::Value;
use outboard_isl::Set;
use outboard_reason::LiftReason;
use std::collections::HashMap;

/// The most statements before loops are rolled up. A judgement: rolling up compares them in pairs.
const MAX_LINES: usize = 3000;

/// The nest as statements.
pub struct Flow {
    pub lines: Vec<Line>,
    pub regions: usize,
    /// Temporary `n` is array `regions + n`.
    pub temps: Vec<Temp>,
    pub leaves: Leaves,
    /// What rolling up its loops has relied on.
    pub swaps: Swaps,
    /// Whether the original gathers in iterations in which no statement does.
    pub skips_gathers: bool,
}

/// `results` are the carried values that the kernel must keep up to date for the code after it.
pub fn solve(proof: &mut Proof, regions: &Regions, results: &[Val]) -> Lifting<Flow> {
    let mut homes = Homes::new(proof, regions);
    results.iter().try_for_each(|result| homes.deliver(*result))?;
    loop {
        let mut round = Round { homes: &mut homes, leaves: Leaves::default(), covered: HashMap::new() };
        match round.lines()? {
            Ok(lines) => {
                let (skips_gathers, leaves, swaps) = (round.skips_gathers(), round.leaves, Swaps::default());
                return Ok(Flow {
                    lines,
                    regions: regions.list.len(),
                    temps: homes.temps,
                    leaves,
                    swaps,
                    skips_gathers,
                });
            }
            Err(homeless) => homes.give_home(homeless)?,
        }
    }
}

/// One try at building all statements, with the temporaries that there are so far.
struct Round<'h, 'r, 'a> {
    homes: &'h mut Homes<'r, 'a>,
    leaves: Leaves,
    /// For each effect and gather, the domains of the statements that have it.
    covered: HashMap<Val, Vec<Set>>,
}

impl Round<'_, '_, '_> {
    /// All statements, or a value that needs a temporary first.
    fn lines(&mut self) -> Lifting<Result<Vec<Line>, Val>> {
        let (mut lines, mut calls_by_line) = (Vec::new(), Vec::new());
        let mut writes = self.homes.writes.clone();
        let mut effects = self.homes.proof.trace.effects.clone();
        while let Some(write) = match writes.pop() {
            Some(write) => Some(write),
            None => self.next_uncovered(&mut effects)?,
        } {
            let (mut domains, mut restores, lines_before) = (vec![write.domain.clone()], Vec::new(), lines.len());
            while let Some(domain) = domains.pop() {
                let Computation { statement, effects, calls } =
                    match build(self.homes, &mut self.leaves, &write, &domain) {
                        Ok(built) => built,
                        Err(Snag::Split(cond)) => {
                            let sides = self.homes.proof.facts.split(&domain, &cond)?;
                            if sides.iter().any(Option::is_none) || lines.len() + domains.len() > MAX_LINES {
                                return Err(LiftReason::TooManyCases.into());
                            }
                            domains.extend(sides.into_iter().flatten());
                            continue;
                        }
                        Err(Snag::Homeless(value)) => return Ok(Err(value)),
                        Err(Snag::Stop(stop)) => return Err(stop),
                    };
                effects.into_iter().for_each(|effect| self.covered.entry(effect).or_default().push(domain.clone()));
                calls_by_line.push((write.at.order, calls));
                let is_restore =
                    statement.target.clone().map(Value::Load).as_ref() == Some(&statement.nodes[statement.value].value);
                let line = Line {
                    path: self.homes.proof.loops.path_of(write.at.scope),
                    order: write.at.order,
                    domain,
                    statement,
                };
                if is_restore { &mut restores } else { &mut lines }.push(line);
            }
            // Putting a cell's value back changes nothing only if the guard keeps the cell apart from the other stores
            // and from `errno`, so it must be in some statement.
            if lines.len() == lines_before
                && write.target.is_some_and(|(array, _)| array < self.homes.regions.list.len())
            {
                lines.extend(restores);
            }
        }
        lines.sort_by_key(|line| line.order);
        Ok(self.late_call(calls_by_line).map_or(Ok(lines), Err))
    }

    /// A call that would be made after one that follows it in the original, and so leave another `errno`.
    fn late_call(&self, mut calls_by_line: Vec<(Order, Vec<Val>)>) -> Option<Val> {
        calls_by_line.sort_by_key(|(order, _)| *order);
        let mut latest = 0;
        // Lines of one order are the parts of one store, and no iteration runs two of them.
        for parts in calls_by_line.chunk_by(|(a, _), (b, _)| a == b) {
            let before = latest;
            for (_, calls) in parts {
                let mut reached = before;
                for call in calls {
                    let place = self.homes.proof.values[*call].place;
                    if place < std::mem::replace(&mut reached, place) {
                        return Some(*call);
                    }
                }
                latest = latest.max(reached);
            }
        }
        None
    }

    /// The latest operation that the original runs in iterations where no statement does.
    fn next_uncovered(&mut self, effects: &mut Vec<Val>) -> Lifting<Option<Write>> {
        while let Some(effect) = effects.pop() {
            let Some(domain) = self.uncovered(effect) else { continue };
            if !self.homes.proof.facts.rule_out(&domain)? {
                let place = self.homes.proof.values[effect].place;
                let at = Position {
                    order: Order { place, rank: LATE - 1 },
                    scope: self.homes.proof.loops.places[place].scope,
                };
                return Ok(Some(Write { at, domain: domain.coalesce(), target: None, value: effect, when: None }));
            }
        }
        Ok(None)
    }

    /// The iterations in which the original has the operation and no statement does. `None` if there plainly are none.
    fn uncovered(&self, operation: Val) -> Option<Set> {
        let place = &self.homes.proof.loops.places[self.homes.proof.values[operation].place];
        let parts = self.covered.get(&operation).map_or(&[][..], Vec::as_slice);
        let without = |rest: Set, part: &Set| rest.subtract(&self.homes.outer_part(part, place.scope));
        let is_whole = parts.iter().any(|part| part.is_plainly(&place.domain));
        (!is_whole).then(|| parts.iter().fold(place.domain.clone(), without))
    }

    fn skips_gathers(&self) -> bool {
        let gathers = self
            .homes
            .regions
            .live
            .iter()
            .filter(|value| matches!(self.homes.proof.values[**value].kind, Kind::Gather { .. }));
        let mut rests = gathers.filter_map(|gather| self.uncovered(*gather));
        rests.any(|rest| !rest.intersect(&self.homes.proof.facts.assumed.context).is_empty())
    }
}
