//! The blocks that `malloc` has mapped by themselves, and has since freed.

use crate::pages::{Appraiser, clear, is_one_mapping};
use crate::spare::Blocks;
use outboard_agent_process::system;
use std::ops::Range;

pub struct Mapped {
    blocks: Blocks,
    appraiser: Appraiser,
}

impl Mapped {
    pub const NONE: Mapped = Mapped { blocks: Blocks::NONE, appraiser: Appraiser::NEW };

    /// Up to so many bytes. Gives how many more were wanted.
    pub fn give_back(&mut self, mut bytes: usize) -> usize {
        while let Some(block) = self.blocks.take_oldest(bytes) {
            // SAFETY: it was kept, so nothing uses it.
            unsafe { system::call(libc::SYS_munmap, [block.start, block.len()]) };
            bytes -= block.len();
        }
        bytes
    }

    /// Says whether it has taken the pages, which the C library is about to unmap.
    pub fn keep(&mut self, block: Range<usize>, most_bytes: usize) -> bool {
        /// The second word of a block that `malloc` has mapped is its length, with this bit.
        const IS_MAPPED: usize = 2;
        // SAFETY: the appraiser has found that it can be read.
        let is_allocators = || unsafe { (block.start as *const [usize; 2]).read() } == [0, block.len() | IS_MAPPED];
        let has_room = !self.blocks.is_full() && self.blocks.bytes() + block.len() <= most_bytes;
        let is_kept = has_room && self.appraiser.wants(block.clone(), is_allocators);
        is_kept.then(|| self.blocks.add(block, is_one_mapping));
        is_kept
    }

    /// The address of so many zeros, or `None` if Linux is to be asked. `make_room` is told how many fresh bytes will be
    /// mapped beyond those that are given back here.
    pub fn hand_out(&mut self, len: usize, make_room: impl FnOnce(usize)) -> Option<usize> {
        let block = self.blocks.take(len).unwrap_or(0..0);
        make_room(self.give_back(len - block.len()));
        let start = match block.len() {
            0 => return None,
            whole if whole == len => block.start as i64,
            // SAFETY: it was kept, so nothing uses it.
            part => unsafe { system::call(libc::SYS_mremap, [block.start, part, len, libc::MREMAP_MAYMOVE as usize]) },
        };
        let Ok(start) = usize::try_from(start) else {
            self.blocks.add(block, |_| false);
            self.give_back(usize::MAX);
            return None;
        };
        // SAFETY: those are the pages that were kept.
        unsafe { clear(start..start + block.len()) };
        Some(start)
    }
}
