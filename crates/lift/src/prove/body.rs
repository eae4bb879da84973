//! Runs one pass of a loop's body: branches split the state, and joins put it together again.

use super::predicate::Predicate;
use super::state::State;
use super::value::{Kind, Val};
use super::{Prover, Purpose};
use crate::stop::{Culprit, Lifting, Stop};
use crate::x86::Flags;
use outboard_control_flow::{Flow, NodeId, Step};
use outboard_ir::Cond;
use outboard_reason::LiftReason;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

const MAX_PREDICATE: usize = 40;
const MAX_PLACES: usize = 400_000;

/// The states that go round again, and those that leave, with where they go.
#[derive(Default)]
pub struct Outcome {
    pub latch: Vec<State>,
    pub exits: Vec<(NodeId, State)>,
}

impl Prover<'_> {
    pub(super) fn run_body(&mut self, nodes: &BTreeSet<NodeId>, header: NodeId, state: State) -> Lifting<Outcome> {
        let graph = self.graph;
        let steps = self
            .orders
            .entry((header, nodes.len()))
            .or_insert_with(|| Rc::new(graph.steps(nodes, Some(header))))
            .clone();
        let mut waiting = HashMap::from([(header, vec![state])]);
        let mut outcome = Outcome::default();
        let is_innermost = steps.iter().all(|step| matches!(step, Step::Instruction(_)));
        for step in steps.iter() {
            let entries = match step {
                Step::Instruction(id) => vec![*id],
                Step::Cycle(inner) => inner.iter().copied().collect(),
            };
            for entry in entries {
                for state in self.join_all(waiting.remove(&entry).unwrap_or_default())? {
                    let next = match step {
                        Step::Instruction(_) => self.run_instruction(entry, nodes, is_innermost, state)?,
                        Step::Cycle(inner) => self
                            .run_loop(inner, entry, state)
                            .inspect_err(|_| _ = self.culprit.get_or_insert(Culprit::Loop(entry)))?,
                    };
                    for (to, state) in next {
                        if to == header {
                            outcome.latch.push(state);
                        } else if nodes.contains(&to) {
                            waiting.entry(to).or_default().push(state);
                        } else {
                            outcome.exits.push((graph.past_jumps(to), state));
                        }
                    }
                }
            }
        }
        outcome.latch = self.join_all(outcome.latch)?;
        Ok(outcome)
    }

    fn run_instruction(
        &mut self,
        id: NodeId,
        nodes: &BTreeSet<NodeId>,
        is_innermost: bool,
        mut state: State,
    ) -> Lifting<Vec<(NodeId, State)>> {
        self.instruction = self.graph.nodes[id].instruction.ip();
        if self.advance(&state) > MAX_PLACES {
            return Err(LiftReason::TooLargeToAnalyse.into());
        }
        let node = &self.graph.nodes[id];
        if node.flow != Flow::Branch {
            self.execute(node, &mut state).inspect_err(|_| self.culprit = Some(Culprit::Instruction(id)))?;
            return Ok(node.next.first().map(|next| (*next, state)).into_iter().collect());
        }
        let leaves_if = node.next.iter().position(|next| !nodes.contains(next)).map(|side| side == 1);
        let ends_loop = leaves_if.is_some();
        let taken = self.is_taken(&node.instruction, &state, ends_loop);
        let sides = taken.and_then(|taken| self.branch(id, taken, state, leaves_if, is_innermost));
        let [yes, no] = sides.inspect_err(|_| self.culprit = Some(Culprit::Branch(id)))?;
        if let [(Some(state), None, other), _] | [_, (Some(state), None, other)] = [(&no, &yes, 1), (&yes, &no, 0)] {
            self.note_poll(id, node.next[other], state);
        }
        Ok([(node.next[0], no), (node.next[1], yes)].into_iter().filter_map(|(to, state)| Some((to, state?))).collect())
    }

    fn branch(
        &mut self,
        id: NodeId,
        taken: Val,
        state: State,
        leaves_if: Option<bool>,
        is_innermost: bool,
    ) -> Lifting<[Option<State>; 2]> {
        let only = |holds: bool, state: State| if holds { [Some(state), None] } else { [None, Some(state)] };
        let leaves_nest = self.graph.nodes[id].next.iter().any(|next| !self.nest.contains(next));
        Ok(match self.values[taken].kind.clone() {
            Kind::Constant(bits) => only(bits != 0, state),
            Kind::Test(cond) => match self.facts.split(&state.domain, &cond)? {
                [Some(yes), Some(no)] => [Some(state.narrowed(yes)), Some(state.narrowed(no))],
                [yes, _] => only(yes.is_some(), state),
            },
            _ if let Some(holds) = self.specialise(taken) => only(holds, state),
            _ if let Some(holds) = self.usual_way(id, taken, leaves_if.is_some(), is_innermost) => {
                self.trace.guesses |= !leaves_nest;
                self.escape_unless(id, taken, if holds { Cond::TRUE } else { Cond::FALSE }, &state);
                only(holds, state)
            }
            _ if let Some(cond) = leaves_if.and_then(|leaves_if| self.usual_exit(taken, leaves_if, &state.domain)) => {
                self.escape_unless(id, taken, cond.clone(), &state);
                let taken = self.values.test(cond);
                self.branch(id, taken, state, leaves_if, is_innermost)?
            }
            _ if leaves_if.is_some() => {
                let reason = self.origin(taken).reason(Purpose::Exit);
                // A bound may be a row pointer, but no table of indices makes one affine.
                return Err(if self.hints.row_tables && !self.hints.rare_exits {
                    Stop::DataExit(reason)
                } else {
                    Stop::NotAffine(reason, BTreeSet::new())
                });
            }
            _ if state.predicate.size() > MAX_PREDICATE => {
                return Err(LiftReason::TooManyBranches.into());
            }
            _ => {
                self.trace.branches.push((id, taken));
                [true, false].map(|holds| {
                    let mut side = state.clone();
                    side.predicate = state.predicate.and(&Predicate::that(&self.values, taken, holds));
                    (side.predicate != Predicate::False).then_some(side)
                })
            }
        })
    }

    /// Joins states until those that are left have disjoint domains and different predicates.
    pub(super) fn join_all(&mut self, mut states: Vec<State>) -> Lifting<Vec<State>> {
        let mut joined: Vec<State> = Vec::new();
        while let Some(state) = states.pop() {
            let shares = |other: &State| {
                other.predicate != state.predicate && self.facts.is_possible(&other.domain.intersect(&state.domain))
            };
            if let Some(at) = joined.iter().position(shares) {
                let other = joined.remove(at);
                states.extend(self.join_on_data(state, other)?);
            } else if let Some(at) = joined.iter().position(|other| other.predicate == state.predicate) {
                let other = joined.remove(at);
                states.push(self.join_on_counters(state, &other));
            } else {
                for other in &joined {
                    self.facts.exclude(&other.domain.intersect(&state.domain), LiftReason::BranchNotUnderstood)?;
                }
                joined.push(state);
            }
        }
        Ok(joined)
    }

    fn join_on_counters(&mut self, mut yes: State, no: &State) -> State {
        let shared = yes.origins.iter().zip(&no.origins).take_while(|(a, b)| a.is_plainly(b)).count();
        yes.origins.truncate(shared);
        let both = yes.domain.union(&no.domain);
        let whole = yes.origins.pop_if(|origin| origin.intersect(&self.facts.assumed.context).is_subset(&both));
        let whole = whole.unwrap_or_else(|| both.coalesce());
        let cond = std::mem::replace(&mut yes.domain, whole).gist(&yes.domain).to_cond();
        self.advance(&yes);
        if yes.flags != no.flags {
            yes.flags = Flags::Either(self.values.test(cond.clone()), Box::new([yes.flags.clone(), no.flags.clone()]));
        }
        yes.join(no, &mut self.values, |values, yes, no| values.choice(&cond, yes, no));
        yes
    }

    fn join_on_data(&mut self, mut yes: State, no: State) -> Lifting<Vec<State>> {
        let mut states = Vec::new();
        if !yes.domain.is_plainly(&no.domain) {
            for (own, other) in [(&yes, &no), (&no, &yes)] {
                let alone = own.domain.subtract(&other.domain).coalesce();
                if !self.facts.rule_out(&alone)? {
                    states.push(own.narrowed(alone));
                }
            }
            if !states.is_empty() {
                yes = yes.narrowed(yes.domain.intersect(&no.domain).coalesce());
            }
        }
        let either = yes.predicate.or(&no.predicate);
        let truth = std::mem::replace(&mut yes.predicate, either).within(&yes.predicate).value(&mut self.values);
        self.advance(&yes);
        if yes.flags != no.flags {
            yes.flags = Flags::Either(truth, Box::new([yes.flags.clone(), no.flags.clone()]));
        }
        // Joins of the same values at a loop's latch and at its exit give one select, placed where the last of them is.
        let (places, scope) = (&self.places, self.scope);
        yes.join(&no, &mut self.values, |values, yes, no| {
            let own = [truth, yes, no]
                .map(|value| values[value].place)
                .into_iter()
                .filter(|place| places[*place].scope == scope);
            let latest = own
                .clone()
                .max()
                .filter(|latest| own.clone().all(|place| places[place].domain.is_plainly(&places[*latest].domain)));
            let is_inside = |place: &usize| {
                [truth, yes, no].iter().all(|value| {
                    values[*value].place <= *place
                        && (places[values[*value].place].scope == scope || values[*value].place == 0)
                })
            };
            let place = latest.filter(is_inside).unwrap_or(values.now);
            values.at(place, |values| values.select(truth, yes, no))
        });
        states.push(yes);
        Ok(states)
    }
}
