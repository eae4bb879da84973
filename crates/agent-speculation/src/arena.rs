//! The blocks that a chunk allocates and frees again.
//!
//! A chunk that has gone wrong may store anywhere in the arena, so nothing that is kept there is trusted.

use crate::setback::Setback;
use outboard_translate::NodeId;
use std::ops::Range;

/// Each block has its number before it, and its size where glibc has that.
const HEADER: u64 = 16;
/// Sizes up to this have a class for each 16 bytes. Larger ones have four for each doubling.
const SMALL: u64 = 512;

struct Block {
    start: u64,
    size: u64,
    /// The call that has it, if it is in use.
    owner: Option<NodeId>,
}

pub struct Arena {
    memory: Range<u64>,
    top: u64,
    blocks: Vec<Block>,
    /// The numbers of free blocks, by class.
    free: Vec<Vec<usize>>,
    in_use: usize,
    pub most_used: u64,
}

/// The class of a size, and the size of its blocks.
fn class_of(size: u64) -> (usize, u64) {
    if size <= SMALL {
        return (size.div_ceil(16) as usize, size.next_multiple_of(16).max(16));
    }
    let step = (size - 1).ilog2() - 2;
    (
        (SMALL / 16) as usize + 4 * (step - (SMALL.ilog2() - 2)) as usize + size.div_ceil(1 << step) as usize - 4,
        size.next_multiple_of(1 << step),
    )
}

impl Arena {
    pub fn new(memory: Range<u64>) -> Arena {
        Arena { top: memory.start, memory, blocks: Vec::new(), free: Vec::new(), in_use: 0, most_used: 0 }
    }

    pub fn memory(&self) -> &Range<u64> {
        &self.memory
    }

    pub fn clear(&mut self) {
        for block in self.blocks.drain(..) {
            self.free.get_mut(class_of(block.size).0).into_iter().for_each(Vec::clear);
        }
        (self.top, self.in_use) = (self.memory.start, 0);
    }

    pub fn allocate(&mut self, size: u64, alignment: u64, owner: NodeId) -> Result<u64, Setback> {
        (size < self.memory.end - self.memory.start && alignment.is_power_of_two() && alignment <= 4096)
            .then_some(())
            .ok_or(Setback::Full)?;
        let (class, size) = class_of(size);
        let reused = self
            .free
            .get_mut(class)
            .and_then(|free| free.pop_if(|number| self.blocks[*number].start.is_multiple_of(alignment)));
        let number = reused.unwrap_or(self.blocks.len());
        if reused.is_none() {
            let start = (self.top + HEADER).next_multiple_of(alignment.max(16));
            (start + size + HEADER <= self.memory.end).then_some(()).ok_or(Setback::Full)?;
            self.top = start + size;
            self.most_used = self.most_used.max(self.top - self.memory.start);
            self.blocks.push(Block { start, size, owner: None });
        }
        let block = &mut self.blocks[number];
        (block.owner, self.in_use) = (Some(owner), self.in_use + 1);
        // SAFETY: the header is in the arena.
        unsafe { ((block.start - HEADER) as *mut [u64; 2]).write([number as u64, size + HEADER + 1]) };
        Ok(block.start)
    }

    fn number_of(&self, start: u64) -> Option<usize> {
        (self.memory.start + HEADER..self.top).contains(&start).then_some(())?;
        // SAFETY: the header is in the arena.
        let hint = unsafe { ((start - HEADER) as *const usize).read_unaligned() };
        // glibc's usable size lets a program overwrite the number.
        let number = if self.blocks.get(hint).is_some_and(|block| block.start == start) {
            hint
        } else {
            self.blocks.binary_search_by_key(&start, |block| block.start).ok()?
        };
        self.blocks[number].owner.map(|_| number)
    }

    /// `None` if no block in use starts there, as for the next.
    pub fn size_of(&self, start: u64) -> Option<u64> {
        self.number_of(start).map(|number| self.blocks[number].size)
    }

    pub fn release(&mut self, start: u64) -> Option<()> {
        let number = self.number_of(start)?;
        (self.blocks[number].owner, self.in_use) = (None, self.in_use - 1);
        let class = class_of(self.blocks[number].size).0;
        if self.in_use == 0 {
            self.clear();
        } else {
            self.free.resize_with(self.free.len().max(class + 1), Vec::new);
            self.free[class].push(number);
        }
        Some(())
    }

    /// The calls whose blocks are still in use.
    pub fn owners(&self) -> impl Iterator<Item = NodeId> {
        self.blocks.iter().filter_map(|block| block.owner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_has_one_size_that_holds_its_requests() {
        let mut sizes = std::collections::BTreeMap::new();
        for size in 1..100_000 {
            let (class, rounded) = class_of(size);
            assert!(rounded >= size && rounded % 16 == 0 && class_of(rounded) == (class, rounded));
            assert_eq!(*sizes.entry(class).or_insert(rounded), rounded);
        }
    }
}
