//! Makes random instructions of an encoding, with all the operands and prefixes that it can have.

use crate::machines::{STACK, integer};
use crate::processor::{Processor, thread_pointer};
use fastrand::Rng;
use iced_x86::{
    Code, EncodingKind, FlowControl, Instruction, Mnemonic, OpCodeOperandKind as Kind, OpKind, Register,
    RoundingControl,
};

/// Where in the memory operands lie, give or take their movement.
const OPERANDS: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Registers,
    Memory,
    Broadcast,
}

/// Instructions, and what they need of the machine.
#[derive(Default)]
pub struct Case {
    pub instructions: Vec<Instruction>,
    /// Registers that point into the memory, and may move a little.
    pub pointers: Vec<(Register, u64)>,
    /// Registers that must have exactly these values.
    pub fixed: Vec<(Register, u64)>,
    /// A word of memory that must.
    pub stored: Option<(u64, u64)>,
}

pub struct Maker<'m> {
    pub random: &'m mut Rng,
    pub processor: &'m Processor,
    /// The numbers of the registers to use. With few, operands are often the same.
    pub numbers: Vec<u32>,
    /// Whether to use only the simplest address, and no prefixes.
    pub is_plain: bool,
    pub case: Case,
}

pub fn blank(code: Code) -> Instruction {
    let mut instruction = Instruction::new();
    instruction.set_code(code);
    instruction
}

fn vector_class(kind: Kind) -> Option<Register> {
    match kind {
        Kind::xmm_or_mem | Kind::xmm_reg | Kind::xmm_rm | Kind::xmm_vvvv | Kind::xmm_is4 => Some(Register::XMM0),
        Kind::ymm_or_mem | Kind::ymm_reg | Kind::ymm_rm | Kind::ymm_vvvv | Kind::ymm_is4 => Some(Register::YMM0),
        Kind::zmm_or_mem | Kind::zmm_reg | Kind::zmm_rm | Kind::zmm_vvvv => Some(Register::ZMM0),
        _ => None,
    }
}

fn general_class(kind: Kind) -> Option<Register> {
    match kind {
        Kind::r8_or_mem | Kind::r8_reg | Kind::r8_opcode => Some(Register::AL),
        Kind::r16_or_mem | Kind::r16_reg | Kind::r16_rm | Kind::r16_opcode => Some(Register::AX),
        Kind::r32_or_mem | Kind::r32_reg | Kind::r32_rm | Kind::r32_opcode | Kind::r32_vvvv => Some(Register::EAX),
        Kind::r64_or_mem | Kind::r64_reg | Kind::r64_rm | Kind::r64_opcode | Kind::r64_vvvv => Some(Register::RAX),
        _ => None,
    }
}

fn immediate_kind(kind: Kind) -> Option<OpKind> {
    Some(match kind {
        Kind::imm8 | Kind::imm8_const_1 => OpKind::Immediate8,
        Kind::imm8sex16 => OpKind::Immediate8to16,
        Kind::imm8sex32 => OpKind::Immediate8to32,
        Kind::imm8sex64 => OpKind::Immediate8to64,
        Kind::imm16 => OpKind::Immediate16,
        Kind::imm32 => OpKind::Immediate32,
        Kind::imm32sex64 => OpKind::Immediate32to64,
        Kind::imm64 => OpKind::Immediate64,
        _ => return None,
    })
}

pub fn may_be_memory(kind: Kind) -> bool {
    use Kind::*;
    matches!(kind, r8_or_mem | r16_or_mem | r32_or_mem | r64_or_mem | xmm_or_mem | ymm_or_mem | zmm_or_mem)
}

pub fn has_byte_immediate(code: Code) -> bool {
    use Kind::*;
    code.op_code().op_kinds().iter().any(|kind| matches!(kind, imm8 | imm8sex16 | imm8sex32 | imm8sex64))
}

pub fn shapes(code: Code) -> Vec<Shape> {
    let mut shapes = vec![Shape::Registers];
    shapes.extend(code.op_code().op_kinds().iter().copied().any(may_be_memory).then_some(Shape::Memory));
    shapes.extend(code.op_code().can_broadcast().then_some(Shape::Broadcast));
    shapes
}

impl Maker<'_> {
    /// Adds the instruction, after whatever must come before it for the lifter to accept it.
    pub fn add(&mut self, code: Code, shape: Shape, immediate: u64) {
        let mut instruction = blank(code);
        // A division's RAX and RDX must not be part of its address.
        if code.mnemonic() == Mnemonic::Idiv && !self.is_plain {
            self.numbers.iter_mut().filter(|number| [0, 2].contains(&(**number % 16))).for_each(|number| *number += 1);
        }
        for (operand, kind) in (0..).zip(code.op_code().op_kinds()) {
            self.set_operand(&mut instruction, operand, *kind, shape, immediate);
        }
        instruction.set_is_broadcast(shape == Shape::Broadcast);
        if !self.is_plain {
            self.decorate(&mut instruction);
        }
        let is_indirect = instruction.is_call_near_indirect() || instruction.is_jmp_near_indirect();
        if is_indirect && shape == Shape::Registers {
            self.case.fixed.push((instruction.op0_register(), self.processor.jump_target()));
        } else if !is_indirect {
            self.case.stored = None;
        }
        match code.mnemonic() {
            Mnemonic::Idiv if self.random.u8(..8) > 0 => {
                let spread = if code == Code::Idiv_rm64 { Code::Cqo } else { Code::Cdq };
                self.case.instructions.push(Instruction::with(spread));
            }
            Mnemonic::Leave => self.case.pointers.push((Register::RBP, self.processor.memory() + OPERANDS)),
            _ if code.flow_control() == FlowControl::Return => return self.call_and(instruction),
            _ => {}
        }
        self.case.instructions.push(instruction);
    }

    /// A return is lifted only after its call.
    fn call_and(&mut self, returns: Instruction) {
        const JUMP_BYTES: u64 = 2;
        let encoded = |code: &[Instruction]| crate::processor::encode(code, self.processor.body()).unwrap_or_default();
        let callee = self.processor.body() + encoded(&self.case.instructions).len() as u64 + JUMP_BYTES;
        let skip = Instruction::with_branch(Code::Jmp_rel8_64, callee + encoded(&[returns]).len() as u64).unwrap();
        self.case.instructions.extend([skip, returns, Instruction::with_branch(Code::Call_rel32_64, callee).unwrap()]);
    }

    fn number(&mut self) -> u32 {
        self.numbers[self.random.usize(..self.numbers.len())]
    }

    fn set_operand(&mut self, instruction: &mut Instruction, operand: u32, kind: Kind, shape: Shape, immediate: u64) {
        if let Some(own) = immediate_kind(kind) {
            instruction.set_op_kind(operand, own);
            return instruction.set_immediate_u64(operand, if kind == Kind::imm8_const_1 { 1 } else { immediate });
        }
        let number = self.number();
        let register = match (kind, vector_class(kind), general_class(kind)) {
            (Kind::mem | Kind::mem_offs, ..) => return self.set_address(instruction, operand, kind),
            _ if may_be_memory(kind) && shape != Shape::Registers => {
                return self.set_address(instruction, operand, kind);
            }
            (Kind::es_rDI | Kind::seg_rSI, ..) => return self.set_string(instruction, operand, kind),
            (Kind::br64_1 | Kind::br64_4, ..) => {
                instruction.set_op_kind(operand, OpKind::NearBranch64);
                return instruction.set_near_branch64(self.processor.jump_target());
            }
            (_, Some(first), _) if instruction.encoding() == EncodingKind::EVEX => first + number,
            (_, _, Some(Register::AL)) if number % 16 < 4 && self.random.u8(..3) == 0 => Register::AH + number % 16,
            (_, _, Some(Register::AL)) if number % 16 >= 4 => Register::SPL + (number % 16 - 4),
            (_, Some(first), _) | (_, _, Some(first)) => first + number % 16,
            (Kind::al, ..) => Register::AL,
            (Kind::cl, ..) => Register::CL,
            (Kind::ax, ..) => Register::AX,
            (Kind::eax, ..) => Register::EAX,
            (Kind::rax, ..) => Register::RAX,
            _ => panic!("this test cannot make the operand {kind:?} of {:?}", instruction.code()),
        };
        instruction.set_op_kind(operand, OpKind::Register);
        instruction.set_op_register(operand, register);
    }

    fn set_string(&mut self, instruction: &mut Instruction, operand: u32, kind: Kind) {
        let (register, wide, narrow) = match kind {
            Kind::es_rDI => (Register::RDI, OpKind::MemoryESRDI, OpKind::MemoryESEDI),
            _ => (Register::RSI, OpKind::MemorySegRSI, OpKind::MemorySegESI),
        };
        instruction.set_op_kind(operand, if self.numbers.contains(&0) { narrow } else { wide });
        self.case.pointers.push((register, self.processor.memory() + OPERANDS + self.random.u64(..40)));
        self.case.fixed.push((Register::RCX, self.random.u64(..9)));
        instruction.set_has_rep_prefix(self.random.bool());
    }

    fn set_address(&mut self, instruction: &mut Instruction, operand: u32, kind: Kind) {
        instruction.set_op_kind(operand, OpKind::Memory);
        let start = self.processor.memory() + OPERANDS;
        if self.is_plain && instruction.mnemonic() == Mnemonic::Lea {
            let [base, index] = [(); 2].map(|()| Register::RAX + self.number());
            instruction.set_memory_base(base);
            instruction.set_memory_index(if self.random.bool() { index } else { Register::None });
            instruction.set_memory_index_scale(1 << self.random.u32(..4));
            instruction.set_memory_displ_size(1);
            return instruction.set_memory_displacement64(integer(self.random) as i32 as u64);
        }
        if self.is_plain {
            instruction.set_memory_base(Register::RSI);
            return self.case.pointers.push((Register::RSI, start));
        }
        let target = start + if self.random.u8(..4) == 0 { self.random.u64(..64) } else { 0 };
        self.case.stored = Some((target, self.processor.jump_target()));
        let is_absolute = kind == Kind::mem_offs;
        let base = match self.random.u8(..10) {
            _ if is_absolute => Register::None,
            0 => Register::None,
            1 => Register::RIP,
            _ => Register::RAX + self.number() % 16,
        };
        let index = Some(Register::RAX + self.number() % 16).filter(|index| ![base, Register::RSP].contains(index));
        let index = index.filter(|_| !is_absolute && base != Register::RIP && self.random.bool());
        let mut rest = target;
        if let Some(index) = index {
            let (scale, value) = (1 << self.random.u32(..4), self.random.i64(-20..20));
            instruction.set_memory_index(index);
            instruction.set_memory_index_scale(scale);
            self.case.fixed.push((index, value as u64));
            rest = rest.wrapping_add_signed(-value * i64::from(scale));
        }
        let displacement = match base {
            Register::None | Register::RIP => rest,
            Register::RSP => rest.wrapping_sub(self.processor.memory() + STACK),
            _ => {
                let displacement = if self.random.bool() { 0 } else { integer(self.random) as i32 as u64 };
                if self.random.u8(..6) == 0 {
                    instruction.set_segment_prefix(Register::FS);
                    rest = rest.wrapping_sub(thread_pointer());
                }
                self.case.pointers.push((base, rest.wrapping_sub(displacement)));
                displacement
            }
        };
        instruction.set_memory_base(base);
        instruction.set_memory_displacement64(displacement);
        instruction.set_memory_displ_size(if base.is_gpr() { 1 } else { 8 });
        if base.is_gpr() && self.random.u8(..12) == 0 {
            instruction.set_memory_base(base.full_register32());
            instruction.set_memory_index(index.map_or(Register::None, Register::full_register32));
        }
    }

    /// Now and then, adds something that may change what the instruction does.
    fn decorate(&mut self, instruction: &mut Instruction) {
        let encoding = instruction.op_code();
        match self.random.u8(..40) {
            0 if encoding.can_use_lock_prefix() => instruction.set_has_lock_prefix(true),
            1 if encoding.encoding() == EncodingKind::Legacy => instruction.set_has_rep_prefix(true),
            2 if encoding.encoding() == EncodingKind::Legacy => instruction.set_has_repne_prefix(true),
            3 | 4 if encoding.can_use_op_mask_register() => instruction.set_op_mask(Register::K1),
            5 | 6 if encoding.can_use_rounding_control() => instruction.set_rounding_control(RoundingControl::RoundUp),
            5 | 6 if encoding.can_suppress_all_exceptions() => instruction.set_suppress_all_exceptions(true),
            7..10 if !instruction.has_segment_prefix() => {
                let segments = [Register::CS, Register::DS, Register::ES, Register::SS, Register::GS];
                instruction.set_segment_prefix(self.random.choice(segments).unwrap());
            }
            _ => {}
        }
    }
}
