//! Vector instructions that compute on integer lanes, or on bits.

use super::cpu::Cpu;
use super::meaning::Packed;
use super::registers::offset_of;
use crate::stop::Lifting;
use crate::symbolic::flags::Relation;
use crate::symbolic::value::Val;
use iced_x86::Register;
use outboard_ir::Op;

impl Cpu<'_> {
    pub(super) fn packed(&mut self, kind: Packed, size: usize) -> Lifting<Vec<Val>> {
        match kind {
            Packed::Bitwise(Op::Xor) if self.sources_are_one_register() => Ok(Vec::new()),
            Packed::Bitwise(op) => self.bitwise(op, false),
            Packed::AndNot => self.bitwise(Op::And, true),
            Packed::BlendBySign => self.blend(size),
            Packed::Lanewise(op) => {
                let (a, b) = self.sources(size)?;
                a.into_iter().zip(b).map(|(a, b)| self.arithmetic(op, a, b)).collect()
            }
            Packed::Compare(Op::Eq) if self.sources_are_one_register() => {
                Ok(vec![self.constant(8, u64::MAX); self.size(0) / 8])
            }
            Packed::Compare(op) => {
                let (a, b) = self.sources(size)?;
                let values = self.machine.values_mut();
                let each = a.into_iter().zip(b).map(|(a, b)| {
                    let truth = values.op(op, &[b, a]);
                    values.extend(Op::SignExtend, truth, size)
                });
                Ok(each.collect())
            }
            Packed::Abs => {
                Ok(self.whole(1, size)?.into_iter().map(|a| self.machine.values_mut().op(Op::Abs, &[a])).collect())
            }
            Packed::WideMultiply(upper) => self.widening_product(upper),
            Packed::Shift(op) => self.shift_lanes(op, size),
            Packed::Extend { op, from } => {
                let lanes = self.lanes(1, from, self.size(0) / size)?;
                Ok(lanes.into_iter().map(|lane| self.machine.values_mut().extend(op, lane, size)).collect())
            }
        }
    }

    fn sources_are_one_register(&self) -> bool {
        let first = self.first_source();
        self.is_vector(first + 1) && self.instruction.op_register(first) == self.instruction.op_register(first + 1)
    }

    fn bitwise(&mut self, op: Op, inverts_first: bool) -> Lifting<Vec<Val>> {
        let size = if self.instruction.is_broadcast() { self.instruction.memory_size().element_size() } else { 8 };
        let (a, b) = self.sources(size)?;
        let values = self.machine.values_mut();
        let each = a.into_iter().zip(b).map(|(a, b)| {
            let a = if inverts_first { values.not(a) } else { a };
            values.op(op, &[a, b])
        });
        Ok(each.collect())
    }

    fn blend(&mut self, least: usize) -> Lifting<Vec<Val>> {
        let mask =
            if self.is_legacy() { offset_of(Register::XMM0) } else { offset_of(self.instruction.op3_register()) };
        // A comparison of wide lanes may drive a blend of bytes.
        let is_mask = |cpu: &mut Self, size: usize| {
            (0..cpu.size(0)).step_by(size).all(|at| {
                let lane = cpu.machine.read(mask + at as i64, size);
                cpu.machine.values().widened_truth(lane, Op::SignExtend).is_some()
            })
        };
        let size = [8, 4, 2].into_iter().find(|size| *size > least && is_mask(self, *size)).unwrap_or(least);
        let ((no, yes), zero) = (self.sources(size)?, self.constant(size, 0));
        let each = (0..no.len()).map(|at| {
            let lane = self.machine.read(mask + (at * size) as i64, size);
            let truth = self.machine.compare(Relation::Less, lane, zero, false)?;
            Ok(self.machine.values_mut().select(truth, yes[at], no[at]))
        });
        each.collect()
    }

    /// Gives the halves as two values, since SSE2 multiplies 32-bit lanes this way and drops the upper ones.
    fn widening_product(&mut self, upper: Op) -> Lifting<Vec<Val>> {
        // What is broadcast is a whole 64-bit lane.
        let size = if self.instruction.is_broadcast() { 8 } else { 4 };
        let (a, b) = self.sources(size)?;
        let values = self.machine.values_mut();
        let each = a.into_iter().zip(b).step_by(8 / size).flat_map(|(a, b)| {
            let factors = [a, b].map(|lane| values.extract(lane, 0, 4));
            [Op::Mul, upper].map(|op| values.op(op, &factors))
        });
        Ok(each.collect())
    }

    fn shift_lanes(&mut self, op: Op, size: usize) -> Lifting<Vec<Val>> {
        let count = self.immediate().ok_or_else(|| self.unsupported())? as u64;
        let (bits, zero) = (8 * size as u64, self.constant(size, 0));
        let lanes = self.whole(self.first_source(), size)?;
        let each = lanes.into_iter().map(|lane| match op {
            Op::Sar => self.with_constant(op, lane, count.min(bits - 1)),
            _ if count >= bits => Ok(zero),
            Op::Shr if count == 32 => {
                let halves = vec![self.machine.values_mut().extract(lane, 4, 4), self.constant(4, 0)];
                Ok(self.machine.values_mut().concat(halves))
            }
            _ => self.with_constant(op, lane, count),
        });
        each.collect()
    }
}
