//! Finds the accesses whose addresses are the same throughout a launch, though they go through pointers: the fields of
//! `this`, Fortran's arguments and descriptors, and the variables of a closure.
//!
//! Each register either has an [`Invariant`] or varies. Memory that is *trusted* is taken to be a cell, which no other
//! access can change. The caller finds out whether it is one, and asks again without the trust if not.

use super::blocks::{Block, BlockId, To, cycles_through, until_settled};
use super::frames::{Base, Frames, Place};
use crate::decode::{CALLEE_SAVED, Decoded, Operation, RAX, RBP, RSP};
use crate::graph::{Graph, NodeId};
use crate::terms::{Invariant, Term, Terms};
use iced_x86::{Mnemonic, OpKind, Register};
use std::collections::BTreeSet;

/// Longer formulas come from unrolled arithmetic, and evaluating one recurses.
const MAX_TERMS: usize = 8000;

/// What the result rests on, for one instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reliance {
    None,
    /// Its operand is a cell, or in a callee's frame.
    IsPrivate,
    /// Its operand is a cell that nothing writes.
    IsConstant,
}

pub struct Invariants {
    pub terms: Terms,
    pub stack_pointer: Invariant,
    /// If the loop's function has one.
    pub frame_pointer: Option<Invariant>,
    /// For each instruction.
    pub addresses: Vec<Option<Invariant>>,
    pub reliances: Vec<Reliance>,
}

/// An address on the stack, and a length.
type Slot = (Invariant, u32);

#[derive(Clone, PartialEq)]
struct State {
    registers: [Option<Invariant>; 16],
    /// What is known of the stack's slots that the loop writes.
    slots: Vec<(Slot, Invariant)>,
}

struct Analysis<'a> {
    graph: &'a Graph,
    frames: &'a Frames,
    distrusted: &'a [bool],
    /// Those that are stored to at a fixed distance from either pointer.
    written: BTreeSet<Slot>,
    found: Invariants,
}

fn overlap(a: Slot, b: Slot) -> bool {
    let distance = b.0.offset.wrapping_sub(a.0.offset);
    a.0.term == b.0.term && distance < a.1.into() && distance > -i64::from(b.1)
}

/// Whether it may store to callees' frames at an address that is not known. No other store is let do so.
pub fn may_store_to_stack(graph: &Graph, node: NodeId) -> bool {
    let own = &graph.nodes[node];
    own.profile.on_stack || own.profile.count == 0 || own.profile.is_misplaced
}

impl State {
    /// Keeps what the other has too, and says whether anything was lost.
    fn meet(&mut self, other: &State) -> bool {
        let (registers, slots) = (self.registers, self.slots.len());
        self.registers = std::array::from_fn(|at| registers[at].filter(|own| other.registers[at] == Some(*own)));
        self.slots.retain(|own| other.slots.contains(own));
        self.registers != registers || self.slots.len() != slots
    }
}

impl Invariants {
    pub fn new(graph: &Graph, blocks: &[Block], frames: &Frames, distrusted: &[bool]) -> Invariants {
        let mut terms = Terms::default();
        let registers: [Invariant; 16] = std::array::from_fn(|number| terms.of(Term::Register(number as u32)));
        let found = Invariants {
            terms,
            stack_pointer: registers[RSP as usize],
            frame_pointer: frames.before[0].and_then(|frame| frame.frame_pointer).map(|_| registers[RBP as usize]),
            addresses: vec![None; graph.nodes.len()],
            reliances: vec![Reliance::None; graph.nodes.len()],
        };
        let mut analysis = Analysis { graph, frames, distrusted, written: BTreeSet::new(), found };
        let slots = analysis.first_slots(blocks);
        analysis.settle(blocks, State { registers: registers.map(Some), slots });
        analysis.found
    }
}

impl Analysis<'_> {
    /// Each of the frame's slots that the loop writes is taken to keep its first value, until that is refuted.
    fn first_slots(&mut self, blocks: &[Block]) -> Vec<(Slot, Invariant)> {
        for node in blocks.iter().flat_map(|block| &block.nodes) {
            let decoded = &self.graph.nodes[*node].decoded;
            let place = self.frames.before[*node].and_then(|frame| frame.place_of(decoded));
            let len = decoded.operand.filter(|own| own.writes).map(|own| own.len);
            self.written.extend(place.and_then(|place| self.address_of(place)).zip(len));
        }
        let lasting: Vec<Slot> =
            self.written.iter().copied().filter(|slot| slot.1 == 8 && !self.is_transient(slot.0)).collect();
        lasting.into_iter().map(|slot| (slot, self.found.terms.of(Term::Load(slot.0, slot.1)))).collect()
    }

    fn address_of(&self, place: Place) -> Option<Invariant> {
        match place.base {
            Base::Site => Some(self.found.stack_pointer.plus(place.offset)),
            Base::FramePointer => Some(self.found.frame_pointer?.plus(place.offset)),
            _ => None,
        }
    }

    fn is_transient(&self, address: Invariant) -> bool {
        address.term == self.found.stack_pointer.term && address.offset < self.frames.boundary
    }

    fn is_on_stack(&self, address: Invariant) -> bool {
        [Some(self.found.stack_pointer), self.found.frame_pointer].iter().flatten().any(|own| own.term == address.term)
    }

    fn settle(&mut self, blocks: &[Block], first: State) {
        let graph = self.graph;
        let mut entering: Vec<Option<State>> = vec![None; blocks.len()];
        let mut is_stale = vec![false; blocks.len()];
        let mut at_calls: Vec<Option<[Option<Invariant>; 16]>> = vec![None; graph.nodes.len()];
        let mut returns: Vec<Vec<BlockId>> = vec![Vec::new(); graph.nodes.len()];
        for (id, last) in blocks.iter().map(|block| &graph.nodes[block.last()]).enumerate() {
            let callers = graph.calls[last.call].callers.iter().filter(|_| last.decoded.is_return());
            callers.for_each(|caller| returns[*caller].push(id));
        }
        (entering[0], is_stale[0]) = (Some(first), true);
        until_settled(0..blocks.len(), |id| {
            let Some(mut state) = std::mem::take(&mut is_stale[id]).then(|| entering[id].clone()).flatten() else {
                return false;
            };
            let (block, last) = (&blocks[id], &graph.nodes[blocks[id].last()]);
            if graph.nodes[block.nodes[0]].profile.has_kernel {
                self.allow_for_kernel(&mut state, blocks, id);
            }
            block.nodes.iter().for_each(|node| self.step(&mut state, *node));
            if last.decoded.is_call() && at_calls[block.last()].replace(state.registers) != Some(state.registers) {
                returns[block.last()].iter().for_each(|other| is_stale[*other] = true);
            }
            for (edge, to) in block.edges.iter().enumerate().filter(|(_, to)| to.is_onward()) {
                if last.decoded.is_return() {
                    let Some(kept) = at_calls[graph.calls[last.call].callers[edge]] else { continue };
                    CALLEE_SAVED.iter().for_each(|number| state.registers[*number as usize] = kept[*number as usize]);
                }
                let next = if let To::Block(next) = to { *next } else { 0 };
                is_stale[next] |= match &mut entering[next] {
                    Some(known) => known.meet(&state),
                    unknown => unknown.replace(state.clone()).is_none(),
                };
            }
            true
        });
    }

    /// It may take paths that the graph lacks, and then writes what the known ones do, but other values.
    fn allow_for_kernel(&self, state: &mut State, blocks: &[Block], id: BlockId) {
        let nodes = cycles_through(blocks, id).into_iter().flat_map(|id| &blocks[id].nodes);
        let written = nodes.fold(0, |bits, node| bits | self.graph.nodes[*node].decoded.written_registers());
        (0..16).filter(|number| written >> number & 1 == 1).for_each(|number| state.registers[number] = None);
        state.slots.clear();
    }

    fn address(&mut self, state: &State, decoded: &Decoded) -> Option<Invariant> {
        let (instruction, terms) = (&decoded.instruction, &mut self.found.terms);
        let part = |register: Register| match register {
            Register::None | Register::RIP => Some(Invariant::constant(0)),
            _ => state.registers[register.is_gpr64().then(|| register.number())?],
        };
        let (base, index) = (part(instruction.memory_base())?, part(instruction.memory_index())?);
        let scaled = terms.product(index, Invariant::constant(instruction.memory_index_scale().into()));
        let sum = terms.sum(base, scaled).plus(instruction.memory_displacement64() as i64);
        Some(match decoded.operand.is_some_and(|own| own.is_thread_local) {
            true => {
                let thread = terms.of(Term::ThreadPointer);
                terms.sum(thread, sum)
            }
            false => sum,
        })
    }

    fn load(&mut self, state: &State, node: NodeId, slot: Slot) -> Option<Invariant> {
        (!self.distrusted[node] && [4, 8].contains(&slot.1)).then_some(())?;
        if let Some((_, value)) = state.slots.iter().find(|(own, _)| *own == slot) {
            self.found.reliances[node] = Reliance::IsPrivate;
            return Some(*value);
        }
        let profile = &self.graph.nodes[node].profile;
        let is_written = profile.finds_written || self.written.contains(&slot) || self.is_transient(slot.0);
        (!is_written && (profile.count > 0 || self.is_on_stack(slot.0))).then(|| {
            self.found.reliances[node] = Reliance::IsConstant;
            self.found.terms.of(Term::Load(slot.0, slot.1))
        })
    }

    /// An operand of four or eight bytes. Only the low four count if the instruction is of that size.
    fn operand(&mut self, state: &State, node: NodeId, at: u32) -> Option<Invariant> {
        let decoded = &self.graph.nodes[node].decoded;
        match (decoded.instruction.op_kind(at), decoded.instruction.op_register(at)) {
            (OpKind::Register, register) => {
                state.registers
                    [(register.is_gpr64() || register.is_gpr32()).then(|| register.full_register().number())?]
            }
            (OpKind::Memory, _) => self.load(state, node, (self.found.addresses[node]?, decoded.operand?.len)),
            _ => decoded.instruction.try_immediate(at).ok().map(|value| Invariant::constant(value as i64)),
        }
    }

    /// What a plain instruction leaves in its first operand, before any extension to eight bytes.
    fn result(&mut self, state: &State, node: NodeId) -> Option<Invariant> {
        use Mnemonic::*;
        let decoded = &self.graph.nodes[node].decoded;
        let (instruction, minus_one) = (&decoded.instruction, Invariant::constant(-1));
        let mut both = |first: u32| Some((self.operand(state, node, first)?, self.operand(state, node, first + 1)?));
        Some(match instruction.mnemonic() {
            Xor if decoded.operand.is_none() && instruction.op0_register() == instruction.op1_register() => {
                Invariant::constant(0)
            }
            Add => both(0).map(|(a, b)| self.found.terms.sum(a, b))?,
            Sub => both(0).map(|(a, b)| {
                let negated = self.found.terms.product(b, minus_one);
                self.found.terms.sum(a, negated)
            })?,
            Imul if instruction.op_count() > 1 => {
                both(instruction.op_count() - 2).map(|(a, b)| self.found.terms.product(a, b))?
            }
            Shl if instruction.try_immediate(1).is_ok_and(|count| count < 32) => {
                both(0).map(|(a, count)| self.found.terms.product(a, Invariant::constant(1 << count.offset)))?
            }
            Mov => self.operand(state, node, 1)?,
            Lea => self.address(state, decoded)?,
            Movsxd => self.operand(state, node, 1).map(|low| self.found.terms.extended(low, true))?,
            _ => return None,
        })
    }

    fn store(&self, state: &mut State, node: NodeId, slot: Slot, value: Option<Invariant>) {
        state.slots.retain(|(own, _)| !overlap(*own, slot));
        state.slots.extend(value.filter(|_| self.is_on_stack(slot.0) && !self.distrusted[node]).map(|own| (slot, own)));
    }

    fn step(&mut self, state: &mut State, node: NodeId) {
        let decoded = &*self.graph.nodes[node].decoded;
        let frame = self.frames.before[node];
        let top = frame.and_then(|frame| self.address_of(frame.stack));
        let frame_pointer = frame.and_then(|frame| self.address_of(frame.frame_pointer?));
        state.registers[RSP as usize] = top;
        state.registers[RBP as usize] = frame_pointer.or(state.registers[RBP as usize]);
        self.found.reliances[node] = Reliance::None;
        let has_room = self.found.terms.count() < MAX_TERMS;
        let address = decoded.operand.and_then(|_| self.address(state, decoded));
        self.found.addresses[node] = address;
        let (instruction, target) = (&decoded.instruction, decoded.instruction.op0_register());
        let (mut number, mut value) = (target.full_register().number(), None);
        match decoded.operation {
            Operation::Plain if instruction.mnemonic() == Mnemonic::Cdqe => {
                number = RAX as usize;
                value = state.registers[number].map(|low| self.found.terms.extended(low, true));
            }
            Operation::Plain if has_room && instruction.op_count() > 0 => {
                let len = if target.is_gpr() { target.size() as u32 } else { decoded.operand.map_or(0, |own| own.len) };
                let is_word = [4, 8].contains(&len) && (target.is_gpr() || instruction.op0_kind() == OpKind::Memory);
                let whole = is_word.then(|| self.result(state, node)).flatten();
                value = whole.map(|whole| if len == 4 { self.found.terms.extended(whole, false) } else { whole });
            }
            Operation::Push => value = self.operand(state, node, 0),
            _ => {}
        }
        let pushes = decoded.operation == Operation::Push || decoded.is_call();
        let written = decoded.operand.filter(|own| own.writes);
        match (address.zip(written), top.filter(|_| pushes)) {
            (Some((address, own)), _) if self.is_on_stack(address) => {
                self.store(state, node, (address, own.len), value)
            }
            (_, Some(top)) => self.store(state, node, (top.plus(-8), 8), value),
            _ if pushes || decoded.is_bulk() || written.is_some() && may_store_to_stack(self.graph, node) => {
                state.slots.retain(|((address, _), _)| !self.is_transient(*address))
            }
            _ => {}
        }
        let written = decoded.written_registers();
        (0..16).filter(|own| written >> own & 1 == 1).for_each(|own| state.registers[own] = None);
        if written != 0 && value.is_some() {
            state.registers[number] = value;
        }
    }
}
