//! The code that runs a chunk of iterations.

use super::assembler::{Label, at, in_context};
use super::checks::{Checks, Item, Treatment};
use super::emitter::Emitter;
use super::hoisting::{AtEdge, Edge, Hoisting, StreamEnd};
use super::instruction::{reserved_by, target_field};
use super::operands::{cell_memory, log_field};
use super::replay::{Record, Stores};
use super::treatment::{timing, treatment};
use super::x87;
use crate::analysis::blocks::{BlockId, To};
use crate::analysis::body::Body;
use crate::analysis::carried::Carriage;
use crate::analysis::deferral::{Deferral, Memory, Step};
use crate::analysis::frames::{Base, Place};
use crate::analysis::kernels::KernelSite;
use crate::analysis::liveness::{Live, Liveness, along};
use crate::decode::{Barrier, Decoded, Operation};
use crate::graph::NodeId;
use crate::interface::{Exit, Opening, SLACK_REACH, Stop, Timing};
use crate::layout::{Context, FIRST_VALUES, SPILL_SLOTS};
use crate::profile::Precision;
use iced_x86::{Code, ConditionCode, Instruction, MemoryOperand, Register};
use std::collections::BTreeMap;
use std::mem::offset_of;

pub struct ChunkWriter<'a> {
    emitter: &'a mut Emitter,
    body: &'a Body<'a>,
    carriage: &'a Carriage,
    liveness: Liveness,
    /// For the blocks that must say that they have run, each one's byte in the context.
    reporting: &'a BTreeMap<BlockId, Vec<usize>>,
    kernel_sites: &'a [KernelSite],
    labels: Vec<Label>,
    /// Where a block goes to repeat itself, which needs no second report.
    repeat: Label,
    /// Where real calls enter the first blocks of recursive functions.
    callees: BTreeMap<BlockId, Label>,
    end: Label,
    hoisting: Hoisting,
    /// Edges that have code of their own and are not fallen into.
    detours: Vec<(Label, Edge)>,
    records: Vec<Record>,
    stores: Stores,
}

/// An access is hot if it is one in so many of the instructions that run.
const HOT_ONE_IN: u64 = 200;
const FEW_TARGETS: usize = 4;

fn negated(condition: ConditionCode) -> ConditionCode {
    ConditionCode::try_from(((condition as usize - ConditionCode::o as usize) ^ 1) + ConditionCode::o as usize)
        .unwrap_or(condition)
}

impl<'a> ChunkWriter<'a> {
    /// `at_end` are the registers that are live at the site. Gives where the code starts, and its log's records.
    pub fn write(
        emitter: &'a mut Emitter,
        body: &'a Body<'a>,
        carriage: &'a Carriage,
        at_end: Live,
        reporting: &'a BTreeMap<BlockId, Vec<usize>>,
        kernel_sites: &'a [KernelSite],
    ) -> (Label, Vec<Record>) {
        let labels = body.blocks.iter().map(|_| emitter.asm.label()).collect();
        let is_recursive =
            |entry: &BlockId| body.graph.is_recursive(body.graph.nodes[body.blocks[*entry].nodes[0]].call);
        let entries =
            body.blocks.iter().filter(|block| block.after_call.is_some()).flat_map(|block| block.successors());
        let callees = entries.filter(is_recursive).map(|entry| (entry, emitter.asm.label())).collect();
        let (end, liveness) = (emitter.asm.label(), Liveness::new(body.graph, &body.blocks, at_end));
        let (hoisting, detours, records) = Default::default();
        let stores = carriage.deferral.as_ref().map_or(Stores::InPlace, |deferral| Stores::of(body, deferral));
        let mut writer = ChunkWriter {
            emitter,
            body,
            carriage,
            liveness,
            reporting,
            kernel_sites,
            labels,
            repeat: end,
            callees,
            end,
            hoisting,
            detours,
            records,
            stores,
        };
        let kind_of = |node| match treatment(body, carriage, stores, node) {
            Treatment::Windowed(class, timing) if timing != Timing::InTurn => Some((class, timing)),
            _ => None,
        };
        let stops = carriage.gates.iter().copied().chain(kernel_sites.iter().map(|site| site.node)).collect();
        writer.hoisting = Hoisting::new(writer.emitter, body, &writer.liveness, &stops, &kind_of);
        let order = writer.layout();
        for (position, id) in order.iter().enumerate() {
            writer.block(*id, order.get(position + 1).copied());
        }
        writer.emitter.asm.place(end);
        writer.emitter.reserve(&[]);
        writer.emitter.end_iteration(writer.labels[0], at_end);
        while let Some((label, edge)) = writer.detours.pop() {
            writer.emitter.asm.place(label);
            writer.take_edge(edge, None);
        }
        writer.emitter.reserve(&[]);
        writer.emitter.is_stack_steady = false;
        (writer.labels[0], writer.records)
    }

    /// As the compiler had them, with each callee after its call. Blocks that never ran come last.
    fn layout(&self) -> Vec<BlockId> {
        let graph = self.body.graph;
        let key = |id: &BlockId| {
            let first = self.body.blocks[*id].nodes[0];
            let mut path: Vec<(u64, usize)> = graph
                .chain(graph.nodes[first].call)
                .map(|call| (graph.address(graph.calls[call].callers[0]), call))
                .collect();
            path.reverse();
            path.push((graph.address(first), 0));
            (self.body.count(first) == 0, path)
        };
        let mut order: Vec<BlockId> = (0..self.body.blocks.len()).collect();
        order.sort_by_cached_key(key);
        order
    }

    fn deferral(&self) -> Option<&'a Deferral> {
        self.carriage.deferral.as_ref()
    }

    fn step(&self, node: NodeId) -> Option<&'a Step> {
        self.deferral()?.steps.get(&node)
    }

    fn item(&self, node: NodeId) -> Item<'a> {
        let (profile, hoisted) = (&self.body.graph.nodes[node].profile, self.hoisting.windows.get(&node));
        let treatment = hoisted.map_or_else(
            || treatment(self.body, self.carriage, self.stores, node),
            |window| Treatment::Hoisted(*window),
        );
        let is_hot = profile.count * HOT_ONE_IN > self.body.weight() && profile.is_rising;
        Item {
            wants_spares: self.body.is_restless(node),
            repeats: self.carriage.gates.is_empty() || profile.count > 2 * self.body.count(0),
            wants_slack: is_hot
                && !profile.needs_tight_hull
                && self.body.has_room_around(node, [0, SLACK_REACH])
                && matches!(treatment, Treatment::Windowed(_, Timing::InChunk)),
            finds_written: profile.finds_written,
            ..Item::new(node, self.body.decoded(node), treatment)
        }
    }

    fn block(&mut self, id: BlockId, next: Option<BlockId>) {
        let (body, block) = (self.body, &self.body.blocks[id]);
        let items: Vec<Item> = block.nodes.iter().map(|node| self.item(*node)).collect();
        self.emitter.reserve(self.hoisting.held_in(Some(id)));
        let mut live = along(items.iter().map(|item| item.decoded), self.liveness.leaving(block));
        live.iter_mut().for_each(|live| live.0 |= self.hoisting.pinned.get(&id).unwrap_or(&0));
        let checks = Checks::new(self.emitter, &items, &live);
        self.begin_block(id, live[0]);
        let stash =
            self.deferral().and_then(|deferral| deferral.stashing_calls.iter().position(|call| *call == block.last()));
        let last_step = items.iter().rposition(|item| self.step(item.node).is_some()).filter(|_| stash.is_none());
        let mut record = (last_step.is_some() || stash.is_some()).then(|| Record::new(self.emitter, self.stores));
        let (mut target, has_few_targets) = (None, self.has_few_targets(id));
        self.emitter.may_hold = true;
        for (position, item) in items.iter().enumerate() {
            if let Some(barrier) = body.barrier(item.node) {
                self.records.extend(record);
                return self.emitter.exit(Exit::Stopped(Stop::Barrier(barrier, item.node)), None);
            }
            let (before, after, step) = (live[position], live[position + 1], self.step(item.node));
            let bulk = Exit::Bulk {
                node: item.node,
                operation: item.decoded.operation,
                timing: timing(self.carriage, item.node),
                is_exact: body.graph.nodes[item.node].profile.precision == Precision::Exact,
            };
            self.emitter.is_stack_steady = !item.decoded.moves_stack();
            checks.write_before(self.emitter, &items, position, before);
            let mut work = |emitter: &mut Emitter, memory: Option<MemoryOperand>| {
                if let Some((record, step)) = record.as_mut().zip(step) {
                    record.writing(
                        emitter,
                        log_field(body, item.node),
                        (before, reserved_by(item.decoded)),
                        last_step == Some(position),
                        |record, emitter, log| {
                            let live = Live(before.0 | reserved_by(item.decoded));
                            step.inputs.iter().for_each(|span| {
                                record.hand_over(emitter, log, *span, live, |span| cell_memory(body, item.node, span))
                            });
                            record.add_step(emitter, log, item, step, memory, before);
                        },
                    );
                }
                match item.decoded.operation {
                    _ if step.is_some_and(|step| !step.is_guessed) => {
                        let stack = step.and_then(|step| step.x87);
                        stack.inspect(|stack| x87::stand_in(&mut emitter.asm, stack, item.decoded.instruction));
                    }
                    _ if item.decoded.is_bulk() => emitter.keeping_flags(after, |emitter| emitter.exit_and_go_on(bulk)),
                    Operation::IndirectCall | Operation::IndirectJump
                        if has_few_targets && item.decoded.operand.is_none() =>
                    {
                        target = Some(target_field())
                    }
                    Operation::IndirectCall | Operation::IndirectJump => {
                        target = Some(emitter.keep_target(item.decoded, memory, before))
                    }
                    _ if item.decoded.falls_through() => {
                        emitter.instruction(
                            item,
                            memory,
                            [before, after],
                            body.frame(item.node).and_then(|frame| frame.fixed_move(item.decoded)),
                        );
                    }
                    _ => {}
                }
            };
            match step {
                Some(step) if !step.is_guessed && step.memory != Memory::Logged => work(self.emitter, None),
                _ => self.emitter.with_operand(&checks, &items, position, before, work),
            }
            self.emitter.forget_changed(item.decoded);
        }
        if let Some((record, slot)) = record.as_mut().zip(stash) {
            record.writing(
                self.emitter,
                log_field(body, block.last()),
                (live[items.len()], reserved_by(body.decoded(block.last()))),
                true,
                |record, _, _| record.add_stash(slot, false),
            );
        }
        self.records.extend(record);
        self.emitter.reserve(self.hoisting.held_in(Some(id)));
        self.end_block(id, target, next);
    }

    fn begin_block(&mut self, id: BlockId, live: Live) {
        let (block, first) = (&self.body.blocks[id], self.body.blocks[id].nodes[0]);
        let is_hot_loop = |from: &BlockId| {
            self.body.graph.address(self.body.blocks[*from].last()) >= self.body.graph.address(first)
                && !self.body.decoded(self.body.blocks[*from].last()).is_return()
                && self.body.blocks[*from].after_call.is_none()
        };
        let entries: u64 = block
            .previous
            .iter()
            .filter(|from| !is_hot_loop(from))
            .map(|from| self.body.count(self.body.blocks[*from].last()))
            .sum();
        let is_hot = 16 * self.body.count(first) * block.nodes.len() as u64 > self.body.weight()
            && self.body.count(first) > 12 * entries;
        let (is_aligned, repeats) = (is_hot && block.previous.iter().any(is_hot_loop), block.previous.contains(&id));
        let must_check =
            self.body.frame(first).is_some_and(|frame| frame.stack == Place { base: Base::Entering(id), offset: 0 });
        if let Some(callee) = self.callees.get(&id) {
            self.emitter.asm.place(*callee);
            self.emitter.enter_real_call();
        } else if is_aligned && !repeats {
            self.emitter.asm.align(32);
        }
        self.emitter.asm.place(self.labels[id]);
        for flag in self.reporting.get(&id).into_iter().flatten() {
            self.emitter.asm.store_constant(in_context(offset_of!(Context, has_run) + flag), 1, 1);
        }
        if let Some(site) = self.kernel_sites.iter().position(|site| site.node == first) {
            let is_exact = self.body.graph.nodes[first].profile.precision == Precision::Exact;
            self.emitter.is_stack_steady = true;
            self.emitter.keeping_flags(live, |emitter| emitter.exit_and_go_on(Exit::Kernel { site, is_exact }));
        }
        if is_aligned && repeats {
            self.emitter.asm.align(64);
        }
        self.repeat = self.emitter.asm.here();
        if must_check && !self.callees.contains_key(&id) {
            self.emitter.keeping_flags(live, |emitter| emitter.check_stack_pointer(first, Register::RSP));
        }
    }

    fn end_block(&mut self, id: BlockId, target: Option<MemoryOperand>, next: Option<BlockId>) {
        let (block, graph) = (&self.body.blocks[id], self.body.graph);
        let (last, node) = (block.last(), &graph.nodes[block.last()]);
        let decoded: &Decoded = &node.decoded;
        let has_flags = self.liveness.leaving(block).has_flags();
        if has_flags && (decoded.is_call() || decoded.is_return()) {
            return self.emitter.exit(Exit::Stopped(Stop::Barrier(Barrier::Instruction, last)), None);
        }
        match (decoded.operation, target) {
            (Operation::Branch(_), _) => {
                let is_next = |edge: usize| next.is_some_and(|next| block.edges[edge] == To::Block(next));
                let falls_to_taken = is_next(0) || !block.edges[1].is_onward() && block.edges[0] != To::Block(id);
                let (condition, far) = (decoded.instruction.condition_code(), usize::from(falls_to_taken));
                let label = self.label_for((id, far));
                self.emitter.asm.jump_if(if falls_to_taken { negated(condition) } else { condition }, label);
                self.take_edge((id, 1 - far), next);
            }
            _ if decoded.is_return() && graph.is_recursive(node.call) => self.emitter.real_return(),
            _ if decoded.is_return() && !block.edges.is_empty() && !self.body.may_divert_return[node.call] => {
                self.emitter.asm.move_stack(8);
                self.take_edge((id, 0), next);
            }
            (_, Some(_)) if self.body.fixed_target(last).is_some() => self.transfer((id, 0), next),
            _ if decoded.is_return() && !block.edges.is_empty() => {
                self.emitter.pop_return_address(
                    last,
                    &graph.nodes[graph.calls[node.call].callers[0]].decoded,
                    self.liveness.leaving(block),
                );
                self.take_edge((id, 0), next);
            }
            (_, Some(memory)) if self.has_few_targets(id) => self.choose_target(id, memory, next),
            (_, Some(memory)) if block.edges.len() == 1 && !has_flags => {
                let other = self.emitter.stop(Stop::NewPath(last));
                self.emitter.jump_unless_equal(memory, node.targets[0].0, other);
                self.transfer((id, 0), next);
            }
            (_, Some(memory)) => {
                let (other, arms) = (
                    self.emitter.stop(Stop::NewPath(last)),
                    node.targets.iter().map(|(address, _)| (*address, self.emitter.asm.label())).collect::<Vec<_>>(),
                );
                self.emitter.is_stack_steady |= has_flags;
                has_flags.then(|| self.emitter.save_flags());
                self.emitter.dispatch(memory, &mut arms.clone(), other);
                for (edge, (_, label)) in arms.into_iter().enumerate() {
                    self.emitter.asm.place(label);
                    has_flags.then(|| self.emitter.restore_flags());
                    self.transfer((id, edge), None);
                }
            }
            _ if block.edges.is_empty() => self.emitter.exit(Exit::Stopped(Stop::NewPath(last)), None),
            _ => self.transfer((id, 0), next),
        }
    }

    /// Whether it ends with a jump or a call that has been seen to go to a few places, none of which calls itself.
    fn has_few_targets(&self, id: BlockId) -> bool {
        let block = &self.body.blocks[id];
        (1..=FEW_TARGETS).contains(&block.edges.len())
            && !self.body.decoded(block.last()).reads_stack_pointer
            && !self.liveness.leaving(block).has_flags()
            && block.successors().all(|entry| !self.callees.contains_key(&entry))
            && self
                .emitter
                .free_register(self.liveness.leaving(block), self.hoisting.pinned.get(&id).copied().unwrap_or(0))
                .is_some()
    }

    fn choose_target(&mut self, id: BlockId, memory: MemoryOperand, next: Option<BlockId>) {
        let (body, block) = (self.body, &self.body.blocks[id]);
        let pinned = self.hoisting.pinned.get(&id).copied().unwrap_or(0);
        let (decoded, free) =
            (body.decoded(block.last()), self.emitter.free_register(self.liveness.leaving(block), pinned));
        let Some(register) = decoded.operand.map_or(Some(decoded.instruction.op0_register()), |_| free) else { return };
        decoded.operand.inspect(|_| self.emitter.asm.load(register, memory));
        if block.after_call.is_some() {
            self.emitter.push_return_address(body.decoded(block.last()));
        }
        let mut edges: Vec<usize> = (0..block.edges.len()).collect();
        edges.sort_by_key(|edge| {
            std::cmp::Reverse(block.edges[*edge].block().map(|to| body.count(body.blocks[to].nodes[0])))
        });
        for (position, edge) in edges.iter().copied().enumerate() {
            self.emitter.compare_with_literal(register, body.graph.nodes[block.last()].targets[edge].0);
            if position + 1 < edges.len() {
                let label = self.label_for((id, edge));
                self.emitter.asm.jump_if(ConditionCode::e, label);
            } else {
                let other = self.emitter.stop(Stop::NewPath(block.last()));
                self.emitter.asm.jump_if(ConditionCode::ne, other);
                self.take_edge((id, edge), next);
            }
        }
    }

    /// Takes an edge that may be a call's.
    fn transfer(&mut self, edge: Edge, next: Option<BlockId>) {
        let (body, block) = (self.body, &self.body.blocks[edge.0]);
        let call = body.decoded(block.last());
        let Some((entry, after_call)) =
            block.edges[edge.1].block().filter(|entry| self.callees.contains_key(entry)).zip(block.after_call)
        else {
            if block.after_call.is_some() {
                self.emitter.push_return_address(call);
            }
            return self.take_edge(edge, next);
        };
        self.edge_code(edge);
        self.emitter.real_call(block.last(), call, self.callees[&entry], self.liveness.at(after_call));
        let label = self.destination(block.last(), after_call);
        self.emitter.asm.jump(label);
    }

    fn destination(&mut self, from: NodeId, to: To) -> Label {
        match to {
            To::Block(block) => self.labels[block],
            To::Site => self.end,
            To::Exit => self.emitter.stop(Stop::LoopEnds),
            To::Unknown => self.emitter.stop(Stop::NewPath(from)),
        }
    }

    fn has_code(&self, edge: Edge) -> bool {
        self.hoisting.edges.contains_key(&edge)
            || self.deferral().is_some_and(|deferral| deferral.handed_over.contains_key(&edge))
            || self.must_check_stack(edge)
    }

    /// Whether it ends the iteration with a stack pointer that may not be the site's.
    fn must_check_stack(&self, (id, edge): Edge) -> bool {
        let (block, last) = (&self.body.blocks[id], self.body.blocks[id].last());
        let after = self.body.frame(last).map(|frame| frame.after(last, self.body.decoded(last)).stack);
        block.edges[edge] == To::Site && after != Some(Place { base: Base::Site, offset: 0 })
    }

    fn label_for(&mut self, edge: Edge) -> Label {
        let block = &self.body.blocks[edge.0];
        if block.edges[edge.1] == To::Block(edge.0) && !self.has_code(edge) {
            return self.repeat;
        }
        if !self.has_code(edge) {
            return self.destination(block.last(), block.edges[edge.1]);
        }
        let label = self.emitter.asm.label();
        self.detours.push((label, edge));
        label
    }

    fn take_edge(&mut self, edge: Edge, next: Option<BlockId>) {
        let block = &self.body.blocks[edge.0];
        self.edge_code(edge);
        if next.is_none_or(|next| block.edges[edge.1] != To::Block(next) || self.callees.contains_key(&next)) {
            let label = self.destination(block.last(), block.edges[edge.1]);
            self.emitter.asm.jump(label);
        }
    }

    fn edge_code(&mut self, edge: Edge) {
        let block = &self.body.blocks[edge.0];
        let (to, last) = (block.edges[edge.1], block.last());
        let none = AtEdge::default();
        let pinned = [Some(edge.0), to.block()]
            .iter()
            .flatten()
            .fold(0, |bits, id| bits | self.hoisting.pinned.get(id).unwrap_or(&0));
        let (live, hoisted) = (Live(self.liveness.at(to).0 | pinned), self.hoisting.edges.get(&edge).unwrap_or(&none));
        let slot = |number: usize| at(Register::RSP, FIRST_VALUES + 8 * (SPILL_SLOTS + number) as i64);
        self.emitter.is_stack_steady = true;
        hoisted.released.iter().for_each(|held| {
            held.slot.into_iter().for_each(|number| self.emitter.asm.load(held.holding.register, slot(number)))
        });
        self.emitter.reserve(self.hoisting.held_in(hoisted.released.is_empty().then_some(edge.0)));
        if self.must_check_stack(edge) {
            let other = self.emitter.stop(Stop::Barrier(Barrier::Stack, last));
            self.emitter.asm.compare(Register::RSP, in_context(offset_of!(Context, site_stack_pointer)));
            self.emitter.asm.jump_if(ConditionCode::ne, other);
        }
        if !hoisted.leaving.is_empty() || !hoisted.entering.is_empty() {
            self.emitter.keeping_flags(live, |emitter| {
                for &StreamEnd { window, offset, step_back } in &hoisted.leaving {
                    let step = |emitter: &mut Emitter, code| {
                        step_back
                            .into_iter()
                            .for_each(|[moving, stride]| emitter.asm.emit(Instruction::with2(code, moving, stride)))
                    };
                    step(emitter, Code::Sub_r64_rm64);
                    emitter.check(window, offset, true, live);
                    step(emitter, Code::Add_r64_rm64);
                }
                for window in &hoisted.entering {
                    match emitter.windows[*window].opening {
                        Opening::ForTable => emitter.check_table_base(*window),
                        _ => emitter.check(*window, 0, false, live),
                    }
                }
            });
        }
        let taken = hoisted.taken.clone();
        self.hand_over(edge, live);
        for held in taken {
            held.slot.into_iter().for_each(|number| self.emitter.asm.store(slot(number), held.holding.register));
            held.holding.load_delta(&mut self.emitter.asm);
        }
        self.emitter.reserve(self.hoisting.held_in(to.block()));
    }

    /// Logs what becomes late on an edge.
    fn hand_over(&mut self, edge: Edge, live: Live) {
        let (body, block) = (self.body, &self.body.blocks[edge.0]);
        let (to, last) = (block.edges[edge.1], block.last());
        let Some(deferral) = self.deferral().filter(|_| to.is_onward()) else { return };
        let caller =
            body.decoded(last).is_return().then(|| body.graph.calls[body.graph.nodes[last].call].callers[edge.1]);
        let stash = deferral.stashing_calls.iter().position(|call| Some(*call) == caller);
        let handover = deferral.handed_over.get(&edge);
        let (spans, x87) = handover.map_or((&[][..], None), |own| (&own.spans, own.x87));
        if stash.is_some() || handover.is_some() {
            let (mut record, first, live) = (
                Record::new(self.emitter, self.stores),
                body.blocks[to.block().unwrap_or(0)].nodes[0],
                live.with(spans.iter().copied()),
            );
            record.writing(
                self.emitter,
                log_field(body, first),
                (live, Decoded::general_bits(spans.iter().copied())),
                true,
                |record, emitter, log| {
                    stash.into_iter().for_each(|slot| record.add_stash(slot, true));
                    spans.iter().for_each(|span| {
                        record.hand_over(emitter, log, *span, live, |span| cell_memory(body, first, span))
                    });
                    x87.into_iter().for_each(|stack| record.hand_over_x87(emitter, log, stack));
                },
            );
            self.records.push(record);
        }
    }
}
