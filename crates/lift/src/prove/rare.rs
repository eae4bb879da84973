//! Branches that a kernel takes one way only. It escapes where the program would go the other.

use super::Prover;
use super::state::State;
use super::value::{Kind, Val};
use crate::code::graph::NodeId;
use iced_x86::ConditionCode;
use outboard_ir::Op;

impl Prover<'_> {
    /// The way that a branch on data is taken to go, if any. `is_innermost` says that no loop is beside it.
    pub(super) fn usual_way(&mut self, id: NodeId, is_innermost: bool) -> Option<bool> {
        let node = &self.graph.nodes[id];
        let leaves = [0, 1].map(|side| !self.nest.contains(&node.next[side]));
        if leaves[0] != leaves[1] && self.hints.rare_exits {
            return Some(leaves[0]);
        }
        if let Some(taken) = self.hints.usual.get(&node.place()).filter(|_| !self.hints.cautious) {
            return Some(*taken);
        }
        // A test for equality also asks for parity, but then branches again either way.
        let before = self.graph.nodes.iter().find(|other| other.next.first() == Some(&id));
        let stands_alone = before.is_none_or(|before| !before.instruction.is_jcc_short_or_near())
            && !node.next.iter().any(|next| self.graph.flags_live(*next));
        let if_nan =
            [ConditionCode::np, ConditionCode::p].iter().position(|code| *code == node.instruction.condition_code());
        if_nan.filter(|_| stands_alone && is_innermost && !self.hints.cautious).map(|if_nan| if_nan == 0)
    }

    pub(super) fn escape_unless(&mut self, truth: Val, holds: bool, state: &State) {
        let astray = if holds { self.values.not(truth) } else { truth };
        let mask = state.predicate.mask(&mut self.values);
        let astray = mask.map_or(astray, |mask| self.values.op(Op::And, &[mask, astray]));
        let escape = self.values.make(0, Kind::Escape(astray));
        self.trace.effects.push(escape);
    }
}
