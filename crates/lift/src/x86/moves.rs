//! Vector instructions that copy a register, or one lane of it.

use super::cpu::Cpu;
use super::meaning::Move;
use super::registers::{BLOCK, offset_of};
use crate::stop::Lifting;
use crate::symbolic::value::{Val, Values};
use iced_x86::Register;
use outboard_ir::Op;

impl Cpu<'_> {
    pub(super) fn moves(&mut self, kind: Move) -> Lifting<()> {
        let last = self.instruction.op_count().saturating_sub(1);
        let imm = self.immediate().unwrap_or(0);
        match kind {
            Move::Whole { .. } => self.whole(1, 8).and_then(|lanes| self.set_lanes(&lanes)),
            Move::Scalar(size) if !self.is_memory(0) && !self.is_memory(last) => {
                let value = self.operand(last, size)?;
                self.set_lane(0, value, self.first_source())
            }
            Move::Scalar(size) | Move::Low(size) => {
                let value = self.operand(last, size)?;
                if self.is_vector(0) { self.set_lanes(&[value]) } else { self.set_operand(0, value) }
            }
            Move::Half(half) if self.is_memory(0) => {
                let halves = self.lanes(1, 8, 2)?;
                self.set_operand(0, halves[half])
            }
            Move::Half(half) => {
                let value = self.operand(last, 8)?;
                self.set_lane(half, value, self.first_source())
            }
            Move::HighToLow => {
                let value = self.lanes(last, 8, 2)?[1];
                self.set_lane(0, value, self.first_source())
            }
            Move::Insert(size) => {
                let value = self.operand(last - 1, size)?;
                self.set_lane(imm % (BLOCK / size), value, self.first_source())
            }
            Move::Extract(size) => {
                let (lanes, width) = (self.lanes(1, size, BLOCK / size)?, self.size(0));
                let value = self.machine.values_mut().extend(Op::ZeroExtend, lanes[imm % lanes.len()], width);
                self.set_operand(0, value)
            }
            Move::Signs(size) => {
                let lanes = self.lanes(1, size, self.size(1) / size)?;
                let signs = signs_of(self.machine.values_mut(), &lanes);
                self.set_register(self.instruction.op0_register().full_register32(), signs);
                Ok(())
            }
            Move::ZeroUpper => {
                (0..16).for_each(|n| self.clear_above_first_block(offset_of(Register::XMM0 + n)));
                Ok(())
            }
        }
    }
}

/// Four bytes, as an `or` of one choice for each lane, which [`wanted_signs`] can take apart again.
fn signs_of(values: &mut Values, lanes: &[Val]) -> Val {
    let clear = values.constant(4, 0);
    lanes.iter().enumerate().fold(clear, |signs, (at, &lane)| {
        let zero = values.constant(values[lane].size, 0);
        let is_negative = values.widened_truth(lane, Op::SignExtend);
        let is_negative = is_negative.unwrap_or_else(|| values.op(Op::Lt, &[lane, zero]));
        let set = values.constant(4, 1 << at);
        let bit = values.select(is_negative, set, clear);
        values.op(Op::Or, &[signs, bit])
    })
}

/// `signs & mask`, if `signs` is made as by [`signs_of`]. Scalar code masks off lanes that hold leftovers, and the
/// result must not seem to depend on those.
pub fn wanted_signs(values: &mut Values, signs: Val, mask: u64) -> Option<Val> {
    let size = values[signs].size;
    if let Some(bits) = values.bits(signs) {
        return Some(values.constant(size, bits & mask));
    }
    if let Some(&[earlier, bit]) = values.args_of(signs, Op::Or) {
        // Only the first operand may be another `or`, so that shared values are not walked twice.
        let bit = values.args_of(bit, Op::Or).is_none().then(|| wanted_signs(values, bit, mask))??;
        let earlier = wanted_signs(values, earlier, mask)?;
        return Some(values.op(Op::Or, &[earlier, bit]));
    }
    let &[truth, yes, no] = values.args_of(signs, Op::Select)? else { return None };
    Some(match [values.bits(yes)? & mask, values.bits(no)? & mask] {
        [1, 0] => values.extend(Op::ZeroExtend, truth, size),
        arms => {
            let [yes, no] = arms.map(|bits| values.constant(size, bits));
            values.select(truth, yes, no)
        }
    })
}
