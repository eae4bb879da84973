//! Branches that a kernel takes one way only. It escapes where the program would go the other.

use super::Prover;
use super::state::{State, cell_at};
use super::value::{Kind, Val};
use crate::x86::Flags;
use iced_x86::{ConditionCode, Mnemonic};
use outboard_contract::Cell;
use outboard_control_flow::NodeId;
use outboard_ir::{Cond, Index, Op};
use outboard_isl::Set;

const POLL_REACH: usize = 16;
const MAX_TRIPS: usize = 4096;

impl Prover<'_> {
    /// The way that a branch on data is taken to go, if any. `is_innermost` says that no loop is beside it.
    pub(super) fn usual_way(&mut self, id: NodeId, taken: Val, ends_loop: bool, is_innermost: bool) -> Option<bool> {
        let node = &self.graph.nodes[id];
        let leaves = [0, 1].map(|side| !self.nest.contains(&node.next[side]));
        if leaves[0] != leaves[1] && self.hints.rare_exits {
            return Some(leaves[0]);
        }
        if let Some(taken) = self.hints.biased_branches.get(&node.location()).filter(|_| !self.hints.cautious) {
            return Some(*taken);
        }
        // In a merge of two lists that end at sentinels, the keys are taken to match.
        let equality = self.values.args_of(taken, Op::Not).map_or(taken, |args| args[0]);
        let compares_keys = matches!(&self.values[equality].kind, Kind::Op { op: Op::Eq, args, .. }
            if args.iter().all(|key| self.values.bits(*key).is_none()));
        if self.hints.keys_match && !self.hints.cautious && is_innermost && !ends_loop && compares_keys {
            return Some(equality == taken);
        }
        // A test for equality also asks for parity, but then branches again either way.
        let before = self.graph.nodes.iter().find(|other| other.next.first() == Some(&id));
        let stands_alone = before.is_none_or(|before| !before.instruction.is_jcc_short_or_near())
            && !node.next.iter().any(|next| self.graph.flags_live(*next));
        let if_nan =
            [ConditionCode::np, ConditionCode::p].iter().position(|code| *code == node.instruction.condition_code());
        if_nan.filter(|_| stands_alone && is_innermost && !self.hints.cautious).map(|if_nan| if_nan == 0)
    }

    /// For the exit of an inner loop, as at a sentinel: when it is taken, going by the data at hand. The loop is taken
    /// to run equally long each time, or else never to leave here.
    pub(super) fn usual_exit(&mut self, taken: Val, leaves_if: bool, domain: &Set) -> Option<Cond> {
        let scope = &self.scopes[self.scope];
        let counter =
            Some(scope.counter()).filter(|_| self.hints.rare_exits && !self.hints.cautious && scope.depth > 1)?;
        let exact = self.facts.exact;
        let mut exits = [0, 1, 2].into_iter().take(if exact { 3 } else { 1 }).filter_map(|skipped| {
            let start = self.first_point(domain, counter - 1, skipped)?;
            let mut samples = self.samples(taken, domain, start, counter).take(MAX_TRIPS);
            Some(samples.find(|sample| sample.1 == leaves_if).map(|sample| sample.0))
        });
        let first = exits.next()?;
        let leaves = first.map_or(Cond::FALSE, |last| Index::var(counter).equals(last));
        exits.all(|other| other == first).then(|| if leaves_if { leaves } else { leaves.negated() })
    }

    /// A branch on a variable in memory, with a call or an exit on the side not taken, polls for an interrupt. The guard
    /// keeps its way for one launch, but a signal handler or another thread may change it before the next.
    pub(super) fn note_poll(&mut self, branch: NodeId, other: NodeId, state: &State) {
        let Flags::Compare(left, right) = state.flags else { return };
        let condition = self.graph.nodes[branch].instruction.condition_code();
        let tests_equality = matches!(condition, ConditionCode::e | ConditionCode::ne);
        let is_polled = |mut tested: Val| {
            while let [operand, ..] = self.values.operands(tested)[..] {
                tested = operand;
            }
            match self.values[tested].kind.clone() {
                Kind::Load(address) => {
                    tests_equality && self.is_fixed_address(&address)
                        || (address - self.module_address(0)).as_constant().is_some()
                }
                Kind::Entry(offset) => tests_equality && matches!(cell_at(offset), Cell::Frame(_)),
                _ => false,
            }
        };
        let is_polled = [left, right].into_iter().any(is_polled);
        let mut ahead =
            std::iter::successors(Some(other), |id| self.graph.nodes[*id].next.first().copied()).take(POLL_REACH);
        let is_call = |id: NodeId| self.graph.nodes[id].instruction.mnemonic() == Mnemonic::Call;
        if is_polled && (!self.nest.contains(&other) || ahead.any(is_call)) {
            self.trace.polls.push((other, state.clone()));
        }
    }

    /// The branch `id` is taken where `truth` holds.
    pub(super) fn escape_unless(&mut self, id: NodeId, truth: Val, expected: Cond, state: &State) {
        for (side, rare_when) in [(0, expected.clone()), (1, expected.negated())] {
            let rare = state.narrowed(state.domain.and(&rare_when));
            self.trace.rare_paths.extend((!rare.domain.is_empty()).then_some((self.graph.nodes[id].next[side], rare)));
        }
        let expected = self.values.test(expected);
        let opposite = self.values.not(truth);
        let astray = self.values.select(expected, opposite, truth);
        let mask = state.predicate.mask(&mut self.values);
        let astray = mask.map_or(astray, |mask| self.values.op(Op::And, &[mask, astray]));
        let escape = self.values.make(0, Kind::Escape(astray));
        self.trace.effects.push(escape);
    }
}
