//! The list of mapped blocks that are kept. It touches no memory, and allocates none.

use std::ops::Range;

const MAX_BLOCKS: usize = 32;

/// The oldest first.
pub struct Blocks {
    blocks: [Range<usize>; MAX_BLOCKS],
    count: usize,
}

impl Blocks {
    pub const NONE: Blocks = Blocks { blocks: [const { 0..0 }; _], count: 0 };

    fn all(&self) -> &[Range<usize>] {
        &self.blocks[..self.count]
    }

    pub fn bytes(&self) -> usize {
        self.all().iter().map(Range::len).sum()
    }

    pub fn is_full(&self) -> bool {
        self.count == MAX_BLOCKS
    }

    fn remove(&mut self, at: usize) -> Range<usize> {
        self.blocks[at..self.count].rotate_left(1);
        self.count -= 1;
        self.blocks[self.count].clone()
    }

    /// The list must not be full. The block is joined with each neighbour that `may_join` allows.
    pub fn add(&mut self, mut block: Range<usize>, may_join: impl Fn(Range<usize>) -> bool) {
        for at in (0..self.count).rev() {
            let both = block.start.min(self.blocks[at].start)..block.end.max(self.blocks[at].end);
            if both.len() == block.len() + self.blocks[at].len() && may_join(both.clone()) {
                block = both;
                self.remove(at);
            }
        }
        self.blocks[self.count] = block;
        self.count += 1;
    }

    /// So many bytes of the block that fits best, or else all of the largest. Of equals, the newest is in the caches.
    pub fn take(&mut self, len: usize) -> Option<Range<usize>> {
        let misfit = |at: &usize| (self.blocks[*at].len() < len, self.blocks[*at].len().abs_diff(len));
        (0..self.count).rev().min_by_key(misfit).map(|at| self.cut(at, len))
    }

    pub fn take_oldest(&mut self, most: usize) -> Option<Range<usize>> {
        (self.count > 0 && most > 0).then(|| self.cut(0, most))
    }

    fn cut(&mut self, at: usize, most: usize) -> Range<usize> {
        let block = &mut self.blocks[at];
        if block.len() <= most {
            return self.remove(at);
        }
        block.start += most;
        block.start - most..block.start
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn blocks(all: &[(usize, usize)]) -> Blocks {
        let mut blocks = Blocks::NONE;
        all.iter().for_each(|(start, end)| blocks.add(*start..*end, |both| !both.contains(&99)));
        blocks
    }

    #[test]
    fn neighbours_are_joined_unless_that_is_refused() {
        assert_eq!(blocks(&[(0, 10), (20, 30), (10, 20), (90, 95), (95, 100)]).all(), [0..30, 90..95, 95..100]);
    }

    #[test]
    fn the_best_fit_is_cut_and_the_largest_is_the_last_resort() {
        let mut own = blocks(&[(0, 30), (40, 52), (60, 68), (70, 78)]);
        assert_eq!([8, 10, 50].map(|len| own.take(len)), [Some(70..78), Some(40..50), Some(0..30)]);
        assert_eq!((own.bytes(), own.take_oldest(usize::MAX), own.take_oldest(3)), (10, Some(50..52), Some(60..63)));
    }
}
