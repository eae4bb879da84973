//! Lays out an engine's memory. It holds the weights of all the engine's steps, and after them the tensors of whichever
//! of its stages is running.

use crate::engines::OpenEngine;
use crate::error::Error;
use outboard_onnx::{Argument, Step};
use outboard_protocol::{Call, StridedRange};
use std::ops::Range;

/// A cache line, and the widest vector.
const ALIGNMENT: u64 = 64;

struct Constant<'a> {
    range: StridedRange,
    bytes: &'a [u8],
}

pub struct Memory<'a> {
    constants: Vec<Constant<'a>>,
    next_constant: u64,
    /// All that tensors have taken so far. It starts after the last constant.
    tensors: Range<u64>,
}

/// `None` for an empty range, which needs no transfer.
pub fn transfer_of(range: &Range<u64>) -> Option<StridedRange> {
    (!range.is_empty()).then(|| StridedRange::contiguous(range.start, range.end - range.start))
}

impl<'a> Memory<'a> {
    /// With room for the constants of these steps.
    pub fn for_steps(steps: impl Iterator<Item = &'a Step>) -> Memory<'a> {
        let constant_bytes = |argument: &Argument| match argument {
            Argument::Constant(bytes) => (bytes.len() as u64).next_multiple_of(ALIGNMENT),
            _ => 0,
        };
        let end = steps.flat_map(|step| &step.arguments).map(constant_bytes).sum();
        Memory { constants: Vec::new(), next_constant: 0, tensors: end..end }
    }

    /// Gives its offset.
    pub fn add_constant(&mut self, bytes: &'a [u8]) -> u64 {
        let range = self.next_constant..self.next_constant + bytes.len() as u64;
        self.constants.extend(transfer_of(&range).map(|range| Constant { range, bytes }));
        self.next_constant = range.end.next_multiple_of(ALIGNMENT);
        range.start
    }

    /// Takes the first room that the live tensors leave, since memory that is used again is still in the caches.
    pub fn allocate_tensor(&mut self, len: u64, live: impl Iterator<Item = Range<u64>>) -> Range<u64> {
        let mut live: Vec<Range<u64>> = live.collect();
        live.sort_by_key(|range| range.start);
        let mut start = self.tensors.start;
        for taken in live {
            if taken.start < start + len {
                start = start.max(taken.end.next_multiple_of(ALIGNMENT));
            }
        }
        self.tensors.end = self.tensors.end.max(start + len);
        start..start + len
    }

    /// Reserves the memory on the engine, in place of any that it had, and writes the constants.
    pub fn upload(&self, engine: &OpenEngine) -> Result<(), Error> {
        let needed_bytes = self.tensors.end.max(ALIGNMENT);
        let available_bytes = engine.about.memory_bytes;
        if needed_bytes > available_bytes {
            return Err(Error::OutOfMemory { engine: engine.engine, needed_bytes, available_bytes });
        }
        let mut connection = engine.lock();
        let mut send = |call: Call, mut bytes: &[u8]| {
            let sent = connection.start(&call, &mut bytes).and_then(|_| connection.finish(&call, &mut std::io::sink()));
            sent.map_err(|why| engine.failure(why))
        };
        send(Call { reserve: Some(needed_bytes), ..Call::default() }, &[])?;
        for constant in &self.constants {
            send(Call { writes: vec![constant.range], ..Call::default() }, constant.bytes)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tensor_takes_the_first_aligned_room_that_is_large_enough() {
        let mut memory = Memory { constants: Vec::new(), next_constant: 0, tensors: 128..128 };
        let live = || [320..330, 128..130].into_iter();
        assert_eq!(memory.allocate_tensor(128, live()), 192..320);
        assert_eq!(memory.allocate_tensor(129, live()), 384..513);
        assert_eq!(memory.allocate_tensor(8, std::iter::empty()), 128..136);
        assert_eq!(memory.tensors, 128..513);
    }
}
