//! Finds a loop's strides and trip count by guessing, then proves them by induction.

use super::body::Outcome;
use super::facts::split_form;
use super::state::{State, cell_at};
use super::value::{Kind, Val, integer_type, wrapped};
use super::{COUNTERS, DIMS, MAX_DEPTH, Prover, Scope};
use crate::stop::{Culprit, Lifting, Stop};
use crate::x86::Flags;
use outboard_contract::Step;
use outboard_contract::registers::{RSP, VECTORS};
use outboard_control_flow::NodeId;
use outboard_ir::{Cond, Index};
use outboard_isl::Set;
use outboard_reason::LiftReason;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

const MAX_GUESSES: usize = 12;

/// How a cell changes from one iteration to the next. Cells without a class do not change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Strided(i64),
    Carried,
}

type Classes = BTreeMap<i64, (usize, Class)>;

struct Shape<'a> {
    nodes: &'a BTreeSet<NodeId>,
    header: NodeId,
    /// Trips through the body that count as one iteration.
    period: usize,
}

struct Pass {
    scope: usize,
    top: State,
    latch: Option<State>,
    exits: Vec<(NodeId, State)>,
    /// Bytes that were read before the body wrote them.
    exposed: HashSet<i64>,
}

/// The trip count, for the outer iterations in which the loop ends.
type Last = Option<(Set, Index)>;

impl Prover<'_> {
    /// Proves the whole nest. Gives its scope, and its states on leaving.
    pub fn run_nest(&mut self, site: NodeId) -> Lifting<(usize, Vec<(NodeId, State)>)> {
        self.run_outermost(site).inspect_err(|_| _ = self.culprit.get_or_insert(Culprit::Loop(site)))
    }

    fn run_outermost(&mut self, site: NodeId) -> Lifting<(usize, Vec<(NodeId, State)>)> {
        let (shape, mut entry) =
            (Shape { nodes: self.nest, header: site, period: self.hints.period }, State::at_entry());
        // As an index, the stack pointer is seen to be the same on both sides of a branch.
        let rsp = entry.read(&mut self.values, RSP as i64, 8);
        let rsp = self.address_of(rsp, &entry.domain)?;
        let rsp = self.values.int(8, rsp);
        self.write(&mut entry, RSP as i64, rsp);
        let (classes, _, last) = self.guess(&shape, &entry)?;
        if last
            .is_some_and(|(_, last)| last.as_constant().is_some_and(|left| left < self.hints.least_iterations as i64))
        {
            return Err(Stop::TooLate);
        }
        if !self.index_loads.is_subset(&self.hints.index_loads) {
            return Err(Stop::IndexLoads(self.index_loads.clone()));
        }
        self.facts.look_ahead(&steps_of(&classes));
        self.trace = super::Trace::default();
        self.facts.exact = true;
        let pass = self.settle(&shape, &entry)?.ok_or(LiftReason::LoopEndNotFound)?;
        Ok((pass.scope, pass.exits))
    }

    pub fn steps(&self, scope: usize) -> Vec<Step> {
        steps_of(&self.scopes[scope].classes)
    }

    pub(super) fn run_loop(
        &mut self,
        nodes: &BTreeSet<NodeId>,
        header: NodeId,
        entry: State,
    ) -> Lifting<Vec<(NodeId, State)>> {
        let Some(pass) = self.settle(&Shape { nodes, header, period: 1 }, &entry)? else { return Ok(Vec::new()) };
        let single = pass.exits.len() == 1 && self.facts.exact;
        Ok(pass.exits.into_iter().map(|(to, state)| (to, self.leave(pass.scope, &entry, state, single))).collect())
    }

    fn leave(&mut self, scope: usize, entry: &State, mut state: State, is_only_exit: bool) -> State {
        let (counter, before) = (self.scopes[scope].counter(), self.scopes[scope].before);
        let taken = state.domain.and(&Index::var(counter).equals(self.scopes[scope].last.clone()));
        (state.domain, state.origins, state.flags) = (entry.domain.clone(), entry.origins.clone(), Flags::Unknown);
        if !is_only_exit {
            let outer = taken.exists(counter..DIMS).coalesce();
            if !entry.domain.is_subset(&outer) {
                state = state.narrowed(outer);
            }
        }
        self.exits.push((scope, taken));
        self.advance(&state);
        let (values, exit) = (&mut self.values, self.exits.len() - 1);
        state.map(|value| if values[value].place > before { values.exit(exit, value) } else { value });
        state
    }

    /// The pass that stands: the exact one when proving, and otherwise the stable guess.
    fn settle(&mut self, shape: &Shape, entry: &State) -> Lifting<Option<Pass>> {
        if self.scopes[self.scope].depth == MAX_DEPTH {
            return Err(LiftReason::NestTooDeep { limit: MAX_DEPTH }.into());
        }
        let (exact, assumed, trace) = (self.facts.exact, self.facts.assumed.clone(), self.trace.clone());
        self.facts.exact = false;
        let (classes, mut pass, last) = self.guess(shape, entry)?;
        self.facts.exact = exact;
        let Some((ends, last)) = last else {
            let endless = *self.endless.get_or_insert(shape.header);
            if !exact {
                return Ok(None);
            }
            self.culprit = Some(Culprit::Loop(endless));
            return Err(LiftReason::LoopEndNotFound.into());
        };
        self.endless.take_if(|header| *header == shape.header);
        if exact {
            self.facts.restore_conditions(assumed);
            self.trace = trace;
            self.facts.exclude(&entry.domain.subtract(&ends), LiftReason::LoopMayNotEnd)?;
            pass = self.prove(shape, entry, &classes, &last)?;
        }
        let scope = &mut self.scopes[pass.scope];
        (scope.latch, scope.last, scope.classes) = (pass.latch.clone(), last, classes);
        Ok(Some(pass))
    }

    fn guess(&mut self, shape: &Shape, entry: &State) -> Lifting<(Classes, Pass, Last)> {
        let key = if self.scope == 0 { NodeId::MAX } else { shape.header };
        let mut classes = self.guesses.get(&key).cloned().unwrap_or_default();
        let mut fresh = HashSet::new();
        for _ in 0..MAX_GUESSES {
            let round = |prover: &mut Self| {
                let pass = prover.pass(shape, entry, &classes, None)?;
                let last = prover.first_exit(&pass);
                let better = prover.refine(&pass, &last, &classes, &mut fresh)?;
                Ok((pass, last, better))
            };
            match self.attempt(round, |(.., better)| *better == classes)? {
                (pass, last, better) if better == classes => {
                    self.guesses.insert(key, better);
                    return Ok((classes, pass, last));
                }
                (.., better) => classes = better,
            }
        }
        Err(LiftReason::StridesNotFound.into())
    }

    fn pass(&mut self, shape: &Shape, entry: &State, classes: &Classes, last: Option<&Index>) -> Lifting<Pass> {
        let (parent, scope, before) = (self.scope, self.scopes.len(), self.advance(entry));
        let (depth, classes_so_far) = (self.scopes[parent].depth + 1, Classes::new());
        let (entry_copy, unknown) = (entry.clone(), Index::default());
        self.scopes.push(Scope {
            parent,
            depth,
            before,
            end: 0,
            entry: entry_copy,
            latch: None,
            last: unknown,
            classes: classes_so_far,
        });
        let counter = Index::var(COUNTERS + depth - 1);
        let mut top = entry.clone();
        let bounds =
            [counter.clone().at_least(0)].into_iter().chain(last.map(|last| counter.clone().at_most(last.clone())));
        (top.domain, top.origins, top.flags) =
            (entry.domain.and(&Cond::all(bounds)).coalesce(), Vec::new(), Flags::Unknown);
        self.scope = scope;
        self.advance(&top);
        for (&offset, &(size, class)) in classes {
            let initial = entry.read(&mut self.values, offset, size);
            let index = match class {
                Class::Strided(stride) => {
                    self.index_of(initial, &entry.domain)?.map(|index| index + counter.clone() * stride)
                }
                Class::Carried => None,
            };
            let value = match (index, class) {
                (Some(index), _) => self.values.int(size, index),
                (None, Class::Strided(stride)) if size == 8 && self.hints.row_tables && depth > 1 => {
                    let steps = self.values.int(8, counter.clone() * stride);
                    self.values.op(outboard_ir::Op::Add, &[initial, steps])
                }
                _ => self.values.make(size, Kind::Phi { scope, offset }),
            };
            top.write(&self.values, offset, value, entry.written_at(offset));
        }
        let outer_reads = std::mem::take(&mut self.oldest_read);
        let mut outcome = Outcome { latch: vec![top.clone()], exits: Vec::new() };
        for _ in 0..shape.period {
            let Some(state) = outcome.latch.pop() else { break };
            let trip = self.run_body(shape.nodes, shape.header, state)?;
            for to in trip.exits.iter().map(|exit| exit.0).collect::<BTreeSet<_>>() {
                // The compiler may copy a loop's test into both sides of a branch on data.
                let states: Vec<State> =
                    trip.exits.iter().filter(|exit| exit.0 == to).map(|exit| exit.1.clone()).collect();
                let on_data = states.iter().any(|state| state.predicate != entry.predicate);
                let states = if on_data { self.join_all(states)? } else { states };
                outcome.exits.extend(states.into_iter().map(|state| (to, state)));
            }
            outcome.latch = trip.latch;
            if outcome
                .latch
                .iter()
                .chain(outcome.exits.iter().map(|exit| &exit.1))
                .any(|s| s.predicate != entry.predicate)
            {
                return Err(LiftReason::ExitDependsOnData.into());
            }
        }
        let latch = outcome.latch.pop();
        self.scopes[scope].end = self.advance(latch.as_ref().unwrap_or(&top));
        self.scope = parent;
        let exposed = self.merge_reads(outer_reads, before);
        Ok(Pass { scope, top, latch, exits: outcome.exits, exposed })
    }

    fn merge_reads(&mut self, outer: HashMap<i64, usize>, before: usize) -> HashSet<i64> {
        self.oldest_read.retain(|_, place| *place <= before);
        let exposed = self.oldest_read.keys().copied().collect();
        for (byte, place) in outer {
            let oldest = self.oldest_read.entry(byte).or_insert(place);
            *oldest = place.min(*oldest);
        }
        exposed
    }

    fn first_exit(&self, pass: &Pass) -> Last {
        let counter = self.scopes[pass.scope].counter();
        let leaving = pass.exits.iter().map(|exit| exit.1.domain.clone()).reduce(|a, b| a.union(&b))?;
        let mut parts = leaving.intersect(&self.facts.assumed.context).least(counter, &Index::var(counter));
        parts.retain(|part| self.facts.is_possible(&part.0));
        let ends = parts.iter().map(|part| part.0.clone()).reduce(|a, b| a.union(&b))?;
        let last = Set::glue(parts)?;
        // Wherever the formula does name an exit the loop ends, even outside the parts that gave it.
        let ends = if ends.piece_count() == 1 { ends } else { ends.coalesce() };
        Some((ends.union(&leaving.replace(counter, &last)), last))
    }

    /// How far a cell moves in one iteration, if it is an index at both ends.
    fn movement(&mut self, top: Val, next: Val, domain: &Set) -> Lifting<Option<Index>> {
        let moved = match (self.index_of(top, domain)?, self.index_of(next, domain)?) {
            (Some(from), Some(to)) => Some(to - from),
            _ => self.distance(top, next, domain)?,
        };
        let Some(moved) = moved else { return Ok(None) };
        let form = split_form(&moved).1;
        let is_known = self.facts.express(&form).is_some() || self.facts.pin(&form)?.is_some();
        is_known.then(|| Ok(wrapped(self.facts.resolve(&moved)?, self.values[top].size))).transpose()
    }

    fn refine(&mut self, pass: &Pass, last: &Last, classes: &Classes, fresh: &mut HashSet<i64>) -> Lifting<Classes> {
        let mut better = classes.clone();
        let Some(latch) = &pass.latch else { return Ok(better) };
        let counter = Index::var(self.scopes[pass.scope].counter());
        let first = latch.domain.and(&counter.clone().equals(0));
        let going = last
            .as_ref()
            .map_or(first.clone(), |(ends, last)| latch.domain.intersect(ends).and(&counter.at_most(last.clone() - 1)));
        let mut cells: Vec<(i64, usize)> = Vec::new();
        for (offset, size) in latch.changes(&pass.top) {
            let open: Vec<i64> = (offset..offset + size as i64).filter(|byte| !has_class(classes, *byte)).collect();
            // A 32-bit counter may wrap, which its zero-extended register would not survive as one cell.
            let is_narrow = self.hints.narrow_counters && size == 8 && offset < VECTORS as i64 && {
                let high = latch.read(&mut self.values, offset + 4, 4);
                self.values.bits(high) == Some(0)
            };
            if open.len() == size && is_narrow {
                cells.extend([(offset, 4), (offset + 4, 4)]);
            } else if open.len() == size {
                cells.push((offset, size));
            } else {
                let changed =
                    |byte: &i64| latch.read(&mut self.values, *byte, 1) != pass.top.read(&mut self.values, *byte, 1);
                better.extend(open.into_iter().filter(changed).map(|byte| (byte, (1, Class::Carried))));
            }
        }
        cells.extend(classes.iter().filter(|(_, class)| class.1 != Class::Carried).map(|(at, class)| (*at, class.0)));
        let mut sources = HashMap::new();
        for (offset, size) in cells {
            let (top, next) =
                (pass.top.read(&mut self.values, offset, size), latch.read(&mut self.values, offset, size));
            if let (Kind::Entry(from), 8, 0) = (&self.values[next].kind, size, self.scope) {
                sources.insert(offset, *from);
            }
            let is_index = !self.is_data(top) && !self.is_data(next);
            let may_be_pointer = self.hints.row_tables && size == 8 && self.scope != 0;
            let wanted = pass.exposed.contains(&offset) && top != next && (is_index || may_be_pointer);
            let known = classes.get(&offset).map(|class| class.1);
            if top == next && matches!(known, None | Some(Class::Strided(0))) {
                continue;
            }
            let moved = if wanted || known.is_some() { self.movement(top, next, &latch.domain)? } else { None };
            let stride = match moved {
                Some(moved) => self.steady_stride(&moved, known, &going, &first)?,
                None => None,
            };
            let class = match stride {
                Some(stride) if known == Some(Class::Strided(stride)) || fresh.insert(offset) => Class::Strided(stride),
                _ => Class::Carried,
            };
            better.insert(offset, (size, class));
        }
        for start in sources.keys() {
            let chain = std::iter::successors(Some(start), |at| sources.get(at)).skip(1).take(4);
            self.rotation = chain.enumerate().find(|(_, at)| *at == start).map_or(1, |(n, _)| n + 1).max(self.rotation);
        }
        if self.scope == 0 && self.rotation > 1 && self.hints.period == 1 {
            return Err(Stop::RotatesPointers(self.rotation));
        }
        Ok(better)
    }

    fn steady_stride(&mut self, moved: &Index, known: Option<Class>, going: &Set, first: &Set) -> Lifting<Option<i64>> {
        if let Some(stride) = self.facts.pin(moved)? {
            return Ok(Some(stride));
        }
        if let Some(Class::Strided(stride)) = known
            && self.facts.holds(going, &moved.clone().equals(stride))?
        {
            return Ok(Some(stride));
        }
        let sampled = self.facts.witness(first).and_then(|(_, set)| set.sample()).map(|point| moved.eval(&point));
        Ok(sampled.filter(|stride| known != Some(Class::Strided(*stride))))
    }

    /// The induction: an iteration that starts as guessed ends as guessed, and only the last one leaves.
    fn prove(&mut self, shape: &Shape, entry: &State, classes: &Classes, last: &Index) -> Lifting<Pass> {
        self.facts.exclude(&entry.domain.and(&last.clone().at_most(-1)), LiftReason::StridesNotProved)?;
        let pass = self.pass(shape, entry, classes, Some(last))?;
        let is_last = Index::var(self.scopes[pass.scope].counter()).equals(last.clone());
        for (_, state) in &pass.exits {
            self.facts.exclude(&state.domain.and(&is_last.negated()), LiftReason::StridesNotProved)?;
        }
        let Some(latch) = &pass.latch else { return Ok(pass) };
        self.facts.exclude(&latch.domain.and(&is_last), LiftReason::StridesNotProved)?;
        for (offset, size) in latch.changes(&pass.top) {
            let mut differs = |at: i64, size: usize| {
                pass.top.read(&mut self.values, at, size) != latch.read(&mut self.values, at, size)
            };
            if differs(offset, size)
                && (offset..offset + size as i64).any(|byte| !has_class(classes, byte) && differs(byte, 1))
            {
                return Err(LiftReason::StridesNotProved.into());
            }
        }
        for (&offset, &(size, class)) in classes {
            let Class::Strided(stride) = class else { continue };
            let (top, next) =
                (pass.top.read(&mut self.values, offset, size), latch.read(&mut self.values, offset, size));
            let moved = self.movement(top, next, &latch.domain)?.ok_or(LiftReason::StridesNotProved)?;
            self.facts.exclude(&latch.domain.and(&moved.equals(stride).negated()), LiftReason::StridesNotProved)?;
        }
        Ok(pass)
    }
}

fn has_class(classes: &Classes, byte: i64) -> bool {
    classes.range(..=byte).next_back().is_some_and(|(at, class)| byte < at + class.0 as i64)
}

fn steps_of(classes: &Classes) -> Vec<Step> {
    let step = |(offset, (size, class)): (&i64, &(usize, Class))| match class {
        Class::Strided(stride) if *stride != 0 => {
            Some(Step { cell: cell_at(*offset), ty: integer_type(*size), stride: *stride })
        }
        _ => None,
    };
    classes.iter().filter_map(step).collect()
}
