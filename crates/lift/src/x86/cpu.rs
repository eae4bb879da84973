//! One instruction being run, and its operands.

use super::accept;
use super::machine::{AbstractMachine, Address};
use super::meaning::Meaning;
use super::registers::offset_of;
use crate::stop::{Lifting, Stop};
use crate::symbolic::flags::Flags;
use crate::symbolic::value::Val;
use iced_x86::{Instruction, OpKind, Register};
use outboard_contract::registers;
use outboard_ir::Index;

pub struct Cpu<'r> {
    pub(super) machine: &'r mut dyn AbstractMachine,
    pub(super) instruction: &'r Instruction,
    pub(super) meaning: Meaning,
}

impl<'r> Cpu<'r> {
    /// Fails unless the instruction is one that the table has.
    pub fn new(machine: &'r mut dyn AbstractMachine, instruction: &'r Instruction) -> Lifting<Self> {
        Ok(Cpu { machine, instruction, meaning: accept::meaning_of(instruction)? })
    }

    pub(super) fn unsupported(&self) -> Stop {
        accept::unsupported(self.instruction)
    }

    pub(super) fn constant(&mut self, size: usize, bits: u64) -> Val {
        self.machine.values_mut().constant(size, bits)
    }

    pub(super) fn set_flags(&mut self, flags: Flags) {
        *self.machine.flags() = flags;
    }

    pub(super) fn register(&mut self, register: Register) -> Val {
        self.machine.read(offset_of(register), register.size())
    }

    pub(super) fn set_register(&mut self, register: Register, value: Val) {
        self.machine.write(offset_of(register), value);
        if register.size() == 4 {
            let zero = self.constant(4, 0);
            self.machine.write(offset_of(register) + 4, zero);
        }
    }

    pub(super) fn pointer(&mut self, register: Register) -> Lifting<Index> {
        let value = self.register(register);
        self.machine.pointer(value)
    }

    pub(super) fn set_pointer(&mut self, register: Register, address: Index) {
        let value = self.machine.values_mut().int(8, address);
        self.set_register(register, value);
    }

    pub(super) fn push(&mut self, value: Val) -> Lifting<()> {
        let top = self.pointer(Register::RSP)? - 8;
        self.set_pointer(Register::RSP, top.clone());
        self.machine.store(top.into(), &[value])
    }

    pub fn push_return_address(&mut self) -> Lifting<()> {
        let after = self.machine.module_address(self.instruction.next_ip());
        let after = self.machine.values_mut().int(8, after);
        self.push(after)
    }

    pub fn pop(&mut self) -> Lifting<Val> {
        let top = self.pointer(Register::RSP)?;
        self.set_pointer(Register::RSP, top.clone() + 8);
        self.machine.load(top.into(), 0, 8)
    }

    /// The address of the memory operand.
    fn address(&mut self) -> Lifting<Address> {
        let instruction = self.instruction;
        let alignment = accept::alignment_of(instruction, self.meaning);
        if instruction.memory_base() == Register::RIP && !instruction.has_segment_prefix() {
            let address = self.machine.module_address(instruction.ip_rel_memory_address());
            return Ok(Address { alignment, ..address.into() });
        }
        let mut terms = match instruction.segment_prefix() {
            Register::FS => vec![(self.machine.read(registers::THREAD as i64, 8), 1)],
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
        Ok(Address { terms, displacement: Index::from(instruction.memory_displacement64() as i64), alignment })
    }

    /// Reads the memory operand from `offset` on.
    pub(super) fn load(&mut self, offset: i64, size: usize) -> Lifting<Val> {
        let address = self.address()?;
        self.machine.load(address, offset, size)
    }

    /// Writes the memory operand.
    pub(super) fn store(&mut self, parts: &[Val]) -> Lifting<()> {
        let address = self.address()?;
        self.machine.store(address, parts)
    }

    pub(super) fn size(&self, operand: u32) -> usize {
        match self.instruction.op_kind(operand) {
            OpKind::Register => self.instruction.op_register(operand).size(),
            _ => self.instruction.memory_size().size(),
        }
    }

    /// A general register, memory, or an immediate widened to `size`.
    pub fn operand(&mut self, operand: u32, size: usize) -> Lifting<Val> {
        match (self.instruction.op_kind(operand), self.instruction.try_immediate(operand)) {
            (OpKind::Register, _) => Ok(self.machine.read(offset_of(self.instruction.op_register(operand)), size)),
            (OpKind::Memory, _) => self.load(0, size),
            (_, Ok(bits)) => Ok(self.constant(size, bits)),
            _ => Err(self.unsupported()),
        }
    }

    pub(super) fn set_operand(&mut self, operand: u32, value: Val) -> Lifting<()> {
        if self.instruction.op_kind(operand) != OpKind::Register {
            return self.store(&[value]);
        }
        self.set_register(self.instruction.op_register(operand), value);
        Ok(())
    }
}
