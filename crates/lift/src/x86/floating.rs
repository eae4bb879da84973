//! Floating-point arithmetic, comparisons and conversions, on one lane or on all.

use super::cpu::Cpu;
use super::meaning::{Float, Format};
use super::registers::BLOCK;
use crate::stop::Lifting;
use crate::symbolic::flags::Flags;
use crate::symbolic::value::{Kind, Val};
use outboard_ir::{Op, Type};

impl Cpu<'_> {
    fn raw_float(&mut self, op: Op, ty: Type, result: Type, args: &[Val]) -> Val {
        // Converting a small integer is exact, so it needs no mask.
        let is_exact = (ty, result) == (Type::I32, Type::F64);
        let when = self.machine.predicate().filter(|_| !is_exact);
        let size = if result == Type::Bool { 0 } else { result.bytes() };
        self.machine.values_mut().make(size, Kind::Op { op, ty, result, args: args.to_vec(), when })
    }

    fn float(&mut self, op: Op, ty: Type, result: Type, args: &[Val]) -> Val {
        let value = self.raw_float(op, ty, result, args);
        // Lanes that the compiler does not need hold zeros, and small integers convert exactly.
        let idle = op != Op::Div && args.iter().all(|arg| self.machine.values().bits(*arg) == Some(0));
        if !idle && (ty, result) != (Type::I32, Type::F64) {
            self.machine.add_effect(value);
        }
        value
    }

    pub(super) fn floating(&mut self, kind: Float, Format { ty, scalar }: Format) -> Lifting<()> {
        let count = if scalar { 1 } else { self.size(0) / ty.bytes() };
        let only_source = if scalar { self.first_source() + 1 } else { 1 };
        let lanes = match kind {
            Float::SetFlags { signals } => return self.compare_floats(ty, signals),
            Float::Fused(ops, order) => self.fused(ops, order, ty, count)?,
            Float::Sqrt => self.unary(Op::Sqrt, ty, only_source, count)?,
            // The other modes raise inexact, or follow the rounding mode.
            Float::Round => match self.immediate() {
                Some(mode @ 8..12) => {
                    self.unary([Op::RoundEven, Op::Floor, Op::Ceil, Op::Trunc][mode - 8], ty, only_source, count)?
                }
                _ => return Err(self.unsupported()),
            },
            Float::Lanewise(op) => self.each_lane(ty, count, |cpu, at, a, b| cpu.float(op, ty, ty, &[a[at], b[at]]))?,
            Float::SubAdd => self
                .each_lane(ty, count, |cpu, at, a, b| cpu.float([Op::Sub, Op::Add][at % 2], ty, ty, &[a[at], b[at]]))?,
            Float::Pairwise(op) => self.each_lane(ty, count, |cpu, at, a, b| {
                let per_block = BLOCK / ty.bytes();
                let source = if at % per_block < per_block / 2 { a } else { b };
                cpu.float(op, ty, ty, &source[at / per_block * per_block + 2 * at % per_block..][..2])
            })?,
            Float::Compare => self.each_lane(ty, count, |cpu, at, a, b| cpu.compare_lane(ty, a[at], b[at]))?,
        };
        let others = if matches!(kind, Float::Fused(..)) { 0 } else { self.first_source() };
        if scalar { self.set_lane(0, lanes[0], others) } else { self.set_lanes(&lanes) }
    }

    fn unary(&mut self, op: Op, ty: Type, operand: u32, count: usize) -> Lifting<Vec<Val>> {
        let lanes = self.lanes(operand, ty.bytes(), count)?;
        Ok(lanes.into_iter().map(|lane| self.float(op, ty, ty, &[lane])).collect())
    }

    /// `compute` takes a lane's position, and the lanes of both sources.
    fn each_lane(
        &mut self,
        ty: Type,
        count: usize,
        compute: impl Fn(&mut Self, usize, &[Val], &[Val]) -> Val,
    ) -> Lifting<Vec<Val>> {
        let a = self.lanes(self.first_source(), ty.bytes(), count)?;
        let b = self.lanes(self.first_source() + 1, ty.bytes(), count)?;
        Ok((0..count).map(|at| compute(self, at, &a, &b)).collect())
    }

    fn fused(&mut self, ops: [Op; 2], order: [u32; 3], ty: Type, count: usize) -> Lifting<Vec<Val>> {
        let operands = order.into_iter().map(|operand| self.lanes(operand, ty.bytes(), count));
        let operands = operands.collect::<Lifting<Vec<_>>>()?;
        let each =
            (0..count).map(|at| self.float(ops[at % 2], ty, ty, &[0, 1, 2].map(|operand| operands[operand][at])));
        Ok(each.collect())
    }

    /// Whether `a < b`, `a <= b`, `b < a` and `b <= a`. Any of them raises what the instruction raises.
    fn orderings(&mut self, ty: Type, signals: bool, a: Val, b: Val) -> [Val; 4] {
        let (less, at_most) = if signals { (Op::Lt, Op::Le) } else { (Op::LtQuiet, Op::LeQuiet) };
        let witness = self.float(less, ty, Type::Bool, &[a, b]);
        [(less, [a, b]), (at_most, [a, b]), (less, [b, a]), (at_most, [b, a])].map(|(op, args)| {
            let truth = self.raw_float(op, ty, Type::Bool, &args);
            self.machine.values_mut().same_effect.insert(truth, witness);
            truth
        })
    }

    fn compare_floats(&mut self, ty: Type, signals: bool) -> Lifting<()> {
        let (a, b) = (self.operand(0, ty.bytes())?, self.operand(1, ty.bytes())?);
        let orderings = self.orderings(ty, signals, a, b);
        self.set_flags(Flags::Float(orderings));
        Ok(())
    }

    fn compare_lane(&mut self, ty: Type, a: Val, b: Val) -> Val {
        let code = self.immediate().unwrap_or(0) % if self.is_legacy() { 8 } else { 32 };
        let signals = matches!(code % 4, 1 | 2) != (code >= 16);
        let [less, at_most, greater, at_least] = self.orderings(ty, signals, a, b);
        let values = self.machine.values_mut();
        let (truth, negated) = match code % 4 + 4 * (code / 8 % 2) {
            0 => (values.op(Op::And, &[at_most, at_least]), false),
            1 => (less, false),
            2 => (at_most, false),
            3 => (values.op(Op::Or, &[at_most, at_least]), true),
            4 => (values.op(Op::Or, &[less, greater]), true),
            5 => (at_least, true),
            6 => (greater, true),
            _ => (values.constant(0, 0), false),
        };
        let truth = if negated != (code & 4 != 0) { values.not(truth) } else { truth };
        values.extend(Op::SignExtend, truth, ty.bytes())
    }

    pub(super) fn convert(&mut self, from: Type, to: Type, scalar: bool) -> Lifting<()> {
        let last = self.instruction.op_count() - 1;
        let count = if scalar { 1 } else { (self.size(0) / to.bytes()).min(self.size(last) / from.bytes()) };
        let op = if to.is_float() { Op::ToFloat } else { Op::ToInt };
        let lanes = self.lanes(last, from.bytes(), count)?;
        let lanes: Vec<Val> = lanes.into_iter().map(|lane| self.float(op, from, to, &[lane])).collect();
        match scalar {
            true if to.is_float() => self.set_lane(0, lanes[0], self.first_source()),
            true => self.set_operand(0, lanes[0]),
            false => self.set_lanes(&lanes),
        }
    }
}
