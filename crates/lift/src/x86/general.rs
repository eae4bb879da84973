//! Instructions on general registers, and string instructions.

use super::conditions::condition;
use super::cpu::Cpu;
use super::machine::Filling;
use super::meaning::General;
use super::moves::wanted_signs;
use super::registers::offset_of;
use crate::stop::Lifting;
use crate::symbolic::flags::Flags;
use crate::symbolic::value::{Kind, Val};
use iced_x86::{ConditionCode, OpKind, Register};
use outboard_ir::Op;
use outboard_reason::LiftReason;

/// RAX at an operand size of four or eight bytes.
fn accumulator(size: usize) -> Register {
    if size == 8 { Register::RAX } else { Register::EAX }
}

/// RDX at the same sizes, which holds the upper half of a product or a dividend.
fn upper_half(size: usize) -> Register {
    if size == 8 { Register::RDX } else { Register::EDX }
}

impl Cpu<'_> {
    pub(super) fn arithmetic(&mut self, op: Op, a: Val, b: Val) -> Lifting<Val> {
        self.machine.arithmetic(op, a, b)
    }

    pub(super) fn with_constant(&mut self, op: Op, a: Val, bits: u64) -> Lifting<Val> {
        let b = self.constant(self.machine.values()[a].size, bits);
        self.arithmetic(op, a, b)
    }

    pub(super) fn general(&mut self, kind: General) -> Lifting<()> {
        let count = self.instruction.op_count();
        let size = if count > 0 { self.size(0) } else { 0 };
        let result = match kind {
            General::Move => self.operand(1, size)?,
            General::Extend(op) => {
                let narrow = self.operand(1, self.size(1))?;
                self.machine.values_mut().extend(op, narrow, size)
            }
            General::Address => self.effective_address(size)?,
            General::Binary(op) => self.binary(op, size)?,
            General::Test => return self.binary(Op::And, size).map(drop),
            General::Compare => {
                let (a, b) = (self.operand(0, size)?, self.operand(1, size)?);
                self.set_flags(Flags::Compare(a, b));
                return Ok(());
            }
            General::Step(step) => {
                let (a, b) = (self.operand(0, size)?, self.constant(size, step as u64));
                let sum = self.arithmetic(Op::Add, a, b)?;
                self.set_flags(Flags::Add { a, b, sum, carries: false });
                sum
            }
            General::Negate => {
                let (zero, a) = (self.constant(size, 0), self.operand(0, size)?);
                self.set_flags(Flags::Compare(zero, a));
                self.arithmetic(Op::Sub, zero, a)?
            }
            General::Not => self.operand(0, size).and_then(|a| self.with_constant(Op::Xor, a, u64::MAX))?,
            General::AndNot => {
                let (a, b) = (self.operand(1, size)?, self.operand(2, size)?);
                let result = self.with_constant(Op::Xor, a, u64::MAX).and_then(|a| self.arithmetic(Op::And, a, b))?;
                let zero = self.constant(size, 0);
                self.set_flags(Flags::Compare(result, zero));
                result
            }
            General::WithCarry(op) => self.with_carry(op, size)?,
            General::Multiply => {
                let (a, b) = (self.operand(count - 2, size)?, self.operand(count - 1, size)?);
                self.set_flags(Flags::Unknown);
                self.arithmetic(Op::Mul, a, b)?
            }
            General::WideMultiply(upper) => {
                let factors = [self.register(accumulator(size)), self.operand(0, size)?];
                let [high, low] = [upper, Op::Mul].map(|op| self.machine.values_mut().op(op, &factors));
                self.set_pair(size, low, high);
                return Ok(());
            }
            General::Divide => return self.divide(size),
            General::Shift(op) => self.shift(op, size)?,
            General::Rotate { left } => self.rotate(left, size)?,
            General::Set => {
                let truth = condition(self.machine, self.instruction.condition_code(), false)?;
                self.machine.values_mut().extend(Op::ZeroExtend, truth, 1)
            }
            General::Choose => {
                let truth = condition(self.machine, self.instruction.condition_code(), false)?;
                let (no, yes) = (self.operand(0, size)?, self.operand(1, size)?);
                self.machine.choose(truth, yes, no)?
            }
            General::Exchange => {
                let (a, b) = (self.operand(0, size)?, self.operand(1, size)?);
                self.set_operand(1, a)?;
                b
            }
            General::Push => return self.operand(0, 8).and_then(|value| self.push(value)),
            General::Pop => self.pop()?,
            General::Leave => {
                let frame = self.register(Register::RBP);
                self.set_register(Register::RSP, frame);
                let saved = self.pop()?;
                self.set_register(Register::RBP, saved);
                return Ok(());
            }
            General::WidenAccumulator(size) => {
                let narrow = self.register(if size == 8 { Register::EAX } else { Register::AX });
                let wide = self.machine.values_mut().extend(Op::SignExtend, narrow, size);
                self.set_register(accumulator(size), wide);
                return Ok(());
            }
            General::SpreadSign(size) => {
                let value = self.register(accumulator(size));
                let sign = self.with_constant(Op::Sar, value, 8 * size as u64 - 1)?;
                self.set_register(upper_half(size), sign);
                return Ok(());
            }
        };
        self.set_operand(0, result)
    }

    fn set_pair(&mut self, size: usize, low: Val, high: Val) {
        self.set_register(accumulator(size), low);
        self.set_register(upper_half(size), high);
        self.set_flags(Flags::Unknown);
    }

    fn divide(&mut self, size: usize) -> Lifting<()> {
        let (low, high) = (self.register(accumulator(size)), self.register(upper_half(size)));
        let (divisor, bits) = (self.operand(0, size)?, 8 * size as u64 - 1);
        let sign = self.with_constant(Op::Sar, low, bits)?;
        let extended = self.machine.values()[sign].kind == self.machine.values()[high].kind;
        match self.machine.divide(low, divisor)? {
            Some((quotient, remainder)) if extended => self.set_pair(size, quotient, remainder),
            _ => return Err(LiftReason::DivisionMayTrap.into()),
        }
        Ok(())
    }

    fn effective_address(&mut self, size: usize) -> Lifting<Val> {
        let instruction = self.instruction;
        if instruction.memory_base() == Register::RIP {
            let address = self.machine.module_address(instruction.ip_rel_memory_address());
            return Ok(self.machine.values_mut().int(size, address));
        }
        let mut sum = None;
        for (register, scale) in
            [(instruction.memory_base(), 1), (instruction.memory_index(), instruction.memory_index_scale())]
        {
            if register == Register::None {
                continue;
            }
            if register.size() < size || !register.is_gpr() {
                return Err(self.unsupported());
            }
            let mut term = self.machine.read(offset_of(register), size);
            if scale > 1 {
                term = self.with_constant(Op::Mul, term, scale.into())?;
            }
            sum = Some(sum.map_or(Ok(term), |sum| self.arithmetic(Op::Add, sum, term))?);
        }
        match (sum, instruction.memory_displacement64()) {
            (None, displacement) => Ok(self.constant(size, displacement)),
            (Some(sum), 0) => Ok(sum),
            (Some(sum), displacement) => self.with_constant(Op::Add, sum, displacement),
        }
    }

    fn is_on_itself(&self) -> bool {
        self.instruction.op0_kind() == OpKind::Register
            && self.instruction.op0_register() == self.instruction.op1_register()
    }

    fn binary(&mut self, op: Op, size: usize) -> Lifting<Val> {
        let zero = self.constant(size, 0);
        if matches!(op, Op::Xor | Op::Sub) && self.is_on_itself() {
            self.set_flags(Flags::Compare(zero, zero));
            return Ok(zero);
        }
        let (a, b) = (self.operand(0, size)?, self.operand(1, size)?);
        let result = if op == Op::And { self.and(a, b)? } else { self.arithmetic(op, a, b)? };
        self.set_flags(match op {
            Op::Sub => Flags::Compare(a, b),
            Op::Add => Flags::Add { a, b, sum: result, carries: true },
            _ => Flags::Compare(result, zero),
        });
        Ok(result)
    }

    /// `test $1, %al` asks for the parity of a counter that does not fit in AL.
    fn and(&mut self, a: Val, b: Val) -> Lifting<Val> {
        let values = self.machine.values_mut();
        if let Some(signs) = values.bits(b).and_then(|mask| wanted_signs(values, a, mask)) {
            return Ok(signs);
        }
        match (values[a].size, values.bits(b), self.instruction.op0_register()) {
            (1 | 2, Some(mask @ ..128), register) if register.is_gpr() && offset_of(register) % 8 == 0 => {
                let wide = self.machine.read(offset_of(register), 4);
                if self.machine.is_data(wide) || matches!(self.machine.values()[wide].kind, Kind::Concat(_)) {
                    return self.arithmetic(Op::And, a, b);
                }
                let wide = self.with_constant(Op::And, wide, mask)?;
                Ok(self.machine.values_mut().extract(wide, 0, register.size()))
            }
            _ => self.arithmetic(Op::And, a, b),
        }
    }

    fn with_carry(&mut self, op: Op, size: usize) -> Lifting<Val> {
        let carry = condition(self.machine, ConditionCode::b, false)?;
        self.set_flags(Flags::Unknown);
        if op == Op::Sub && self.is_on_itself() {
            return Ok(self.machine.values_mut().extend(Op::SignExtend, carry, size));
        }
        let (a, b) = (self.operand(0, size)?, self.operand(1, size)?);
        let carry = self.machine.values_mut().extend(Op::ZeroExtend, carry, size);
        self.arithmetic(op, a, b).and_then(|partial| self.arithmetic(op, partial, carry))
    }

    /// What is shifted, and by how much.
    fn shift_operands(&mut self, size: usize) -> Lifting<(Val, Val)> {
        let last = self.instruction.op_count() - 1;
        Ok((self.operand(last - 1, size)?, self.operand(last, 1)?))
    }

    /// The processor keeps five bits of a count even for narrow operands, and six for the widest.
    fn known_count(&self, count: Val, size: usize) -> Option<u64> {
        self.machine.values().bits(count).map(|count| count % if size == 8 { 64 } else { 32 })
    }

    fn shift(&mut self, op: Op, size: usize) -> Lifting<Val> {
        let (value, count) = self.shift_operands(size)?;
        let known = self.known_count(count, size);
        if size < 4 && known.is_none_or(|count| count >= 8 * size as u64) {
            return Err(self.unsupported());
        }
        if known == Some(0) {
            return Ok(value);
        }
        let count = self.machine.values_mut().extend(Op::SignExtend, count, size);
        let result = self.arithmetic(op, value, count)?;
        if self.is_legacy() {
            // A count of zero would leave the flags as they were.
            self.set_flags(if known.is_some() { Flags::Result(result) } else { Flags::Unknown });
        }
        Ok(result)
    }

    fn rotate(&mut self, left: bool, size: usize) -> Lifting<Val> {
        let (value, count) = self.shift_operands(size)?;
        let bits = 8 * size as u64;
        let count = self.known_count(count, size).ok_or_else(|| self.unsupported())? % bits;
        if self.is_legacy() {
            self.set_flags(Flags::Unknown);
        }
        if count == 0 {
            return Ok(value);
        }
        let up = if left { count } else { bits - count };
        let (up, down) = (self.constant(size, up), self.constant(size, bits - up));
        let values = self.machine.values_mut();
        let halves = [values.op(Op::Shl, &[value, up]), values.op(Op::Shr, &[value, down])];
        Ok(values.op(Op::Or, &halves))
    }

    /// `stos` and `movs`. The ABI keeps the direction flag clear.
    pub(super) fn string_instruction(&mut self) -> Lifting<()> {
        let (instruction, size) = (self.instruction, self.instruction.memory_size().size());
        let count = if instruction.has_rep_prefix() {
            let count = self.register(Register::RCX);
            self.machine.length(count)?
        } else {
            1.into()
        };
        let (to, bytes) = (self.pointer(Register::RDI)?, count.clone() * size as i64);
        let filling = match instruction.op1_kind() {
            OpKind::MemorySegRSI => {
                let from = self.pointer(Register::RSI)?;
                self.set_pointer(Register::RSI, from.clone() + bytes.clone());
                Filling::Copy(from)
            }
            _ => Filling::Pattern(self.operand(1, size)?),
        };
        self.machine.fill(&to, count, size, filling)?;
        self.set_pointer(Register::RDI, to + bytes);
        if instruction.has_rep_prefix() {
            self.set_pointer(Register::RCX, 0.into());
        }
        Ok(())
    }
}
