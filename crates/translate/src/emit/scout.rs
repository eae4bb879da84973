//! The code of a scout: the instructions of its slice, with jumps over all the others.

use super::assembler::{Label, general, in_context};
use super::checks::{Checks, Item, Treatment};
use super::emitter::Emitter;
use super::operands::fixed_treatment;
use super::replay::stash;
use crate::analysis::blocks::{BlockId, To};
use crate::analysis::body::Body;
use crate::analysis::liveness::{Live, along};
use crate::analysis::scout::Scout;
use crate::decode::Operation;
use crate::graph::NodeId;
use crate::interface::{Class, Stop, Timing};
use crate::layout::Context;
use crate::profile::Precision;
use std::collections::BTreeMap;
use std::mem::offset_of;

/// What the allocator gives a scout, which may count with a block's address but never looks inside.
const ANY_BLOCK: u64 = 1 << 62;

/// Between blocks the stack pointer is where the original has it.
struct ScoutWriter<'a> {
    emitter: &'a mut Emitter,
    body: &'a Body<'a>,
    scout: &'a Scout,
    labels: BTreeMap<To, Label>,
    /// The registers that any of the slice uses.
    live: Live,
}

/// Gives where it starts.
pub fn write_scout(emitter: &mut Emitter, body: &Body, scout: &Scout) -> Label {
    let blocks: Vec<BlockId> =
        (0..body.blocks.len()).filter(|id| scout.destination(To::Block(*id)) == Some(To::Block(*id))).collect();
    let labels = blocks.iter().copied().map(To::Block).chain([To::Site]).map(|to| (to, emitter.asm.label())).collect();
    let spans = scout.members.iter().flat_map(|node| body.inputs(*node).chain(body.outputs(*node)));
    let live = Live(Live::NOTHING.with(spans).0 & 0xffff);
    let mut writer = ScoutWriter { emitter, body, scout, labels, live };
    let first = |number: &u32| in_context(offset_of!(Context, first_registers) + 8 * *number as usize);
    let asm = &mut writer.emitter.asm;
    let entry = asm.here();
    scout.steady.iter().for_each(|number| asm.store(first(number), general(*number)));
    let start = asm.here();
    scout.steady.iter().for_each(|number| asm.load(general(*number), first(number)));
    writer.go(0, 0, To::Block(0));
    blocks.into_iter().for_each(|id| writer.block(id));
    writer.emitter.asm.place(writer.labels[&To::Site]);
    writer.emitter.end_iteration(start, live);
    entry
}

impl<'a> ScoutWriter<'a> {
    fn stack_offset(&self, node: NodeId) -> i64 {
        self.body.frame(node).map_or(0, |frame| frame.stack.offset)
    }

    fn go(&mut self, from: NodeId, stack_offset: i64, to: To) {
        let label = match self.scout.destination(to) {
            Some(to) => {
                self.emitter.asm.move_stack(
                    to.block().map_or(0, |id| self.stack_offset(self.body.blocks[id].nodes[0])) - stack_offset,
                );
                self.labels[&to]
            }
            None => self.emitter.stop(Stop::NewPath(from)),
        };
        self.emitter.asm.jump(label);
    }

    fn item(&self, node: NodeId) -> Item<'a> {
        let (decoded, profile) = (self.body.decoded(node), &self.body.graph.nodes[node].profile);
        let is_private =
            decoded.operand.is_some_and(|own| own.writes) || profile.on_stack || profile.precision == Precision::Exact;
        let checked =
            if is_private { Treatment::Windowed(Class::Marked, Timing::InChunk) } else { Treatment::Unchecked };
        Item { finds_written: true, ..Item::new(node, decoded, fixed_treatment(self.body, node).unwrap_or(checked)) }
    }

    fn block(&mut self, id: BlockId) {
        let (body, scout, block) = (self.body, self.scout, &self.body.blocks[id]);
        self.emitter.asm.place(self.labels[&To::Block(id)]);
        let stashes = || scout.stashing.iter().enumerate();
        stashes().filter(|(_, own)| own.at_start_of == Some(id)).for_each(|(slot, _)| stash(self.emitter, slot, true));
        let members: Vec<NodeId> = block.nodes.iter().copied().filter(|node| scout.members.contains(node)).collect();
        let flags_after =
            if block.successors().any(|next| body.decoded(body.blocks[next].nodes[0]).instruction.rflags_read() != 0) {
                Live::EVERYTHING.0 << 16
            } else {
                0
            };
        let live = along(members.iter().map(|node| body.decoded(*node)), Live(self.live.0 | flags_after));
        let (mut offset, mut target) = (self.stack_offset(block.nodes[0]), None);
        for (position, node) in members.iter().enumerate() {
            let (items, before) = ([self.item(*node)], live[position]);
            let wanted = self.stack_offset(*node);
            self.emitter.asm.move_stack(wanted - offset);
            offset = wanted - if items[0].decoded.operation == Operation::Push { 8 } else { 0 };
            let checks = Checks::new(self.emitter, &items, &[before]);
            checks.write_before(self.emitter, &items, 0, before);
            self.emitter.with_operand(&checks, &items, 0, before, |emitter, memory| match items[0].decoded.operation {
                Operation::Branch(_) => {}
                Operation::Routine(_) => emitter.asm.constant(iced_x86::Register::RAX, ANY_BLOCK),
                Operation::IndirectCall | Operation::IndirectJump => {
                    target = Some(emitter.keep_target(items[0].decoded, memory, before))
                }
                _ => emitter.instruction(&items[0], memory, [before, live[position + 1]], None),
            });
        }
        stashes().filter(|(_, own)| own.call == id).for_each(|(slot, _)| stash(self.emitter, slot, false));
        stashes().filter(|(_, own)| own.at_end_of.contains(&id)).for_each(|(slot, _)| stash(self.emitter, slot, true));
        let last = block.last();
        if !scout.members.contains(&last) || body.decoded(last).falls_through() || body.decoded(last).is_return() {
            let onward = block.edges.iter().copied().find(|to| scout.destination(*to).is_some());
            return self.go(last, offset, onward.unwrap_or(To::Unknown));
        }
        let arms: Vec<Label> = block.edges.iter().map(|_| self.emitter.asm.label()).collect();
        match target {
            Some(memory) => {
                let mut targets: Vec<(u64, Label)> =
                    body.graph.nodes[last].targets.iter().map(|(address, _)| *address).zip(arms.clone()).collect();
                let other = self.emitter.stop(Stop::NewPath(last));
                self.emitter.dispatch(memory, &mut targets, other);
            }
            None => self.emitter.asm.jump_if(body.decoded(last).instruction.condition_code(), arms[0]),
        }
        for (label, to) in arms.into_iter().zip(&block.edges).rev() {
            self.emitter.asm.place(label);
            self.go(last, offset, *to);
        }
    }
}
