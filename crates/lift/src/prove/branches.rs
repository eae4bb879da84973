//! Decides what a conditional branch becomes: a split of the iterations, a check in the guard, an escape where a kernel
//! takes one way only, or a predicate.

use super::addresses::module_address;
use crate::affine::{Origin, Purpose};
use crate::proof::{Edge, Proof};
use crate::stop::{Lifting, Stop};
use crate::symbolic::flags::Flags;
use crate::symbolic::predicate::Predicate;
use crate::symbolic::state::{State, cell_at};
use crate::symbolic::value::{Kind, Val};
use iced_x86::{ConditionCode, Mnemonic};
use outboard_contract::Cell;
use outboard_control_flow::{Node, NodeId};
use outboard_ir::{Cond, Index, Op};
use outboard_isl::Set;
use outboard_reason::LiftReason;
use std::collections::BTreeSet;

/// The most questions in a path's predicate. A judgement: each becomes a mask that every iteration computes.
const MAX_PREDICATE: usize = 40;
/// A poll calls its handler within this many instructions. A judgement: it only has arguments to set up.
const POLL_REACH: usize = 16;
/// How many iterations are evaluated in search of a loop's exit. A judgement, which bounds the time taken.
const MAX_SAMPLED_ITERATIONS: usize = 4096;

pub struct Branch<'p, 'a> {
    pub proof: &'p mut Proof<'a>,
    pub id: NodeId,
    /// If one way leaves the loop around it, whether that is to jump.
    pub leaves_if: Option<bool>,
    /// Whether no loop is beside it.
    pub is_innermost: bool,
}

/// The states on the ways that are taken at all.
struct Sides {
    jumps: Option<State>,
    falls: Option<State>,
}

impl Sides {
    fn only(jumps: bool, state: State) -> Sides {
        if jumps { Sides { jumps: Some(state), falls: None } } else { Sides { jumps: None, falls: Some(state) } }
    }
}

impl<'a> Branch<'_, 'a> {
    /// The branch jumps where the truth value `taken` holds.
    pub fn follow(mut self, taken: Val, state: State) -> Lifting<Vec<Edge>> {
        let Sides { jumps, falls } = self.split(taken, state)?;
        let next = &self.node().next;
        match (&falls, &jumps) {
            (Some(state), None) => self.note_poll(next[1], state),
            (None, Some(state)) => self.note_poll(next[0], state),
            _ => {}
        }
        Ok(next.iter().zip([falls, jumps]).filter_map(|(&to, state)| Some(Edge { to, state: state? })).collect())
    }

    fn node(&self) -> &'a Node {
        &self.proof.code.graph.nodes[self.id]
    }

    /// The cases go from what costs a kernel nothing to what costs it most.
    fn split(&mut self, taken: Val, state: State) -> Lifting<Sides> {
        Ok(match self.proof.values[taken].kind.clone() {
            Kind::Constant(bits) => Sides::only(bits != 0, state),
            Kind::Test(cond) => match self.proof.facts.split(&state.domain, &cond)? {
                [Some(yes), Some(no)] => Sides { jumps: Some(state.narrowed(yes)), falls: Some(state.narrowed(no)) },
                [yes, _] => Sides::only(yes.is_some(), state),
            },
            _ if let Some(jumps) = self.proof.invariants().specialise(taken) => Sides::only(jumps, state),
            _ if let Some(jumps) = self.usual_way(taken) => {
                let stays_in_nest = self.node().next.iter().all(|next| self.proof.code.nest.contains(next));
                self.proof.trace.branches.has_guess |= stays_in_nest;
                self.escape_unless(taken, if jumps { Cond::TRUE } else { Cond::FALSE }, &state);
                Sides::only(jumps, state)
            }
            _ if let Some(cond) = self.usual_exit(taken, &state.domain) => {
                self.escape_unless(taken, cond.clone(), &state);
                let taken = self.proof.values.test(cond);
                self.split(taken, state)?
            }
            _ if self.leaves_if.is_some() => {
                let reason = Origin::of(&self.proof.values, &self.proof.loops, taken).reason(Purpose::Exit);
                // A bound may be a row pointer, but no table of indices makes one affine.
                return Err(if self.proof.hints.row_tables && !self.proof.hints.rare_exits {
                    Stop::DataExit(reason)
                } else {
                    Stop::NotAffine(reason, BTreeSet::new())
                });
            }
            _ if state.predicate.size() > MAX_PREDICATE => return Err(LiftReason::TooManyBranches.into()),
            _ => {
                self.proof.trace.branches.predicated.push((self.id, taken));
                let [jumps, falls] = [true, false].map(|holds| {
                    let mut side = state.clone();
                    side.predicate = state.predicate.and(&Predicate::that(&self.proof.values, taken, holds));
                    (side.predicate != Predicate::False).then_some(side)
                });
                Sides { jumps, falls }
            }
        })
    }

    /// The way that a branch on data is taken to go, if any.
    fn usual_way(&self, taken: Val) -> Option<bool> {
        let (Proof { code, hints, values, .. }, node) = (&*self.proof, self.node());
        let leaves = [0, 1].map(|side| !code.nest.contains(&node.next[side]));
        if leaves[0] != leaves[1] && hints.rare_exits {
            return Some(leaves[0]);
        }
        if hints.cautious {
            return None;
        }
        if let Some(jumps) = hints.biased_branches.get(&node.location()) {
            return Some(*jumps);
        }
        // In a merge of two lists that end at sentinels, the keys are taken to match.
        let equality = values.args_of(taken, Op::Not).map_or(taken, |args| args[0]);
        let compares_keys = matches!(&values[equality].kind, Kind::Op { op: Op::Eq, args, .. }
            if args.iter().all(|key| values.bits(*key).is_none()));
        if hints.keys_match && self.is_innermost && self.leaves_if.is_none() && compares_keys {
            return Some(equality == taken);
        }
        // NaNs are taken to be rare. A test for equality also asks for parity, but then branches again either way.
        let before = code.graph.nodes.iter().find(|other| other.next.first() == Some(&self.id));
        let stands_alone = before.is_none_or(|before| !before.instruction.is_jcc_short_or_near())
            && !node.next.iter().any(|next| code.graph.flags_live(*next));
        let condition = node.instruction.condition_code();
        let tests_nan = matches!(condition, ConditionCode::p | ConditionCode::np);
        (tests_nan && stands_alone && self.is_innermost).then_some(condition == ConditionCode::np)
    }

    /// For the exit of an inner loop, as at a sentinel: when it jumps, going by the data at hand. The loop is taken
    /// to run equally long each time, or else never to leave here.
    fn usual_exit(&mut self, taken: Val, domain: &Set) -> Option<Cond> {
        let (proof, leaves_if) = (&mut *self.proof, self.leaves_if?);
        (proof.hints.rare_exits && !proof.hints.cautious && proof.loops.depth() > 1).then_some(())?;
        let counter = proof.loops.scopes[proof.loops.current].counter();
        let outer_iterations = if proof.facts.exact { 3 } else { 1 };
        let mut exits = (0..outer_iterations).filter_map(|skipped| {
            let start = proof.sampler().first_point(domain, counter - 1, skipped)?;
            let mut samples = proof.sampler().samples(taken, domain, start, counter).take(MAX_SAMPLED_ITERATIONS);
            Some(samples.find(|(_, jumps)| *jumps == leaves_if).map(|(iteration, _)| iteration))
        });
        let first = exits.next()?;
        let leaves = first.map_or(Cond::FALSE, |last| Index::var(counter).equals(last));
        exits.all(|other| other == first).then(|| if leaves_if { leaves } else { leaves.negated() })
    }

    /// A branch on a variable in memory, with a call or an exit on the side not taken, polls for an interrupt. The
    /// guard keeps its way for one launch, but a signal handler or another thread may change it before the next.
    fn note_poll(&mut self, other: NodeId, state: &State) {
        let Flags::Compare(left, right) = state.flags else { return };
        let tests_equality = matches!(self.node().instruction.condition_code(), ConditionCode::e | ConditionCode::ne);
        let proof = &mut *self.proof;
        let is_polled = |mut tested: Val| {
            while let [operand, ..] = proof.values.operands(tested)[..] {
                tested = operand;
            }
            match proof.values[tested].kind.clone() {
                Kind::Load(address) => {
                    tests_equality && proof.hints.is_fixed_address(&address)
                        || (address - module_address(proof, 0)).as_constant().is_some()
                }
                Kind::Entry(offset) => tests_equality && matches!(cell_at(offset), Cell::Frame(_)),
                _ => false,
            }
        };
        let is_polled = [left, right].into_iter().any(is_polled);
        let nodes = &proof.code.graph.nodes;
        let mut ahead = std::iter::successors(Some(other), |id| nodes[*id].next.first().copied()).take(POLL_REACH);
        let is_call = |id: NodeId| nodes[id].instruction.mnemonic() == Mnemonic::Call;
        if is_polled && (!proof.code.nest.contains(&other) || ahead.any(is_call)) {
            proof.trace.branches.polls.push(Edge { to: other, state: state.clone() });
        }
    }

    /// Has the kernel escape unless the branch jumps in just the `expected` iterations.
    fn escape_unless(&mut self, taken: Val, expected: Cond, state: &State) {
        for (&to, rare_when) in self.node().next.iter().zip([expected.clone(), expected.negated()]) {
            let state = state.narrowed(state.domain.and(&rare_when));
            self.proof.trace.branches.rare_paths.extend((!state.domain.is_empty()).then_some(Edge { to, state }));
        }
        let values = &mut self.proof.values;
        let expected = values.test(expected);
        let opposite = values.not(taken);
        let astray = values.select(expected, opposite, taken);
        let astray = state.predicate.mask(values).map_or(astray, |mask| values.op(Op::And, &[mask, astray]));
        self.proof.trace.effects.push(values.make(0, Kind::Escape(astray)));
    }
}
