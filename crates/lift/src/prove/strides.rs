//! Guesses a loop's strides and trip count from a pass through its body, and proves a guess by induction.

use crate::proof::{Edge, Proof};
use crate::stop::{Lifting, Stop};
use crate::symbolic::facts::Facts;
use crate::symbolic::loops::{Class, Variable, Variables};
use crate::symbolic::state::{Bytes, State};
use crate::symbolic::value::{Kind, Val, wrapped};
use crate::symbolic::vars::delta_of;
use outboard_contract::registers::VECTORS;
use outboard_ir::Index;
use outboard_isl::Set;
use outboard_reason::LiftReason::StridesNotProved;
use std::collections::{HashMap, HashSet};

/// The most buffers that a loop is seen to rotate. A judgement: time steps keep two or three.
const MAX_ROTATION: usize = 4;

/// What one run of a loop's body has shown.
pub struct Pass {
    pub scope: usize,
    pub top: State,
    pub latch: Option<State>,
    pub exits: Vec<Edge>,
    /// Bytes that were read before the body wrote them.
    pub exposed: HashSet<i64>,
}

pub struct TripCount {
    /// The outer iterations in which the loop ends.
    pub ends: Set,
    /// The iteration that leaves it.
    pub last: Index,
}

/// The first iteration that takes an exit. `None` if no snapshot has one, or no one formula gives it.
pub fn trip_count(proof: &Proof, pass: &Pass) -> Option<TripCount> {
    let counter = proof.loops.scopes[pass.scope].counter();
    let leaving = pass.exits.iter().map(|exit| exit.state.domain.clone()).reduce(|a, b| a.union(&b))?;
    let mut parts = leaving.intersect(&proof.facts.assumed.context).least(counter, &Index::var(counter));
    parts.retain(|(outer, _)| proof.facts.is_possible(outer));
    let ends = parts.iter().map(|(outer, _)| outer.clone()).reduce(|a, b| a.union(&b))?;
    let last = Set::glue(parts)?;
    // Wherever the formula does name an exit the loop ends, even outside the parts that gave it.
    let ends = if ends.piece_count() == 1 { ends } else { ends.coalesce() };
    Some(TripCount { ends: ends.union(&leaving.replace(counter, &last)), last })
}

/// Improves the guess at one loop's variables, from pass to pass.
#[derive(Default)]
pub struct Refiner {
    /// The offsets of the variables that have been given a new stride. Each gets one only, so that guessing ends.
    restrided: HashSet<i64>,
}

impl Refiner {
    /// `pass` was run with `variables`.
    pub fn refine(
        &mut self,
        proof: &mut Proof,
        pass: &Pass,
        trip_count: Option<&TripCount>,
        variables: &Variables,
    ) -> Lifting<Variables> {
        let mut better = variables.clone();
        let Some(latch) = &pass.latch else { return Ok(better) };
        let is_outermost = proof.loops.current == 0;
        let counter = Index::var(proof.loops.scopes[pass.scope].counter());
        let first = latch.domain.and(&counter.clone().equals(0));
        let continuing = trip_count.map_or(first.clone(), |TripCount { ends, last }| {
            latch.domain.intersect(ends).and(&counter.at_most(last.clone() - 1))
        });
        let mut cells = new_cells(proof, &pass.top, latch, variables, &mut better);
        let strided = variables.iter().filter(|(_, variable)| variable.class != Class::Carried);
        cells.extend(strided.map(|(offset, variable)| Bytes { offset: *offset, size: variable.size }));
        let mut copied_from = HashMap::new();
        for Bytes { offset, size } in cells {
            let [top, next] = [&pass.top, latch].map(|state| state.read(&mut proof.values, offset, size));
            if let (Kind::Entry(from), 8, true) = (&proof.values[next].kind, size, is_outermost) {
                copied_from.insert(offset, *from);
            }
            let is_index = !proof.affine().is_data(top) && !proof.affine().is_data(next);
            let may_be_pointer = proof.hints.row_tables && size == 8 && !is_outermost;
            let wanted = pass.exposed.contains(&offset) && top != next && (is_index || may_be_pointer);
            let known = variables.get(&offset).map(|variable| variable.class);
            if top == next && matches!(known, None | Some(Class::Strided(0))) {
                continue;
            }
            let moved = if wanted || known.is_some() { movement(proof, top, next, &latch.domain)? } else { None };
            let stride = match moved {
                Some(moved) => steady_stride(&mut proof.facts, &moved, known, &continuing, &first)?,
                None => None,
            };
            let class =
                stride.map(Class::Strided).filter(|class| known == Some(*class) || self.restrided.insert(offset));
            better.insert(offset, Variable { size, class: class.unwrap_or(Class::Carried) });
        }
        match longest_rotation(&copied_from) {
            Some(period @ 2..) if proof.hints.period == 1 => Err(Stop::RotatesPointers(period)),
            _ => Ok(better),
        }
    }
}

/// The cells that the body has changed, and that are in none of `variables`. The other bytes
/// of a cell that is partly in one go straight into `better`, as carried.
fn new_cells(
    proof: &mut Proof,
    top: &State,
    latch: &State,
    variables: &Variables,
    better: &mut Variables,
) -> Vec<Bytes> {
    let (values, mut cells) = (&mut proof.values, Vec::new());
    for Bytes { offset, size } in latch.changes(top) {
        let open: Vec<i64> = (offset..offset + size as i64).filter(|byte| !is_in_variable(variables, *byte)).collect();
        // A 32-bit counter may wrap, which its zero-extended register would not survive as one cell.
        let is_narrow = proof.hints.narrow_counters && size == 8 && offset < VECTORS as i64 && {
            let high = latch.read(values, offset + 4, 4);
            values.bits(high) == Some(0)
        };
        if open.len() == size && is_narrow {
            cells.extend([offset, offset + 4].map(|offset| Bytes { offset, size: 4 }));
        } else if open.len() == size {
            cells.push(Bytes { offset, size });
        } else {
            let changed = open.into_iter().filter(|byte| latch.read(values, *byte, 1) != top.read(values, *byte, 1));
            better.extend(changed.map(|byte| (byte, Variable { size: 1, class: Class::Carried })));
        }
    }
    cells
}

/// The length of the longest cycle among cells that each end an iteration with what another started with.
fn longest_rotation(copied_from: &HashMap<i64, i64>) -> Option<usize> {
    let cycle_length = |start: &i64| {
        let mut chain = std::iter::successors(copied_from.get(start), |at| copied_from.get(at)).take(MAX_ROTATION);
        Some(chain.position(|at| at == start)? + 1)
    };
    copied_from.keys().filter_map(cycle_length).max()
}

/// How far a cell moves in one iteration, if it is an index at both ends.
fn movement(proof: &mut Proof, top: Val, next: Val, domain: &Set) -> Lifting<Option<Index>> {
    let mut affine = proof.affine();
    let moved = match (affine.index_of(top, domain)?, affine.index_of(next, domain)?) {
        (Some(from), Some(to)) => Some(to - from),
        _ => affine.distance(top, next, domain)?,
    };
    let Some(moved) = moved else { return Ok(None) };
    let delta = delta_of(&moved);
    let is_known = proof.facts.express(&delta).is_some() || proof.facts.pin(&delta)?.is_some();
    is_known.then(|| Ok(wrapped(proof.facts.resolve(&moved)?, proof.values[top].size))).transpose()
}

/// The stride to try next. `continuing` has the iterations that are followed by another, and `first` the first ones.
fn steady_stride(
    facts: &mut Facts,
    moved: &Index,
    known: Option<Class>,
    continuing: &Set,
    first: &Set,
) -> Lifting<Option<i64>> {
    if let Some(stride) = facts.pin(moved)? {
        return Ok(Some(stride));
    }
    if let Some(Class::Strided(stride)) = known
        && facts.holds(continuing, &moved.clone().equals(stride))?
    {
        return Ok(Some(stride));
    }
    let sampled = facts.witness(first).and_then(|(_, set)| set.sample()).map(|point| moved.eval(&point));
    Ok(sampled.filter(|stride| known != Some(Class::Strided(*stride))))
}

/// The induction: an iteration that starts as guessed ends as guessed, and only the last one leaves.
pub fn check_induction(proof: &mut Proof, pass: &Pass, variables: &Variables, last: &Index) -> Lifting<()> {
    let is_last = Index::var(proof.loops.scopes[pass.scope].counter()).equals(last.clone());
    for exit in &pass.exits {
        proof.facts.exclude(&exit.state.domain.and(&is_last.negated()), StridesNotProved)?;
    }
    let Some(latch) = &pass.latch else { return Ok(()) };
    proof.facts.exclude(&latch.domain.and(&is_last), StridesNotProved)?;
    for Bytes { offset, size } in latch.changes(&pass.top) {
        let values = &mut proof.values;
        let mut differs = |at: i64, size: usize| pass.top.read(values, at, size) != latch.read(values, at, size);
        if differs(offset, size)
            && (offset..offset + size as i64).any(|byte| !is_in_variable(variables, byte) && differs(byte, 1))
        {
            return Err(StridesNotProved.into());
        }
    }
    for (&offset, &Variable { size, class }) in variables {
        let Class::Strided(stride) = class else { continue };
        let [top, next] = [&pass.top, latch].map(|state| state.read(&mut proof.values, offset, size));
        let moved = movement(proof, top, next, &latch.domain)?.ok_or(StridesNotProved)?;
        proof.facts.exclude(&latch.domain.and(&moved.equals(stride).negated()), StridesNotProved)?;
    }
    Ok(())
}

fn is_in_variable(variables: &Variables, byte: i64) -> bool {
    variables.range(..=byte).next_back().is_some_and(|(at, variable)| byte < at + variable.size as i64)
}
