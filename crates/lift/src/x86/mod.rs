//! What each x86-64 instruction does to the state. `table` names the encodings that have a meaning, and
//! `crate::probe` lets tests compare each with the processor.

mod accept;
mod calls;
mod flags;
mod general;
mod lanes;
mod meaning;
mod moves;
mod packed;
mod shuffle;
mod table;
mod vector;

pub use accept::meaning_of_code;
pub use flags::Flags;
pub use meaning::Meaning;

use crate::prove::Prover;
use crate::prove::predicate::Predicate;
use crate::prove::state::State;
use crate::prove::value::Val;
use crate::stop::{Lifting, Stop};
use iced_x86::{Instruction, OpKind, Register};
use outboard_contract::registers;
use outboard_control_flow::{Barrier, Flow, Node};
use outboard_ir::{Index, Op};
use outboard_reason::LiftReason;

/// A register's offset in the state.
pub fn offset_of(register: Register) -> i64 {
    let high_byte = matches!(register, Register::AH | Register::BH | Register::CH | Register::DH);
    let offset = match register.full_register() {
        full if full.is_zmm() => registers::VECTORS + full.number() * registers::VECTOR_BYTES,
        full => full.number() * 8 + usize::from(high_byte),
    };
    offset as i64
}

/// The full register that holds a byte of the state, and the byte's position in it.
pub fn register_at(offset: usize) -> (Register, usize) {
    match offset.checked_sub(registers::VECTORS) {
        Some(at) => (Register::ZMM0 + (at / registers::VECTOR_BYTES) as u32, at % registers::VECTOR_BYTES),
        None => (Register::RAX + (offset / 8) as u32, offset % 8),
    }
}

/// One instruction being run.
struct Cpu<'r, 'a> {
    prover: &'r mut Prover<'a>,
    state: &'r mut State,
    instruction: &'r Instruction,
    /// It faults unless its memory operand's address is a multiple of this.
    alignment: i64,
}

impl Prover<'_> {
    /// Runs any instruction but a conditional branch.
    pub fn execute(&mut self, node: &Node, state: &mut State) -> Lifting<()> {
        if let Flow::Opaque(barrier) = node.flow {
            return Err(reason_for(barrier).into());
        }
        let (instruction, meaning) = (&node.instruction, accept::meaning_of(&node.instruction)?);
        let mut cpu = Cpu { prover: self, state, instruction, alignment: accept::alignment_of(instruction, meaning) };
        match &node.flow {
            Flow::Enter => cpu.push_return_address(),
            Flow::Return => cpu.return_to(node),
            Flow::Import { name, slot, .. } if !calls::is_known(name) => {
                Err(cpu.follow(Some(*slot), LiftReason::UnknownCall { function: name.clone() })?)
            }
            Flow::Import { name, tail, .. } => {
                cpu.call_import(name)?;
                if *tail { cpu.return_to(node) } else { Ok(()) }
            }
            Flow::Indirect => Err(cpu.follow(None, LiftReason::PointerToUnknownCode)?),
            Flow::Through { slot, target } => {
                let address = cpu.target(*slot)?;
                cpu.prover.keep_target(address, *target)?;
                if meaning == Meaning::Call { cpu.push_return_address() } else { Ok(()) }
            }
            Flow::Plain | Flow::Branch | Flow::Opaque(_) => cpu.run(meaning),
        }
    }

    /// When a conditional branch jumps. `ends_loop` says that one of its ways leaves a loop.
    pub fn is_taken(&mut self, branch: &Instruction, state: &State, ends_loop: bool) -> Lifting<Val> {
        match accept::meaning_of(branch)? {
            Meaning::Branch => self.condition(branch.condition_code(), state, ends_loop),
            _ => Err(accept::unsupported(branch)),
        }
    }
}

impl Cpu<'_, '_> {
    fn run(&mut self, meaning: Meaning) -> Lifting<()> {
        match meaning {
            Meaning::Nothing | Meaning::Jump => Ok(()),
            // These have flows of their own.
            Meaning::Branch | Meaning::Call | Meaning::Return => Err(self.unsupported()),
            Meaning::General(kind) => self.general(kind),
            Meaning::String => self.string_instruction(),
            Meaning::Move(kind) => self.moves(kind),
            Meaning::Shuffle(kind, size) => self.shuffled(kind, size).and_then(|lanes| self.set_lanes(&lanes)),
            Meaning::Packed(kind, size) => self.packed(kind, size).and_then(|lanes| self.set_lanes(&lanes)),
            Meaning::Float(kind, format) => self.floating(kind, format),
            Meaning::Convert { from, to, scalar } => self.convert(from, to, scalar),
        }
    }

    fn unsupported(&self) -> Stop {
        accept::unsupported(self.instruction)
    }

    fn push_return_address(&mut self) -> Lifting<()> {
        let after = self.prover.module_address(self.instruction.next_ip());
        let after = self.prover.values.int(8, after);
        self.push(after)
    }

    /// Where a call or jump goes, through this slot or else through its operand.
    fn target(&mut self, slot: Option<u64>) -> Lifting<Index> {
        let pointer = match slot.map(|slot| self.prover.module_address(slot)) {
            Some(slot) => self.prover.load(self.state, slot, 8)?,
            None => self.operand(0, 8)?,
        };
        self.prover.fixed_target(pointer, &self.state.domain)?.ok_or(LiftReason::TargetMayVary.into())
    }

    fn follow(&mut self, slot: Option<u64>, otherwise: LiftReason) -> Lifting<Stop> {
        Ok(Stop::Follow(self.target(slot)?.constant() as u64, otherwise))
    }

    fn return_to(&mut self, node: &Node) -> Lifting<()> {
        let address = self.pop()?;
        let address = self.prover.index_of(address, &self.state.domain)?;
        match node.callers.last() {
            Some(expected) if address == Some(self.prover.module_address(*expected)) => Ok(()),
            _ => Err(LiftReason::ReturnNotFollowed.into()),
        }
    }

    fn register(&mut self, register: Register) -> Val {
        self.prover.read(self.state, offset_of(register), register.size())
    }

    fn set_register(&mut self, register: Register, value: Val) {
        self.prover.write(self.state, offset_of(register), value);
        if register.size() == 4 {
            let zero = self.constant(4, 0);
            self.prover.write(self.state, offset_of(register) + 4, zero);
        }
    }

    fn constant(&mut self, size: usize, bits: u64) -> Val {
        self.prover.values.constant(size, bits)
    }

    fn pointer(&mut self, register: Register) -> Lifting<Index> {
        let value = self.register(register);
        self.prover.address_of(value, &self.state.domain)
    }

    fn set_pointer(&mut self, register: Register, address: Index) {
        let value = self.prover.values.int(8, address);
        self.set_register(register, value);
    }

    fn push(&mut self, value: Val) -> Lifting<()> {
        let top = self.pointer(Register::RSP)? - 8;
        self.set_pointer(Register::RSP, top.clone());
        self.prover.store(self.state, top, value)
    }

    fn pop(&mut self) -> Lifting<Val> {
        let top = self.pointer(Register::RSP)?;
        self.set_pointer(Register::RSP, top.clone() + 8);
        self.prover.load(self.state, top, 8)
    }

    /// The values that the memory operand's address is a sum of, with their factors, and the rest of it.
    fn address_terms(&mut self) -> Lifting<(Vec<(Val, i64)>, Index)> {
        let instruction = self.instruction;
        if instruction.memory_base() == Register::RIP && !instruction.has_segment_prefix() {
            return Ok((Vec::new(), self.prover.module_address(instruction.ip_rel_memory_address())));
        }
        let mut terms = match instruction.segment_prefix() {
            Register::FS => vec![(self.prover.read(self.state, registers::THREAD as i64, 8), 1)],
            _ => Vec::new(),
        };
        for (register, scale) in
            [(instruction.memory_base(), 1), (instruction.memory_index(), instruction.memory_index_scale())]
        {
            match register {
                Register::None => {}
                _ if register.is_gpr64() => terms.push((self.register(register), scale.into())),
                _ => return Err(self.unsupported()),
            }
        }
        Ok((terms, Index::from(instruction.memory_displacement64() as i64)))
    }

    fn address(&mut self) -> Lifting<Index> {
        let (terms, rest) = self.address_terms()?;
        terms
            .into_iter()
            .try_fold(rest, |sum, (term, scale)| Ok(sum + self.prover.address_of(term, &self.state.domain)? * scale))
    }

    /// Reads the memory operand from `offset` on. A pointer that data picks from two, as `std::min` returns, reads both.
    fn load(&mut self, offset: i64, size: usize) -> Lifting<Val> {
        let (instruction, base) = (self.instruction, self.instruction.memory_base());
        let is_plain =
            base.is_gpr64() && instruction.memory_index() == Register::None && !instruction.has_segment_prefix();
        let pointer = is_plain.then(|| self.register(base));
        if let Some(pointer) = pointer
            && let Some(&[truth, yes, no]) = self.prover.values.args_of(pointer, Op::Select)
            && self.prover.index_of(pointer, &self.state.domain)?.is_none()
        {
            let mut arm = |pointer: Val, holds: bool| {
                let mut side = self.state.clone();
                side.predicate = side.predicate.and(&Predicate::that(&self.prover.values, truth, holds));
                self.prover.advance(&side);
                let address =
                    self.prover.address_of(pointer, &side.domain)? + instruction.memory_displacement64() as i64;
                self.prover.keep_aligned(&address, self.alignment, &side.domain)?;
                self.prover.load(&side, address + offset, size)
            };
            let (yes, no) = (arm(yes, true)?, arm(no, false)?);
            self.prover.advance(self.state);
            return Ok(self.prover.values.select(truth, yes, no));
        }
        let (terms, rest) = self.address_terms()?;
        let sum = self.prover.sum(terms, &self.state.domain)?;
        let start = sum.index + rest;
        if offset == 0 {
            if sum.data.values().any(|factor| factor % self.alignment != 0) {
                return Err(LiftReason::MayBeMisaligned.into());
            }
            self.prover.keep_aligned(&start, self.alignment, &self.state.domain)?;
        }
        let affine = start + offset;
        if sum.data.is_empty() {
            return self.prover.load(self.state, affine, size);
        }
        // With all that is affine in one index, it shows which iterations read the same.
        let values = &mut self.prover.values;
        let address = sum.data.into_iter().fold(values.int(8, affine), |sum, (term, factor)| {
            let scale = values.constant(8, factor as u64);
            let term = if factor == 1 { term } else { values.op(Op::Mul, &[term, scale]) };
            values.op(Op::Add, &[term, sum])
        });
        self.prover.gather(self.state, address, size)
    }

    fn size(&self, operand: u32) -> usize {
        match self.instruction.op_kind(operand) {
            OpKind::Register => self.instruction.op_register(operand).size(),
            _ => self.instruction.memory_size().size(),
        }
    }

    /// A general register, memory, or an immediate widened to `size`.
    fn operand(&mut self, operand: u32, size: usize) -> Lifting<Val> {
        match (self.instruction.op_kind(operand), self.instruction.try_immediate(operand)) {
            (OpKind::Register, _) => {
                Ok(self.prover.read(self.state, offset_of(self.instruction.op_register(operand)), size))
            }
            (OpKind::Memory, _) => self.load(0, size),
            (_, Ok(bits)) => Ok(self.constant(size, bits)),
            _ => Err(self.unsupported()),
        }
    }

    fn set_operand(&mut self, operand: u32, value: Val) -> Lifting<()> {
        if self.instruction.op_kind(operand) == OpKind::Register {
            self.set_register(self.instruction.op_register(operand), value);
            return Ok(());
        }
        let address = self.address()?;
        self.prover.store(self.state, address, value)
    }
}

fn reason_for(barrier: Barrier) -> LiftReason {
    match barrier {
        Barrier::NotExplored | Barrier::CalleeTooLarge => LiftReason::CalleesTooLong,
        Barrier::Recursion => LiftReason::RecursiveCall,
        Barrier::CallsTooDeep => LiftReason::CallsTooDeep,
        Barrier::CalleeWithoutBounds => LiftReason::CalleeWithoutUnwindTables,
        Barrier::SystemCall => LiftReason::SystemCall,
        Barrier::Undecodable | Barrier::JumpToOtherFunction | Barrier::Trap => LiftReason::JumpNotFollowed,
    }
}
