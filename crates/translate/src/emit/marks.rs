//! The code that marks which bytes of its copies a chunk has read and written.

use super::assembler::{by_size, in_context, in_window, pieces, plus, sized};
use super::checks::{anchor_of, operand_bits};
use super::emitter::Emitter;
use super::windows::anchor_bits;
use crate::analysis::liveness::Live;
use crate::decode::Operand;
use crate::interface::{Exit, WindowId};
use crate::layout::{Context, READ_MARKS, WRITE_MARKS, WRITTEN_EARLIER, Window};
use iced_x86::{Code, ConditionCode, Instruction, MemoryOperand};
use std::mem::offset_of;

impl Emitter {
    pub fn mark_store(&mut self, memory: MemoryOperand, len: u32) {
        pieces(len).for_each(|(offset, bytes)| self.asm.store_constant(plus(memory, WRITE_MARKS + offset), bytes, -1));
    }

    /// Marks the bytes that the chunk has not written. The flags must be dead, as for all below.
    pub fn mark_load(&mut self, memory: MemoryOperand, len: u32, live: Live) {
        self.borrowing(live, anchor_bits(anchor_of(memory.base, memory.index, 1)), |emitter, register| {
            for (offset, bytes) in pieces(len) {
                let unwritten = sized(register, bytes);
                emitter.asm.load(unwritten, plus(memory, WRITE_MARKS + offset));
                emitter.asm.emit(Instruction::with1(Code::Not_rm64, register));
                let or = by_size([Code::Or_rm8_r8, Code::Or_rm16_r16, Code::Or_rm32_r32, Code::Or_rm64_r64], bytes);
                emitter.asm.emit(Instruction::with2(or, plus(memory, READ_MARKS + offset), unwritten));
            }
        })
    }

    /// The same, for bytes that it has usually written. With `and_store`, they all count as written afterwards.
    pub fn mark_load_of_written(&mut self, memory: MemoryOperand, len: u32, live: Live, and_store: bool) {
        let done = self.asm.label();
        let unwritten = self.out_of_line(move |emitter| {
            emitter.mark_load(memory, len, live);
            and_store.then(|| emitter.mark_store(memory, len));
            emitter.asm.jump(done);
        });
        for (offset, bytes) in pieces(len) {
            let compare =
                by_size([Code::Cmp_rm8_imm8, Code::Cmp_rm16_imm8, Code::Cmp_rm32_imm8, Code::Cmp_rm64_imm8], bytes);
            self.asm.emit(Instruction::with2(compare, plus(memory, WRITE_MARKS + offset), -1));
            self.asm.jump_if(ConditionCode::ne, unwritten);
        }
        self.asm.place(done);
    }

    /// For accesses at fixed addresses, in their order. Marks stay, so only the first pass in a chunk sets them.
    pub fn mark_once(&mut self, accesses: Vec<(WindowId, Operand)>, live: Live) {
        let (has_run, done) = (in_context(offset_of!(Context, has_run) + self.add_flag()), self.asm.label());
        let first_time = self.out_of_line(move |emitter| {
            emitter.asm.store_constant(has_run, 1, 1);
            for (window, operand) in accesses {
                emitter.redirected(window, &operand, (live, operand_bits(&operand)), |emitter, memory| {
                    operand.reads.then(|| emitter.mark_load(memory, operand.len, live));
                    operand.writes.then(|| emitter.mark_store(memory, operand.len));
                });
            }
            emitter.asm.jump(done);
        });
        self.asm.emit(Instruction::with2(Code::Cmp_rm8_imm8, has_run, 0));
        self.asm.jump_if(ConditionCode::e, first_time);
        self.asm.place(done);
    }

    pub fn observe(&mut self, window: WindowId, memory: MemoryOperand, is_load: bool) {
        let (done, [is_marked, saw_written, saw_unwritten]) = (
            self.asm.label(),
            [offset_of!(Window, is_marked), offset_of!(Window, saw_written), offset_of!(Window, saw_unwritten)]
                .map(|field| in_window(window, field)),
        );
        self.asm.emit(Instruction::with2(Code::Cmp_rm8_imm8, is_marked, 0));
        self.asm.jump_if(ConditionCode::e, done);
        let carried = if is_load { self.cold_exit(Exit::CarriedRead(window), Some(done)) } else { done };
        let unwritten = self.out_of_line(move |emitter| {
            emitter.asm.store_constant(saw_unwritten, 1, 1);
            emitter.asm.jump_if(ConditionCode::b, done);
            emitter.asm.store_constant(saw_written, 1, 1);
            emitter.asm.jump(carried);
        });
        self.asm.emit(Instruction::with2(Code::Cmp_rm8_imm8, plus(memory, WRITE_MARKS), u32::from(WRITTEN_EARLIER)));
        self.asm.jump_if(ConditionCode::be, unwritten);
        self.asm.store_constant(saw_written, 1, 1);
        self.asm.place(done);
    }
}
