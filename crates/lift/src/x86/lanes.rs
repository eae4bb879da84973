//! Vector operands as lists of lanes.

use super::cpu::Cpu;
use super::registers::{BLOCK, offset_of};
use crate::stop::Lifting;
use crate::symbolic::value::Val;
use iced_x86::{EncodingKind, OpKind};

impl Cpu<'_> {
    pub(super) fn is_legacy(&self) -> bool {
        self.instruction.encoding() == EncodingKind::Legacy
    }

    pub(super) fn is_vector(&self, operand: u32) -> bool {
        self.instruction.op_register(operand).is_vector_register()
    }

    pub(super) fn is_memory(&self, operand: u32) -> bool {
        self.instruction.op_kind(operand) == OpKind::Memory
    }

    /// The first of two sources: the destination itself in the legacy encoding.
    pub(super) fn first_source(&self) -> u32 {
        u32::from(!self.is_legacy())
    }

    pub(super) fn immediate(&self) -> Option<usize> {
        self.instruction.try_immediate(self.instruction.op_count().checked_sub(1)?).ok().map(|bits| bits as u8 as usize)
    }

    /// The first `count` lanes of an operand.
    pub(super) fn lanes(&mut self, operand: u32, size: usize, count: usize) -> Lifting<Vec<Val>> {
        let step = if self.is_memory(operand) && self.instruction.is_broadcast() { 0 } else { size };
        let offsets = (0..count).map(|lane| (lane * step) as i64);
        if self.is_memory(operand) {
            if step == 0 && self.instruction.memory_size().element_size() != size {
                return Err(self.unsupported());
            }
            return offsets.map(|offset| self.load(offset, size)).collect();
        }
        let start = offset_of(self.instruction.op_register(operand));
        Ok(offsets.map(|offset| self.machine.read(start + offset, size)).collect())
    }

    /// As many lanes as the destination has.
    pub(super) fn whole(&mut self, operand: u32, size: usize) -> Lifting<Vec<Val>> {
        self.lanes(operand, size, self.size(0) / size)
    }

    pub(super) fn sources(&mut self, size: usize) -> Lifting<(Vec<Val>, Vec<Val>)> {
        Ok((self.whole(self.first_source(), size)?, self.whole(self.first_source() + 1, size)?))
    }

    /// Writes the destination. What is left of a register's first block becomes zero, and so does the rest
    /// unless the encoding is legacy.
    pub(super) fn set_lanes(&mut self, lanes: &[Val]) -> Lifting<()> {
        if self.is_memory(0) {
            return self.store(lanes);
        }
        let start = offset_of(self.instruction.op0_register());
        let end = if self.is_legacy() { BLOCK } else { self.machine.vector_bytes() };
        let (mut offset, mut lanes) = (0, lanes.iter().copied());
        while offset < end {
            let lane = lanes.next().unwrap_or_else(|| self.constant(1 << (offset | 8).trailing_zeros(), 0));
            self.machine.write(start + offset as i64, lane);
            offset += self.machine.values()[lane].size;
        }
        Ok(())
    }

    /// Writes one lane, and takes the rest of the first block from `others`.
    pub(super) fn set_lane(&mut self, at: usize, value: Val, others: u32) -> Lifting<()> {
        let (size, target) = (self.machine.values()[value].size, self.instruction.op0_register());
        if self.instruction.op_register(others) != target {
            let kept = self.lanes(others, 8, 2)?;
            self.set_lanes(&kept)?;
        } else if !self.is_legacy() {
            self.clear_above_first_block(offset_of(target));
        }
        self.machine.write(offset_of(target) + (at * size) as i64, value);
        Ok(())
    }

    pub(super) fn clear_above_first_block(&mut self, register: i64) {
        let zero = self.constant(8, 0);
        for offset in (BLOCK..self.machine.vector_bytes()).step_by(8) {
            self.machine.write(register + offset as i64, zero);
        }
    }
}
