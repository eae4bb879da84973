//! Where a chunk has the memory that is reached at fixed addresses.

use super::assembler::{at, in_context, in_state};
use super::checks::Treatment;
use super::emitter::Emitter;
use crate::analysis::body::Body;
use crate::analysis::cells::Access;
use crate::analysis::frames::Base;
use crate::analysis::liveness::Live;
use crate::graph::NodeId;
use crate::layout::{Context, FRAME_CELLS, PROGRESS, Progress};
use crate::span::Span;
use iced_x86::{MemoryOperand, Register};
use std::mem::offset_of;

/// As the base of a cell's operand, it stands for the stack pointer that the site has.
const SITE_STACK: Register = Register::RIP;

/// How far above the site's stack pointer the frame's cells begin. That is where a cache line does.
pub fn frame_cells_offset(stack_pointer: u64) -> i64 {
    FRAME_CELLS - (stack_pointer % 64) as i64
}

/// Before this instruction. The cells of the frame are found from the stack pointer, which is quicker than from `gs`.
pub fn cell_memory(body: &Body, node: NodeId, span: Span) -> MemoryOperand {
    let Some(within) = span.start.checked_sub(body.cells.frame_start) else { return in_state(span.start) };
    above_site(body, node, frame_cells_offset(body.anchors.stack_pointer) + i64::from(within))
}

pub fn log_field(body: &Body, node: NodeId) -> MemoryOperand {
    above_site(body, node, PROGRESS + offset_of!(Progress, log) as i64)
}

fn above_site(body: &Body, node: NodeId, offset: i64) -> MemoryOperand {
    match body.frame(node).map(|frame| frame.stack).filter(|stack| stack.base == Base::Site) {
        Some(stack) => at(Register::RSP, offset - stack.offset),
        None => at(SITE_STACK, offset),
    }
}

/// `None` if the instruction's address must be checked.
pub fn fixed_treatment(body: &Body, node: NodeId) -> Option<Treatment> {
    match body.cells.accesses[node] {
        Access::None => Some(Treatment::Direct),
        Access::Cell(span) => Some(Treatment::At(cell_memory(body, node, span))),
        Access::Transient(distance) => Some(Treatment::At(at(Register::RSP, distance))),
        Access::Checked => None,
    }
}

impl Emitter {
    /// Calls `work` with an operand for what [`cell_memory`] has given.
    pub fn at_cell(
        &mut self,
        memory: MemoryOperand,
        live: Live,
        avoided: u32,
        work: impl FnOnce(&mut Emitter, MemoryOperand),
    ) {
        if memory.base != SITE_STACK {
            return work(self, memory);
        }
        self.borrowing(live, avoided, |emitter, register| {
            emitter.asm.load(register, in_context(offset_of!(Context, site_stack_pointer)));
            work(emitter, at(register, memory.displacement));
        });
    }
}
