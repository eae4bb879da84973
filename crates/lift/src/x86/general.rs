//! Instructions on general registers.

use super::{Cpu, Flags};
use crate::prove::value::{Kind, Val};
use crate::{Lifting, Stop};
use iced_x86::{ConditionCode, Mnemonic, OpKind, Register};
use outboard_ir::Op;

/// RAX and RDX at an operand size of four or eight bytes.
fn accumulators(size: usize) -> (Register, Register) {
    if size == 8 { (Register::RAX, Register::RDX) } else { (Register::EAX, Register::EDX) }
}

impl Cpu<'_, '_> {
    pub(super) fn arithmetic(&mut self, op: Op, a: Val, b: Val) -> Lifting<Val> {
        self.prover.arithmetic(op, a, b, &self.state.domain)
    }

    pub(super) fn with_constant(&mut self, op: Op, a: Val, bits: u64) -> Lifting<Val> {
        let b = self.constant(self.prover.values[a].size, bits);
        self.arithmetic(op, a, b)
    }

    pub(super) fn general(&mut self) -> Lifting<()> {
        use Mnemonic::*;
        let instruction = self.instruction;
        let (mnemonic, count) = (instruction.mnemonic(), instruction.op_count());
        let size = if count > 0 { self.size(0) } else { 0 };
        let result = match mnemonic {
            _ if instruction.is_string_instruction() => return self.string_instruction(),
            Mov => self.operand(1, size)?,
            Movzx | Movsx | Movsxd => {
                let narrow = self.operand(1, self.size(1))?;
                self.prover.values.extend(if mnemonic == Movzx { Op::ZeroExtend } else { Op::SignExtend }, narrow, size)
            }
            Lea => self.effective_address(size)?,
            Add | Sub | And | Or | Xor | Cmp | Test => match self.binary(size)? {
                Some(result) => result,
                None => return Ok(()),
            },
            Inc | Dec => {
                let (a, b) = (self.operand(0, size)?, self.constant(size, if mnemonic == Inc { 1 } else { u64::MAX }));
                let sum = self.arithmetic(Op::Add, a, b)?;
                self.state.flags = Flags::Add { a, b, sum, carries: false };
                sum
            }
            Neg => {
                let (zero, a) = (self.constant(size, 0), self.operand(0, size)?);
                self.state.flags = Flags::Compare(zero, a);
                self.arithmetic(Op::Sub, zero, a)?
            }
            Not => self.operand(0, size).and_then(|a| self.with_constant(Op::Xor, a, u64::MAX))?,
            Andn => {
                let (a, b) = (self.operand(1, size)?, self.operand(2, size)?);
                let result = self.with_constant(Op::Xor, a, u64::MAX).and_then(|a| self.arithmetic(Op::And, a, b))?;
                self.state.flags = Flags::Compare(result, self.constant(size, 0));
                result
            }
            Adc | Sbb => self.with_carry(size)?,
            Imul if count > 1 => {
                let (a, b) = (self.operand(count - 2, size)?, self.operand(count - 1, size)?);
                self.state.flags = Flags::Unknown;
                self.arithmetic(Op::Mul, a, b)?
            }
            Shl | Sal | Shr | Sar | Shlx | Shrx | Sarx | Rol | Ror | Rorx => self.shift(size)?,
            _ if instruction.condition_code() != ConditionCode::None => {
                let truth = self.prover.condition(instruction.condition_code(), self.state, false)?;
                if count == 1 {
                    self.prover.values.extend(Op::ZeroExtend, truth, 1)
                } else {
                    let (no, yes) = (self.operand(0, size)?, self.operand(1, size)?);
                    self.choose(truth, yes, no)?
                }
            }
            Xchg if instruction.op0_kind() == OpKind::Register && instruction.op1_kind() == OpKind::Register => {
                let (a, b) = (self.operand(0, size)?, self.operand(1, size)?);
                self.set_operand(1, a)?;
                b
            }
            Pop if size == 8 => self.pop()?,
            _ => return self.implicit(size),
        };
        self.set_operand(0, result)
    }

    /// Instructions whose results go to fixed registers.
    fn implicit(&mut self, size: usize) -> Lifting<()> {
        use Mnemonic::*;
        match self.instruction.mnemonic() {
            Push if self.instruction.stack_pointer_increment() == -8 => {
                self.operand(0, 8).and_then(|value| self.push(value))?
            }
            Leave => {
                let frame = self.register(Register::RBP);
                self.set_register(Register::RSP, frame);
                let saved = self.pop()?;
                self.set_register(Register::RBP, saved);
            }
            mnemonic @ (Cdqe | Cwde) => {
                let (from, to) =
                    if mnemonic == Cdqe { (Register::EAX, Register::RAX) } else { (Register::AX, Register::EAX) };
                let narrow = self.register(from);
                let wide = self.prover.values.extend(Op::SignExtend, narrow, to.size());
                self.set_register(to, wide);
            }
            mnemonic @ (Cdq | Cqo) => {
                let (low, high) = accumulators(if mnemonic == Cqo { 8 } else { 4 });
                let value = self.register(low);
                let sign = self.with_constant(Op::Sar, value, 8 * low.size() as u64 - 1)?;
                self.set_register(high, sign);
            }
            mnemonic @ (Mul | Imul) if size >= 4 => {
                let (a, b) = (self.register(accumulators(size).0), self.operand(0, size)?);
                let upper =
                    self.prover.values.op(if mnemonic == Mul { Op::MulHighUnsigned } else { Op::MulHigh }, &[a, b]);
                let lower = self.prover.values.op(Op::Mul, &[a, b]);
                self.set_pair(size, lower, upper);
            }
            Idiv if size >= 4 => self.divide(size)?,
            _ => return Err(self.unsupported()),
        }
        Ok(())
    }

    fn set_pair(&mut self, size: usize, low: Val, high: Val) {
        self.set_register(accumulators(size).0, low);
        self.set_register(accumulators(size).1, high);
        self.state.flags = Flags::Unknown;
    }

    fn divide(&mut self, size: usize) -> Lifting<()> {
        let (low, high) = (self.register(accumulators(size).0), self.register(accumulators(size).1));
        let (divisor, bits) = (self.operand(0, size)?, 8 * size as u64 - 1);
        let sign = self.with_constant(Op::Sar, low, bits)?;
        let extended = self.prover.values[sign].kind == self.prover.values[high].kind;
        match self.prover.divide(low, divisor, &self.state.domain)? {
            Some((quotient, remainder)) if extended => self.set_pair(size, quotient, remainder),
            _ => return Err(Stop::decline("it divides integers by a value that may be zero")),
        }
        Ok(())
    }

    fn effective_address(&mut self, size: usize) -> Lifting<Val> {
        let instruction = self.instruction;
        if instruction.memory_base() == Register::RIP {
            let address = self.prover.module_address(instruction.ip_rel_memory_address());
            return Ok(self.prover.values.int(size, address));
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
            let mut term = self.prover.read(self.state, super::offset_of(register), size);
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

    /// `None` for `cmp` and `test`, which set flags only.
    fn binary(&mut self, size: usize) -> Lifting<Option<Val>> {
        use Mnemonic::*;
        let (mnemonic, zero) = (self.instruction.mnemonic(), self.constant(size, 0));
        if matches!(mnemonic, Xor | Sub) && self.is_on_itself() {
            self.state.flags = Flags::Compare(zero, zero);
            return Ok(Some(zero));
        }
        let (a, b) = (self.operand(0, size)?, self.operand(1, size)?);
        let result = match mnemonic {
            Cmp => a,
            Add => self.arithmetic(Op::Add, a, b)?,
            Sub => self.arithmetic(Op::Sub, a, b)?,
            Or => self.arithmetic(Op::Or, a, b)?,
            Xor => self.arithmetic(Op::Xor, a, b)?,
            _ => self.and(a, b)?,
        };
        self.state.flags = match mnemonic {
            Cmp | Sub => Flags::Compare(a, b),
            Add => Flags::Add { a, b, sum: result, carries: true },
            _ => Flags::Compare(result, zero),
        };
        Ok((!matches!(mnemonic, Cmp | Test)).then_some(result))
    }

    /// `test $1, %al` asks for the parity of a counter that does not fit in AL.
    fn and(&mut self, a: Val, b: Val) -> Lifting<Val> {
        let values = &mut self.prover.values;
        match (values[a].size, values.bits(b), self.instruction.op0_register()) {
            (1 | 2, Some(mask @ ..128), register) if register.is_gpr() && super::offset_of(register) % 8 == 0 => {
                let wide = self.prover.read(self.state, super::offset_of(register), 4);
                if self.prover.is_data(wide) || matches!(self.prover.values[wide].kind, Kind::Concat(_)) {
                    return self.arithmetic(Op::And, a, b);
                }
                let wide = self.with_constant(Op::And, wide, mask)?;
                Ok(self.prover.values.extract(wide, 0, register.size()))
            }
            _ => self.arithmetic(Op::And, a, b),
        }
    }

    fn with_carry(&mut self, size: usize) -> Lifting<Val> {
        let carry = self.prover.condition(ConditionCode::b, self.state, false)?;
        self.state.flags = Flags::Unknown;
        let op = if self.instruction.mnemonic() == Mnemonic::Adc { Op::Add } else { Op::Sub };
        if op == Op::Sub && self.is_on_itself() {
            return Ok(self.prover.values.extend(Op::SignExtend, carry, size));
        }
        let (a, b) = (self.operand(0, size)?, self.operand(1, size)?);
        let carry = self.prover.values.extend(Op::ZeroExtend, carry, size);
        self.arithmetic(op, a, b).and_then(|partial| self.arithmetic(op, partial, carry))
    }

    fn shift(&mut self, size: usize) -> Lifting<Val> {
        use Mnemonic::*;
        let (mnemonic, operands) = (self.instruction.mnemonic(), self.instruction.op_count());
        let (value, count) = (self.operand(operands - 2, size)?, self.operand(operands - 1, 1)?);
        let bits = 8 * size as u64;
        let known = self.prover.values.bits(count).map(|count| count % bits.max(32));
        if known.is_none_or(|count| count >= bits) && (size < 4 || matches!(mnemonic, Rol | Ror)) {
            return Err(self.unsupported());
        }
        if known == Some(0) {
            return Ok(value);
        }
        let count = self.prover.values.extend(Op::SignExtend, count, size);
        let result = match (mnemonic, known) {
            (Rol | Ror | Rorx, Some(count)) => {
                let left = if mnemonic == Rol { count } else { bits - count };
                let (high, low) = (self.constant(size, left), self.constant(size, bits - left));
                let values = &mut self.prover.values;
                let halves = [values.op(Op::Shl, &[value, high]), values.op(Op::Shr, &[value, low])];
                values.op(Op::Or, &halves)
            }
            (Shr | Shrx, _) => self.arithmetic(Op::Shr, value, count)?,
            (Sar | Sarx, _) => self.arithmetic(Op::Sar, value, count)?,
            _ => self.arithmetic(Op::Shl, value, count)?,
        };
        if operands == 2 {
            let sets_result = known.is_some() && !matches!(mnemonic, Rol | Ror);
            self.state.flags = if sets_result { Flags::Result(result) } else { Flags::Unknown };
        }
        Ok(result)
    }

    pub(super) fn choose(&mut self, truth: Val, yes: Val, no: Val) -> Lifting<Val> {
        if let Kind::Test(cond) = self.prover.values[truth].kind.clone() {
            match self.prover.facts.split(&self.state.domain, &cond)? {
                [_, None] => return Ok(yes),
                [None, _] => return Ok(no),
                _ => {}
            }
        }
        Ok(self.prover.values.select(truth, yes, no))
    }
}
