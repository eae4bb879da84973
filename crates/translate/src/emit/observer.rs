//! Code that watches a few iterations: which paths they take, how often, and what memory each instruction touches.
//!
//! It is written piece by piece as the iterations come to new code, and checks every access.

use super::assembler::{Label, at, general, in_context};
use super::checks::{Checks, Item, Treatment};
use super::emitter::{Doors, Emitter, Vectors};
use super::instruction::{reserved_by, target_field};
use crate::analysis::liveness::{Live, along};
use crate::decode::{Barrier, Operation, RCX};
use crate::graph::{CodeSource, Graph, NodeId, ROOT, Target};
use crate::interface::{Class, Exit, Rival, Stop, Timing, WindowId, WindowUse};
use crate::layout::{Context, MAX_COUNTERS};
use iced_x86::{Code, ConditionCode, Instruction, Mnemonic, OpKind, Register, RflagsBits};
use std::mem::offset_of;

/// A counter goes up by this, and there is a pulse each time that its low sixteen bits are zero.
const COUNT_STEP: i64 = 16;

/// A jump to code that may not have been written yet.
#[derive(Clone, Copy)]
struct Link {
    from: NodeId,
    /// Where its distance is in the code.
    field: usize,
    /// `None` for an indirect jump or a call, whose target is in the context.
    address: Option<u64>,
}

/// Bytes to put at an offset in the code.
pub type Patch = (usize, Vec<u8>);

pub struct Observer {
    emitter: Emitter,
    labels: Vec<Option<Label>>,
    links: Vec<Link>,
    /// The instruction that each counter counts the jumps to.
    counted: Vec<NodeId>,
    start: Label,
    patches: Vec<Patch>,
}

/// Whether it looks only at the bits that are zero in every block's address, where code may keep tags.
fn has_small_mask(instruction: &Instruction) -> bool {
    let is_mask = matches!(instruction.mnemonic(), Mnemonic::And | Mnemonic::Test);
    is_mask && instruction.try_immediate(1).is_ok_and(|mask| [0, 0xff0].contains(&(mask & 0xff0)))
}

/// The register that the first of the instructions takes apart, as code does that depends on where a block lies.
fn dissected(items: &[Item]) -> Option<Register> {
    use Mnemonic::*;
    let instruction = &items[0].decoded.instruction;
    let operand = |at: u32| (instruction.op_kind(at) == OpKind::Register).then(|| instruction.op_register(at));
    let is_masked_next = || items.get(1).is_some_and(|next| has_small_mask(&next.decoded.instruction));
    let register = match instruction.mnemonic() {
        Div | Idiv | Mul => Some(Register::RAX),
        Mulx => Some(Register::RDX),
        Imul => operand(instruction.op_count() / 3),
        Shr | Sar | Shl | Rol | Ror | Neg | Bswap => operand(0),
        Shrx | Sarx | Rorx | Crc32 => operand(1),
        And | Test if instruction.try_immediate(1).is_ok() && !has_small_mask(instruction) => operand(0),
        Mov if operand(0).is_some_and(Register::is_gpr32) && !is_masked_next() => operand(1),
        _ => None,
    };
    register.map(Register::full_register).filter(|register| *register != Register::RSP)
}

/// If the first of the instructions asks which of two words is the lower: one's register, and where the other is.
fn ordered(items: &[Item], window: Option<WindowId>) -> Option<(Register, Rival)> {
    let instruction = &items[0].decoded.instruction;
    let next_use = items[1..].iter().map(|item| item.decoded.instruction.rflags_read()).find(|flags| *flags != 0);
    (instruction.mnemonic() == Mnemonic::Cmp && next_use != Some(RflagsBits::ZF)).then_some(())?;
    let is_word = |register: &Register| register.is_gpr64() && *register != Register::RSP;
    let mut registers = [instruction.op0_register(), instruction.op1_register()].into_iter().filter(is_word);
    let first = registers.next()?;
    Some((first, registers.next().map(|other| Rival::Register(other.number() as u8)).or(window.map(Rival::Operand))?))
}

impl Observer {
    /// The code is to lie at `origin`, and saves all the vector registers that the processor has.
    pub fn new(origin: u64, graph: &mut Graph, source: &mut dyn CodeSource) -> Observer {
        let vectors = match (is_x86_feature_detected!("avx512bw"), is_x86_feature_detected!("avx")) {
            (true, _) => Vectors { used: u32::MAX, bytes: 64, has_masks: true },
            (_, has_avx) => Vectors { used: 0xffff, bytes: if has_avx { 32 } else { 16 }, has_masks: false },
        };
        let mut emitter = Emitter::new(origin, vectors);
        let start = emitter.asm.here();
        let mut observer = Observer {
            emitter,
            labels: Vec::new(),
            links: Vec::new(),
            counted: Vec::new(),
            start,
            patches: Vec::new(),
        };
        observer.go_to(graph, source, 0, Target::Node(0));
        observer
    }

    pub fn doors(&self) -> Doors {
        self.emitter.doors
    }

    pub fn start(&self) -> usize {
        self.emitter.asm.offset_of(self.start)
    }

    /// With where the code goes on.
    pub fn exit(&self, number: usize) -> (Exit, usize) {
        let (exit, label) = self.emitter.exits[number];
        (exit, label.map_or(0, |label| self.emitter.asm.offset_of(label)))
    }

    pub fn windows(&self) -> &[WindowUse] {
        &self.emitter.windows
    }

    pub fn counters(&self) -> usize {
        self.counted.len()
    }

    /// What has changed in the code. `None` if it could not be written.
    pub fn take_patches(&mut self) -> Option<Vec<Patch>> {
        self.emitter.write_cold_code();
        self.patches.insert(0, self.emitter.asm.take()?);
        Some(std::mem::take(&mut self.patches))
    }

    /// Writes the code that a link leads to, and gives where that begins.
    pub fn resolve(&mut self, link: usize, target: u64, graph: &mut Graph, source: &mut dyn CodeSource) -> usize {
        let (Link { from, field, address }, start) = (self.links[link], self.emitter.asm.position());
        self.patches.push((field, (start.wrapping_sub(field + 4) as u32).to_le_bytes().into()));
        let decoded = graph.nodes[from].decoded.clone();
        if let Some(address) = address {
            let next = graph.reach(graph.nodes[from].call, address, source);
            self.go_to(graph, source, from, next);
            return start;
        }
        let (next, other) = (graph.follow(from, target, source), self.emitter.asm.label());
        // Compilers set the flags before a `switch` for a branch in its cases.
        let restore_flags = |emitter: &mut Emitter| {
            emitter.is_stack_steady = true;
            (!decoded.is_call()).then(|| emitter.restore_flags());
        };
        self.emitter.is_stack_steady = true;
        (!decoded.is_call()).then(|| self.emitter.save_flags());
        self.emitter.jump_unless_equal(target_field(), target, other);
        restore_flags(&mut self.emitter);
        if decoded.is_call() {
            let callee = self.emitter.asm.label();
            self.emitter.real_call(from, &decoded, callee, Live::EVERYTHING);
            self.link(from, Some(decoded.next_address()));
            self.emitter.asm.place(callee);
            self.emitter.enter_real_call();
        }
        self.go_to(graph, source, from, next);
        self.emitter.asm.place(other);
        restore_flags(&mut self.emitter);
        self.link(from, None);
        start
    }

    fn link(&mut self, from: NodeId, address: Option<u64>) {
        let unresolved = self.emitter.out_of_line({
            let exit = Exit::Link(self.links.len());
            // The runtime loses the flags, so they wait in the context until the link's code has been written.
            move |emitter| {
                let (again, onward) = (emitter.asm.label(), in_context(offset_of!(Context, onward)));
                emitter.keeping_flags(Live::EVERYTHING, |emitter| {
                    emitter.exit(exit, Some(again));
                    emitter.asm.place(again);
                });
                emitter.asm.emit(Instruction::with1(Code::Jmp_rm64, onward));
            }
        });
        self.emitter.asm.jump(unresolved);
        self.links.push(Link { from, field: self.emitter.asm.position() - 4, address });
    }

    fn go_to(&mut self, graph: &mut Graph, source: &mut dyn CodeSource, from: NodeId, target: Target) {
        match target {
            Target::Site => self.emitter.end_iteration(self.start, Live::EVERYTHING),
            Target::Exit => self.emitter.exit(Exit::Stopped(Stop::LoopEnds), None),
            Target::Node(node) if self.counted.len() < MAX_COUNTERS => {
                self.count(node);
                self.run_from(graph, source, node);
            }
            _ => self.emitter.exit(Exit::Stopped(Stop::NewPath(from)), None),
        }
    }

    /// Each cycle has a count, so this also lets the runtime look at its clock. It leaves the flags alone.
    fn count(&mut self, node: NodeId) {
        const JRCXZ: u8 = 0xe3;
        let counter = in_context(offset_of!(Context, counters) + 8 * self.counted.len());
        self.counted.push(node);
        self.emitter.is_stack_steady = true;
        self.emitter.borrowing(Live::EVERYTHING, !(1 << RCX), |emitter, register| {
            let (past, done) = (emitter.asm.label(), emitter.asm.label());
            let pulse = emitter.out_of_line(move |emitter| {
                emitter.keeping_flags(Live::EVERYTHING, |emitter| emitter.exit_and_go_on(Exit::Pulse));
                emitter.asm.jump(done);
            });
            emitter.asm.load(register, counter);
            emitter.asm.lea(register, at(register, COUNT_STEP));
            emitter.asm.jump(past);
            let near = emitter.asm.position();
            emitter.asm.jump(pulse);
            emitter.asm.place(past);
            emitter.asm.store(counter, register);
            emitter.asm.emit(Instruction::with2(Code::Movzx_r32_rm16, Register::ECX, Register::CX));
            let distance = near.wrapping_sub(emitter.asm.position() + 2);
            emitter.asm.bytes(&[JRCXZ, distance as u8]);
            emitter.asm.place(done);
        });
    }

    fn label_of(&self, node: NodeId) -> Option<Label> {
        self.labels.get(node).copied().flatten()
    }

    /// Writes the instructions up to the next that does not fall through.
    fn run_from(&mut self, graph: &mut Graph, source: &mut dyn CodeSource, first: NodeId) {
        if let Some(known) = self.label_of(first) {
            return self.emitter.asm.jump(known);
        }
        let mut nodes = vec![first];
        let mut onward = None;
        while let last = &graph.nodes[nodes[nodes.len() - 1]]
            && last.decoded.falls_through()
            && onward.is_none()
        {
            match graph.reach(last.call, last.decoded.next_address(), source) {
                Target::Node(next) if self.label_of(next).is_none() => nodes.push(next),
                target => onward = Some(target),
            }
        }
        self.labels.resize(graph.nodes.len(), None);
        let decoded: Vec<_> = nodes.iter().map(|node| graph.nodes[*node].decoded.clone()).collect();
        let treatment = Treatment::Windowed(Class::Observed, Timing::InChunk);
        let items: Vec<Item> =
            nodes.iter().zip(&decoded).map(|(node, decoded)| Item::new(*node, decoded, treatment)).collect();
        let live = along(items.iter().map(|item| item.decoded), Live::EVERYTHING);
        for (position, item) in items.iter().enumerate() {
            // Other code may jump here, so no check moves to an earlier instruction.
            self.labels[item.node] = Some(self.emitter.asm.here());
            let (own, before) = (&items[position..=position], live[position]);
            self.emitter.is_stack_steady = !item.decoded.moves_stack();
            let checks = Checks::new(&mut self.emitter, own, &[before]);
            checks.write_before(&mut self.emitter, own, 0, before);
            self.watch_arithmetic(&items[position..], checks.windows[0], before);
            self.write(graph, &checks, own, [before, live[position + 1]]);
        }
        match onward {
            Some(Target::Node(next)) => self.run_from(graph, source, next),
            Some(target) => self.go_to(graph, source, nodes[nodes.len() - 1], target),
            None => {}
        }
    }

    fn watch_arithmetic(&mut self, items: &[Item], window: Option<WindowId>, live: Live) {
        let found = dissected(items).map(|register| (register, None));
        let Some((register, rival)) =
            found.or_else(|| ordered(items, window).map(|(register, rival)| (register, Some(rival))))
        else {
            return;
        };
        let exit = Exit::Arithmetic { node: items[0].node, register: register.number() as u8, rival };
        self.emitter.keeping_flags(live, |emitter| {
            emitter.borrowing(live, reserved_by(items[0].decoded), |emitter, offset| {
                let done = emitter.asm.label();
                let inside = emitter.cold_exit(exit, Some(done));
                emitter.asm.lea(offset, at(general(register.number() as u32), 0));
                emitter.asm.emit(Instruction::with2(
                    Code::Sub_r64_rm64,
                    offset,
                    in_context(offset_of!(Context, watched_start)),
                ));
                emitter.asm.compare(offset, in_context(offset_of!(Context, watched_len)));
                emitter.asm.jump_if(ConditionCode::b, inside);
                emitter.asm.place(done);
            });
        });
    }

    fn write(&mut self, graph: &Graph, checks: &Checks, own: &[Item], live: [Live; 2]) {
        let (item, emitter) = (&own[0], &mut self.emitter);
        let (node, decoded) = (item.node, item.decoded);
        let bulk = Exit::Bulk { node, operation: decoded.operation, timing: Timing::InChunk, is_exact: false };
        match decoded.operation {
            Operation::Barrier(barrier) => emitter.exit(Exit::Stopped(Stop::Barrier(barrier, node)), None),
            Operation::Return if graph.nodes[node].call == ROOT => {
                emitter.exit(Exit::Stopped(Stop::Barrier(Barrier::Stack, node)), None)
            }
            Operation::Return => emitter.real_return(),
            Operation::Routine(_) => {
                emitter.exit_and_go_on(bulk);
                emitter.real_return();
            }
            Operation::String { .. } | Operation::SystemCall => {
                emitter.keeping_flags(live[1], |emitter| emitter.exit_and_go_on(bulk))
            }
            Operation::Jump(target) => self.link(node, Some(target)),
            Operation::Branch(target) => {
                let taken = emitter.asm.label();
                emitter.asm.jump_if(decoded.instruction.condition_code(), taken);
                self.link(node, Some(decoded.next_address()));
                self.emitter.asm.place(taken);
                self.link(node, Some(target));
            }
            Operation::Call(target) => {
                for (offset, half) in [(0, target as i32), (4, (target >> 32) as i32)] {
                    emitter.asm.store_constant(super::assembler::plus(target_field(), offset), 4, half);
                }
                self.link(node, None);
            }
            Operation::IndirectCall | Operation::IndirectJump => {
                emitter.with_operand(checks, own, 0, live[0], |emitter, memory| {
                    _ = emitter.keep_target(decoded, memory, live[0])
                });
                self.link(node, None);
            }
            _ => emitter
                .with_operand(checks, own, 0, live[0], |emitter, memory| emitter.instruction(item, memory, live, None)),
        }
    }

    /// Adds how often each instruction has run to its profile.
    pub fn add_counts(&self, counters: &[u64], graph: &mut Graph) {
        for (first, count) in self.counted.iter().zip(counters).filter(|(_, count)| **count > 0) {
            let mut next = Target::Node(*first);
            while let Target::Node(node) = next {
                graph.nodes[node].profile.count += count / COUNT_STEP as u64;
                next = if graph.nodes[node].decoded.falls_through() { graph.after(node) } else { Target::Unknown };
            }
        }
    }
}
