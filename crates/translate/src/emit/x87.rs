//! The x87 registers of an instruction that is put off: in the chunk, in the log and in the replay.
//!
//! Ten bytes go to memory and back unchanged, and raise no flag.

use super::assembler::{Assembler, in_context, plus};
use crate::layout::{Context, X87_SLOT_BYTES};
use crate::x87::{StackStep, places, slot};
use iced_x86::{Code, Instruction, MemoryOperand, Register};
use std::mem::offset_of;

fn in_slot(late: u8, place: u32) -> MemoryOperand {
    in_context(offset_of!(Context, late_x87) + X87_SLOT_BYTES * slot(late, place))
}

fn in_log(log: MemoryOperand, step: &StackStep, place: u32) -> MemoryOperand {
    plus(log, (X87_SLOT_BYTES * slot(step.logged, place)) as i64)
}

fn push_zero(asm: &mut Assembler) {
    asm.emit(Ok(Instruction::with(Code::Fldz)));
}

fn drop_top(asm: &mut Assembler) {
    asm.emit(Instruction::with1(Code::Fstp_sti, Register::ST0));
}

pub fn log_bytes(step: &StackStep) -> u32 {
    step.logged.count_ones() * X87_SLOT_BYTES as u32
}

/// It needs no free register.
pub fn write_log(asm: &mut Assembler, step: &StackStep, log: MemoryOperand) {
    for place in places(step.logged) {
        let exchange = || Instruction::with2(Code::Fxch_st0_sti, Register::ST0, Register::ST0 + place);
        let through_log =
            [Code::Fstp_m80fp, Code::Fld_m80fp].map(|code| Instruction::with1(code, in_log(log, step, place)));
        (place > 0).then(|| asm.emit(exchange()));
        through_log.into_iter().for_each(|instruction| asm.emit(instruction));
        (place > 0).then(|| asm.emit(exchange()));
    }
}

/// Keeps the chunk's own registers where the instruction would have left them.
pub fn stand_in(asm: &mut Assembler, step: &StackStep, instruction: Instruction) {
    match step.pushes {
        _ if step.is_move => asm.emit(Ok(instruction)),
        ..0 => (step.pushes..0).for_each(|_| drop_top(asm)),
        _ => (0..step.pushes).for_each(|_| push_zero(asm)),
    }
}

pub fn build(asm: &mut Assembler, step: &StackStep, log: MemoryOperand) {
    for place in (0..step.depth).rev() {
        match [step.late_before, step.logged].map(|mask| mask >> place & 1 == 1) {
            [true, _] => asm.emit(Instruction::with1(Code::Fld_m80fp, in_slot(step.late_before, place))),
            [_, true] => asm.emit(Instruction::with1(Code::Fld_m80fp, in_log(log, step, place))),
            _ => push_zero(asm),
        }
    }
}

pub fn take_down(asm: &mut Assembler, step: &StackStep) {
    for place in 0..step.depth.saturating_add_signed(step.pushes.into()) {
        match u32::from(step.late_after) >> place & 1 {
            1 => asm.emit(Instruction::with1(Code::Fstp_m80fp, in_slot(step.late_after, place))),
            _ => drop_top(asm),
        }
    }
}
