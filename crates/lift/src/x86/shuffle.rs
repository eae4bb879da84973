//! Vector instructions that rearrange lanes.

use super::cpu::Cpu;
use super::meaning::Shuffle;
use super::registers::BLOCK;
use crate::stop::Lifting;
use crate::symbolic::value::Val;
use outboard_reason::LiftReason;

impl Cpu<'_> {
    /// Lanes of `size` bytes from two sources. `pick` maps a position to a source and a position in it.
    fn picked(&mut self, size: usize, pick: impl Fn(usize) -> (usize, usize)) -> Lifting<Vec<Val>> {
        let (a, b) = self.sources(size)?;
        Ok((0..a.len()).map(pick).map(|(source, at)| [&a, &b][source][at]).collect())
    }

    fn permuted(&mut self, size: usize, pick: impl Fn(usize) -> usize) -> Lifting<Vec<Val>> {
        let source = self.whole(1, size)?;
        Ok((0..source.len()).map(|at| source[pick(at)]).collect())
    }

    /// The lanes of a shuffle's control operand, which must never change.
    fn control(&mut self, operand: u32, size: usize) -> Lifting<Vec<usize>> {
        let lanes = self.whole(operand, size)?;
        let known = |lane: Val| self.machine.fixed_bits(lane).map(|bits| bits as usize);
        lanes.into_iter().map(known).collect::<Option<_>>().ok_or(LiftReason::ShuffleMayVary.into())
    }

    pub(super) fn shuffled(&mut self, kind: Shuffle, size: usize) -> Lifting<Vec<Val>> {
        let (imm, per_block, width) = (self.immediate().unwrap_or(0), BLOCK / size, self.size(0));
        let field = |at: usize| imm >> (2 * (at % 4)) & 3;
        Ok(match kind {
            // At this width it reads only the one lane from memory.
            Shuffle::DuplicateEven if width == 2 * size => self.lanes(1, size, 1)?.repeat(2),
            Shuffle::DuplicateEven => self.permuted(size, |at| at & !1)?,
            Shuffle::DuplicateOdd => self.permuted(size, |at| at | 1)?,
            Shuffle::Broadcast => vec![self.operand(1, size)?; width / size],
            Shuffle::BroadcastBlocks => self.lanes(1, size, self.size(1) / size)?.repeat(width / self.size(1)),
            Shuffle::Interleave { high } => {
                let start = if high { per_block } else { 0 };
                self.picked(size, |at| (at % 2, at / per_block * per_block + (start + at % per_block) / 2))?
            }
            Shuffle::PickOfTwo => self.picked(size, |at| (at % 2, at & !1 | imm >> at & 1))?,
            Shuffle::PickOfFour => self.picked(size, |at| (at % 4 / 2, at & !3 | field(at)))?,
            Shuffle::PermuteTwos => self.permuted(size, |at| at & !1 | imm >> at & 1)?,
            Shuffle::PermuteFours => self.permuted(size, |at| at & !3 | field(at))?,
            Shuffle::PermuteHalf { high } => {
                self.permuted(size, |at| if at / 4 % 2 == usize::from(high) { at & !3 | field(at) } else { at })?
            }
            Shuffle::Blend => self.picked(size, |at| (imm >> (at % 8) & 1, at))?,
            Shuffle::LookUp => {
                let (order, source) = (self.control(1, size)?, self.whole(2, size)?);
                order.iter().map(|at| source[at % source.len()]).collect()
            }
            Shuffle::LookUpInBlock => {
                let (order, source) =
                    (self.control(self.first_source() + 1, size)?, self.whole(self.first_source(), size)?);
                let zero = self.constant(size, 0);
                let pick = |(at, from): (usize, &usize)| match from & 0x80 {
                    0x80 if size == 1 => zero,
                    _ => source[at / per_block * per_block + from % per_block],
                };
                order.iter().enumerate().map(pick).collect()
            }
            Shuffle::LookUpInBoth { indices } => {
                let (order, both) =
                    (self.control(indices, size)?, [self.whole(1 - indices, size)?, self.whole(2, size)?].concat());
                order.iter().map(|at| both[at % both.len()]).collect()
            }
            Shuffle::Align => {
                let (high, low) = self.sources(size)?;
                low.iter().chain(&high).skip(imm % low.len()).take(low.len()).copied().collect()
            }
            Shuffle::PickBlocks => {
                let ((a, b), zero) = (self.sources(8)?, self.constant(8, 0));
                let (both, choice) = ([a, b].concat(), |at: usize| imm >> (4 * (at / 2)));
                (0..4).map(|at| if choice(at) & 8 != 0 { zero } else { both[2 * (choice(at) & 3) + at % 2] }).collect()
            }
            Shuffle::InsertBlocks => {
                let (mut lanes, count) = (self.whole(1, 8)?, self.size(2) / 8);
                let start = imm * count % lanes.len();
                lanes[start..start + count].copy_from_slice(&self.lanes(2, 8, count)?);
                lanes
            }
            Shuffle::ExtractBlocks => {
                let lanes = self.lanes(1, 8, self.size(1) / 8)?;
                lanes[imm * width / 8 % lanes.len()..][..width / 8].to_vec()
            }
            Shuffle::InsertAndClear => {
                let from = self.first_source() + 1;
                let value =
                    if self.is_memory(from) { self.operand(from, 4)? } else { self.lanes(from, 4, 4)?[imm >> 6] };
                let (mut lanes, zero) = (self.whole(from - 1, 4)?, self.constant(4, 0));
                lanes[imm >> 4 & 3] = value;
                (0..4).map(|at| if imm >> at & 1 == 1 { zero } else { lanes[at] }).collect()
            }
            Shuffle::AlignBlocks | Shuffle::ShiftBlocksRight | Shuffle::ShiftBlocksLeft => {
                self.byte_shift(kind, imm)?
            }
        })
    }

    fn byte_shift(&mut self, kind: Shuffle, bytes: usize) -> Lifting<Vec<Val>> {
        let size = 1 << (bytes | 8).trailing_zeros();
        let (per_block, zero) = (BLOCK / size, self.constant(size, 0));
        let first = self.whole(self.first_source(), size)?;
        let zeros = vec![zero; first.len()];
        let (low, high, skip) = match kind {
            Shuffle::AlignBlocks => (self.whole(self.first_source() + 1, size)?, first, bytes / size),
            Shuffle::ShiftBlocksRight => (first, zeros, bytes / size),
            _ => (zeros, first, per_block.saturating_sub(bytes / size)),
        };
        let blocks = low.chunks(per_block).zip(high.chunks(per_block));
        let shifted = blocks.flat_map(|(low, high)| {
            low.iter().chain(high).copied().chain(std::iter::repeat(zero)).skip(skip).take(per_block)
        });
        Ok(shifted.collect())
    }
}
