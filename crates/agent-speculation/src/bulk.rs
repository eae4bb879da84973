//! Carries out string instructions, `memmove`, `memset`, `write` and the allocator's functions for a chunk.

use crate::sandbox::Sandbox;
use crate::setback::Setback;
use outboard_translate::interface::Stop;
use outboard_translate::{Barrier, NodeId, Operation, RAX, RCX, RDI, RDX, RSI, Routine};
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    /// It only makes room, since a later use may move the bytes.
    Prepare,
    /// The same, and the room has the present values.
    Fill,
    Read,
    Write,
}

/// How a chunk reaches its memory.
pub trait Memory {
    fn sandbox(&mut self) -> &mut Sandbox;
    /// Notes the use, and gives where the chunk has the bytes. They can be used there without a fault.
    fn locate(&mut self, node: NodeId, bytes: &Range<u64>, usage: Use) -> Result<u64, Setback>;
}

fn range(start: u64, len: u64) -> Result<Range<u64>, Setback> {
    Ok(start..start.checked_add(len).ok_or(Setback::Fault)?)
}

fn copy(memory: &mut impl Memory, node: NodeId, [to, from, len]: [u64; 3]) -> Result<(), Setback> {
    if len > 0 {
        let (to, from) = (range(to, len)?, range(from, len)?);
        memory.locate(node, &to, Use::Prepare)?;
        let (from, to) = (memory.locate(node, &from, Use::Read)?, memory.locate(node, &to, Use::Write)?);
        // SAFETY: `locate` has vouched for both. The second moves nothing, since its bytes were prepared.
        unsafe { std::ptr::copy(from as *const u8, to as *mut u8, len as usize) };
    }
    Ok(())
}

fn fill(memory: &mut impl Memory, node: NodeId, start: u64, len: u64, pattern: &[u8]) -> Result<(), Setback> {
    if len > 0 {
        let start = memory.locate(node, &range(start, len)?, Use::Write)?;
        // SAFETY: `locate` has vouched for them.
        let bytes = unsafe { std::slice::from_raw_parts_mut(start as *mut u8, len as usize) };
        match pattern.iter().all(|byte| *byte == pattern[0]) {
            true => bytes.fill(pattern[0]),
            false => bytes.chunks_exact_mut(pattern.len()).for_each(|element| element.copy_from_slice(pattern)),
        }
    }
    Ok(())
}

fn allocate(sandbox: &mut Sandbox, node: NodeId, routine: Routine, [first, second]: [u64; 2]) -> Result<u64, Setback> {
    let (arena, foreign) = (&mut sandbox.arena, Setback::LastingBlock(node));
    match routine {
        Routine::Calloc => {
            let len = first.checked_mul(second).ok_or(Setback::Full)?;
            // SAFETY: the block is so long.
            arena
                .allocate(len, 16, node)
                .inspect(|block| unsafe { std::ptr::write_bytes(*block as *mut u8, 0, len as usize) })
        }
        Routine::Memalign => arena.allocate(second, first, node),
        Routine::Free if first == 0 => Ok(0),
        Routine::Realloc if first == 0 => arena.allocate(second, 16, node),
        Routine::Realloc if second > 0 => match arena.size_of(first).ok_or(foreign)? {
            size if second <= size => Ok(first),
            size => {
                let block = arena.allocate(second, 16, node)?;
                // SAFETY: both blocks are in use, and so long.
                unsafe { std::ptr::copy_nonoverlapping(first as *const u8, block as *mut u8, size as usize) };
                arena.release(first).map(|()| block).ok_or(foreign)
            }
        },
        Routine::Free | Routine::Realloc => arena.release(first).map(|()| 0).ok_or(foreign),
        _ => arena.allocate(first, 16, node),
    }
}

pub fn carry_out(memory: &mut impl Memory, node: NodeId, operation: Operation) -> Result<(), Setback> {
    let [value, count, to, from, third] =
        [RAX, RCX, RDI, RSI, RDX].map(|number| memory.sandbox().machine.register(number));
    let unusual = Setback::Stopped(Stop::Barrier(Barrier::Instruction, node));
    let result = match operation {
        Operation::Routine(Routine::Memmove) => copy(memory, node, [to, from, third]).map(|()| to)?,
        Operation::Routine(Routine::Memset) => fill(memory, node, to, third, &[from as u8]).map(|()| to)?,
        Operation::Routine(routine) => allocate(memory.sandbox(), node, routine, [to, from])?,
        Operation::SystemCall => {
            let barrier = Setback::Stopped(Stop::Barrier(Barrier::SystemCall, node));
            (value == libc::SYS_write as u64 && third > 0).then_some(()).ok_or(barrier)?;
            let start = memory.locate(node, &range(from, third)?, Use::Read)?;
            // SAFETY: `locate` has vouched for them.
            let bytes = unsafe { std::slice::from_raw_parts(start as *const u8, third as usize) };
            memory.sandbox().output.add(node, to as i32, bytes).then_some(third).ok_or(barrier)?
        }
        Operation::String { width, is_copy, repeats } => {
            let len = if repeats { count } else { 1 }.checked_mul(width.into()).ok_or(Setback::Fault)?;
            if is_copy {
                // Going forwards, it would read what it has just written.
                (to == from || to.wrapping_sub(from) >= len).then_some(()).ok_or(unusual)?;
                copy(memory, node, [to, from, len])?;
                memory.sandbox().machine.set_register(RSI, from.wrapping_add(len));
            } else {
                fill(memory, node, to, len, &value.to_le_bytes()[..width.into()])?;
            }
            memory.sandbox().machine.set_register(RDI, to.wrapping_add(len));
            memory.sandbox().machine.set_register(RCX, if repeats { 0 } else { count });
            value
        }
        _ => return Err(unusual),
    };
    memory.sandbox().machine.set_register(RAX, result);
    Ok(())
}
