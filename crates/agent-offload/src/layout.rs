//! Where the parts of the program's memory that a call uses lie in the engine's one flat memory.

use outboard_contract::Footprint;
use outboard_protocol::Extents;
use std::ops::Range;

/// Arrays keep their alignment up to that of the widest vector, and lie at least this far apart.
const ALIGNMENT: u64 = 64;

struct Block {
    addresses: Range<u64>,
    offset: u64,
}

#[derive(Default)]
pub struct Layout {
    blocks: Vec<Block>,
    /// How much of the engine's memory it takes.
    pub bytes: u64,
}

impl Layout {
    pub fn new(footprints: impl Iterator<Item = Footprint>) -> Layout {
        let clamp = |address: i128| address.clamp(0, 1 << 60) as u64;
        let padded =
            footprints.map(|own| clamp(own.start) / ALIGNMENT * ALIGNMENT..clamp(own.end).next_multiple_of(ALIGNMENT));
        let mut layout = Layout::default();
        for addresses in padded.collect::<Extents>().ranges() {
            layout.blocks.push(Block { addresses: addresses.clone(), offset: layout.bytes });
            layout.bytes += addresses.end - addresses.start + ALIGNMENT;
        }
        layout
    }

    /// How far the engine's place for this footprint is from its addresses. `None` if it has none.
    pub fn shift(&self, footprint: &Footprint) -> Option<i64> {
        let holds = |own: &&Block| {
            i128::from(own.addresses.start) <= footprint.start && footprint.end <= own.addresses.end.into()
        };
        self.blocks.iter().find(holds).map(|block| block.offset.wrapping_sub(block.addresses.start) as i64)
    }

    /// The program's bytes for a range of the engine's, which lies in one block.
    pub fn in_program(&self, range: &Range<u64>) -> *mut [u8] {
        let block = &self.blocks[self.blocks.partition_point(|block| block.offset <= range.start) - 1];
        std::ptr::slice_from_raw_parts_mut(
            (range.start - block.offset + block.addresses.start) as *mut u8,
            (range.end - range.start) as usize,
        )
    }

    /// The engine's ranges for those of the program's addresses that it has a place for.
    pub fn in_engine(&self, addresses: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        self.blocks.iter().filter_map(move |block| {
            let (start, end) = (addresses.start.max(block.addresses.start), addresses.end.min(block.addresses.end));
            let place = |address: u64| address - block.addresses.start + block.offset;
            (start < end).then(|| place(start)..place(end))
        })
    }
}
