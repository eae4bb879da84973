//! Vector instructions that only move bytes.

use super::Cpu;
use super::lanes::BLOCK;
use crate::prove::value::Val;
use crate::{Lifting, Stop};

/// The lane size that a name's ending gives.
pub fn lane_size(name: &str) -> usize {
    match name.as_bytes() {
        [.., b'p' | b's', b'd'] if !name.starts_with("pmins") && !name.starts_with("pmaxs") && name != "pabsd" => 8,
        [.., b'q'] => 8,
        [.., b'w'] => 2,
        [.., b'b'] => 1,
        _ => 4,
    }
}

impl Cpu<'_, '_> {
    /// `Ok(false)` if the instruction is not one of these.
    pub(super) fn moves(&mut self, name: &str) -> Lifting<bool> {
        let last = self.instruction.op_count() - 1;
        let (size, imm) = (lane_size(name), self.immediate().unwrap_or(0));
        match name {
            "movsd" | "movss" | "movq" | "movd" => {
                let value = self.operand(last, size)?;
                if name.len() == 5 && !self.is_memory(0) && !self.is_memory(last) {
                    self.set_lane(0, value, self.first_source())?;
                } else if self.is_vector(0) {
                    self.set_lanes(&[value])?;
                } else {
                    self.set_operand(0, value)?;
                }
            }
            "movlpd" | "movlps" | "movhpd" | "movhps" if self.is_memory(0) => {
                let halves = self.lanes(1, 8, 2)?;
                self.set_operand(0, halves[usize::from(name.starts_with("movh"))])?;
            }
            "movlpd" | "movlps" | "movhpd" | "movhps" | "movlhps" => {
                let value = self.operand(last, 8)?;
                self.set_lane(usize::from(name.contains('h')), value, self.first_source())?;
            }
            "movhlps" => {
                let value = self.lanes(last, 8, 2)?[1];
                self.set_lane(0, value, self.first_source())?;
            }
            "pinsrb" | "pinsrw" | "pinsrd" | "pinsrq" => {
                let value = self.operand(last - 1, size)?;
                self.set_lane(imm % (BLOCK / size), value, self.first_source())?;
            }
            "pextrb" | "pextrw" | "pextrd" | "pextrq" | "extractps" => {
                let value = self.lanes(1, size, BLOCK / size)?[imm % (BLOCK / size)];
                let width = self.size(0);
                let value = self.prover.values.extend(outboard_ir::Op::ZeroExtend, value, width);
                self.set_operand(0, value)?;
            }
            _ => match self.rearranged(name)? {
                Some(lanes) => self.set_lanes(&lanes)?,
                None => return Ok(false),
            },
        }
        Ok(true)
    }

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
        let known = |lane: Val| self.prover.pinned_bits(lane).map(|bits| bits as usize);
        lanes
            .into_iter()
            .map(known)
            .collect::<Option<_>>()
            .ok_or_else(|| Stop::decline("it reorders values in a way that depends on data"))
    }

    fn rearranged(&mut self, name: &str) -> Lifting<Option<Vec<Val>>> {
        let (size, immediate) = (lane_size(name), self.immediate());
        let (imm, per_block, width) = (immediate.unwrap_or(0), BLOCK / size, self.size(0));
        let field = |at: usize| imm >> (2 * (at % 4)) & 3;
        let is_plain_move =
            ["movap", "movup", "movdq", "lddqu", "movntp", "movntdq"].iter().any(|stem| name.starts_with(stem));
        let whole_blocks = name.ends_with("128") || name.contains('x') && name.ends_with(['2', '4', '8']);
        Ok(Some(match name {
            _ if is_plain_move => self.whole(1, 8)?,
            "movddup" if width == BLOCK => self.lanes(1, 8, 1)?.repeat(2),
            "movddup" => self.permuted(8, |at| at & !1)?,
            "movsldup" => self.permuted(4, |at| at & !1)?,
            "movshdup" => self.permuted(4, |at| at | 1)?,
            _ if name.starts_with("broadcast") && whole_blocks && self.is_memory(1) => {
                self.lanes(1, 8, self.size(1) / 8)?.repeat(width / self.size(1))
            }
            "broadcastsd" | "broadcastss" | "pbroadcastb" | "pbroadcastw" | "pbroadcastd" | "pbroadcastq" => {
                vec![self.operand(1, size)?; width / size]
            }
            _ if name.starts_with("unpck") || name.starts_with("punpck") => {
                let size =
                    ["bw", "wd", "dq", "qdq"].iter().rposition(|end| name.ends_with(end)).map_or(size, |n| 1 << n);
                let (per_block, high) = (BLOCK / size, usize::from(name.contains("ckh")));
                self.picked(size, |at| (at % 2, at / per_block * per_block + (high * per_block + at % per_block) / 2))?
            }
            "shufpd" => self.picked(8, |at| (at % 2, at & !1 | imm >> at & 1))?,
            "shufps" => self.picked(4, |at| (at % 4 / 2, at & !3 | field(at)))?,
            "pshufd" | "permilps" if immediate.is_some() => self.permuted(4, |at| at & !3 | field(at))?,
            "permpd" | "permq" if immediate.is_some() => self.permuted(8, |at| at & !3 | field(at))?,
            "permilpd" if immediate.is_some() => self.permuted(8, |at| at & !1 | imm >> at & 1)?,
            "pshuflw" | "pshufhw" => {
                let half = usize::from(name == "pshufhw");
                self.permuted(2, |at| if at / 4 % 2 == half { at & !3 | field(at) } else { at })?
            }
            "blendpd" | "blendps" | "pblendd" | "pblendw" => self.picked(size, |at| (imm >> (at % 8) & 1, at))?,
            "permps" | "permd" | "permpd" | "permq" => {
                let (order, source) = (self.control(1, size)?, self.whole(2, size)?);
                order.iter().map(|at| source[at % source.len()]).collect()
            }
            "permilps" | "pshufb" => {
                let (order, source) =
                    (self.control(self.first_source() + 1, size)?, self.whole(self.first_source(), size)?);
                let zero = self.constant(size, 0);
                let pick = |(at, from): (usize, &usize)| match from & 0x80 {
                    0x80 if size == 1 => zero,
                    _ => source[at / per_block * per_block + from % per_block],
                };
                order.iter().enumerate().map(pick).collect()
            }
            _ if name.starts_with("permt2") || name.starts_with("permi2") => {
                let indices = u32::from(name.starts_with("permt2"));
                let (order, both) =
                    (self.control(indices, size)?, [self.whole(1 - indices, size)?, self.whole(2, size)?].concat());
                order.iter().map(|at| both[at % both.len()]).collect()
            }
            "alignd" | "alignq" => {
                let (high, low) = self.sources(size)?;
                low.iter().chain(&high).skip(imm % low.len()).take(low.len()).copied().collect()
            }
            "perm2f128" | "perm2i128" => {
                let ((a, b), zero) = (self.sources(8)?, self.constant(8, 0));
                let (both, choice) = ([a, b].concat(), |at: usize| imm >> (4 * (at / 2)));
                (0..4).map(|at| if choice(at) & 8 != 0 { zero } else { both[2 * (choice(at) & 3) + at % 2] }).collect()
            }
            _ if name.starts_with("insert") && whole_blocks => {
                let (mut lanes, count) = (self.whole(1, 8)?, self.size(2) / 8);
                let start = imm * count % lanes.len();
                lanes[start..start + count].copy_from_slice(&self.lanes(2, 8, count)?);
                lanes
            }
            _ if name.starts_with("extract") && whole_blocks => {
                let lanes = self.lanes(1, 8, self.size(1) / 8)?;
                lanes[imm * width / 8 % lanes.len()..][..width / 8].to_vec()
            }
            "insertps" => {
                let from = self.first_source() + 1;
                let value =
                    if self.is_memory(from) { self.operand(from, 4)? } else { self.lanes(from, 4, 4)?[imm >> 6] };
                let (mut lanes, zero) = (self.whole(from - 1, 4)?, self.constant(4, 0));
                lanes[imm >> 4 & 3] = value;
                (0..4).map(|at| if imm >> at & 1 == 1 { zero } else { lanes[at] }).collect()
            }
            "palignr" | "psrldq" | "pslldq" => self.byte_shift(name, imm)?,
            _ => return Ok(None),
        }))
    }

    fn byte_shift(&mut self, name: &str, bytes: usize) -> Lifting<Vec<Val>> {
        let size = 1 << (bytes | 8).trailing_zeros();
        let (per_block, zero) = (BLOCK / size, self.constant(size, 0));
        let first = self.whole(self.first_source(), size)?;
        let zeros = vec![zero; first.len()];
        let (low, high, skip) = match name {
            "palignr" => (self.whole(self.first_source() + 1, size)?, first, bytes / size),
            "psrldq" => (first, zeros, bytes / size),
            _ => (zeros, first, per_block.saturating_sub(bytes / size)),
        };
        let blocks = low.chunks(per_block).zip(high.chunks(per_block));
        let shifted = blocks.flat_map(|(low, high)| {
            low.iter().chain(high).copied().chain(std::iter::repeat(zero)).skip(skip).take(per_block)
        });
        Ok(shifted.collect())
    }
}
