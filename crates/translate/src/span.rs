//! One numbering for the bytes of registers and of cells, which is also their layout in a chunk's state.

use iced_x86::Register;
use smallvec::SmallVec;
use std::ops::Range;

const FLAGS_START: u32 = 128;
pub const MASKS_START: u32 = 192;
pub const VECTORS_START: u32 = 256;
pub const VECTOR_BYTES: u32 = 64;
pub const REGISTER_BYTES: u32 = VECTORS_START + 32 * VECTOR_BYTES;
/// Stands for an instruction's memory operand, until it is known whether that is a cell.
const OPERAND_START: u32 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span {
    pub start: u32,
    pub len: u32,
}

impl Span {
    /// One byte for each arithmetic flag, in the order of `iced_x86::RflagsBits`.
    pub const FLAGS: Span = Span { start: FLAGS_START, len: 6 };
    /// The whole x87 unit.
    pub const X87: Span = Span { start: FLAGS_START + 8, len: 1 };

    pub const fn general(number: u32) -> Span {
        Span { start: 8 * number, len: 8 }
    }

    pub const fn vector(number: u32) -> Span {
        Span { start: VECTORS_START + number * VECTOR_BYTES, len: VECTOR_BYTES }
    }

    pub const fn operand(len: u32) -> Span {
        Span { start: OPERAND_START, len }
    }

    pub fn of(register: Register) -> Option<Span> {
        let (number, len) = (register.full_register().number() as u32, register.size() as u32);
        let start = match register {
            Register::AH | Register::CH | Register::DH | Register::BH => 8 * number + 1,
            _ if register.is_gpr() => 8 * number,
            _ if register.is_k() => MASKS_START + 8 * number,
            _ if register.is_vector_register() => Span::vector(number).start,
            _ => return None,
        };
        Some(Span { start, len })
    }

    pub fn end(self) -> u32 {
        self.start + self.len
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end() as usize
    }

    pub fn part(self, bytes: Range<u32>) -> Span {
        Span { start: self.start + bytes.start, len: bytes.end - bytes.start }
    }

    pub fn overlaps(self, other: Span) -> bool {
        self.start < other.end() && other.start < self.end()
    }

    pub fn is_register(self) -> bool {
        self.start < REGISTER_BYTES
    }

    pub fn is_operand(self) -> bool {
        self.start >= OPERAND_START
    }

    /// A part of the memory operand becomes that part of its cell, or nothing if it has none.
    pub fn resolved(self, cell: Option<Span>) -> Option<Span> {
        match self.start.checked_sub(OPERAND_START) {
            Some(offset) => cell.map(|cell| cell.part(offset..offset + self.len)),
            None => Some(self),
        }
    }

    pub fn general_number(self) -> Option<u32> {
        (self.start < FLAGS_START).then_some(self.start / 8)
    }

    pub fn vector_number(self) -> Option<u32> {
        (VECTORS_START..REGISTER_BYTES).contains(&self.start).then(|| (self.start - VECTORS_START) / VECTOR_BYTES)
    }

    pub fn mask_number(self) -> Option<u32> {
        (MASKS_START..VECTORS_START).contains(&self.start).then(|| (self.start - MASKS_START) / 8)
    }

    /// All of the register that it is part of. A cell stays as it is.
    pub fn whole(self) -> Span {
        match self.vector_number() {
            Some(number) => Span::vector(number),
            None if self.overlaps(Span::FLAGS) => Span::FLAGS,
            None if self.is_register() && self != Span::X87 => Span { start: self.start / 8 * 8, len: 8 },
            None => self,
        }
    }
}

/// A set of bytes.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Bytes(SmallVec<[u64; 64]>);

impl Clone for Bytes {
    fn clone(&self) -> Bytes {
        Bytes(SmallVec::from_slice(&self.0))
    }
}

fn ones(len: u32) -> u64 {
    if len >= 64 { u64::MAX } else { (1 << len) - 1 }
}

fn pieces(span: Span) -> impl Iterator<Item = Span> {
    (0..span.len).step_by(64).map(move |at| span.part(at..span.len.min(at + 64)))
}

impl Bytes {
    pub fn with_room(bytes: u32) -> Bytes {
        Bytes(SmallVec::from_elem(0, bytes as usize / 64 + 2))
    }

    /// A bit for each of the span's first 64 bytes.
    pub fn bits(&self, span: Span) -> u64 {
        let (word, shift) = (span.start as usize / 64, span.start % 64);
        let both = u128::from(self.0[word]) | u128::from(self.0[word + 1]) << 64;
        (both >> shift) as u64 & ones(span.len)
    }

    pub fn add_bits(&mut self, span: Span, bits: u64) {
        let (word, both) = (span.start as usize / 64, u128::from(bits & ones(span.len)) << (span.start % 64));
        self.0[word] |= both as u64;
        self.0[word + 1] |= (both >> 64) as u64;
    }

    pub fn add(&mut self, span: Span) {
        pieces(span).for_each(|piece| self.add_bits(piece, u64::MAX));
    }

    pub fn remove(&mut self, span: Span) {
        for piece in pieces(span) {
            let (word, both) = (piece.start as usize / 64, u128::from(ones(piece.len)) << (piece.start % 64));
            self.0[word] &= !(both as u64);
            self.0[word + 1] &= !((both >> 64) as u64);
        }
    }

    pub fn has_any(&self, span: Span) -> bool {
        pieces(span).any(|piece| self.bits(piece) != 0)
    }

    pub fn has_all(&self, span: Span) -> bool {
        pieces(span).all(|piece| self.bits(piece) == ones(piece.len))
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|word| *word == 0)
    }

    /// Says whether that has added anything.
    pub fn unite(&mut self, other: &Bytes) -> bool {
        let mut added = 0;
        for (own, theirs) in self.0.iter_mut().zip(&other.0) {
            added |= theirs & !*own;
            *own |= theirs;
        }
        added != 0
    }

    fn combined(&self, other: &Bytes, combine: impl Fn(u64, u64) -> u64) -> Bytes {
        let mut all = self.clone();
        let (common, rest) = all.0.split_at_mut(self.0.len().min(other.0.len()));
        common.iter_mut().zip(&other.0).for_each(|(own, theirs)| *own = combine(*own, *theirs));
        rest.iter_mut().for_each(|own| *own = combine(*own, 0));
        all
    }

    pub fn or(&self, other: &Bytes) -> Bytes {
        self.combined(other, |own, theirs| own | theirs)
    }

    pub fn and(&self, other: &Bytes) -> Bytes {
        self.combined(other, |own, theirs| own & theirs)
    }

    pub fn without(&self, other: &Bytes) -> Bytes {
        self.combined(other, |own, theirs| own & !theirs)
    }

    /// Its runs of bytes, none of which goes from one register into the next.
    pub fn spans(&self) -> Vec<Span> {
        let mut spans: Vec<Span> = Vec::new();
        for (word, mut bits) in (0..).zip(self.0.iter().copied()) {
            while bits != 0 {
                let byte = Span { start: 64 * word + bits.trailing_zeros(), len: 1 };
                bits &= bits - 1;
                let begins_register = byte.start <= REGISTER_BYTES && byte.whole().start == byte.start;
                match spans.last_mut() {
                    Some(last) if last.end() == byte.start && !begins_register => last.len += 1,
                    _ => spans.push(byte),
                }
            }
        }
        spans
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_cross_words_but_not_registers() {
        let mut bytes = Bytes::with_room(4096);
        let cell = Span { start: REGISTER_BYTES + 60, len: 130 };
        [Span::general(0), Span::general(1).part(0..4), cell].into_iter().for_each(|span| bytes.add(span));
        assert_eq!(bytes.spans(), [Span::general(0), Span::general(1).part(0..4), cell]);
        bytes.remove(cell.part(2..129));
        assert_eq!(bytes.bits(cell), 0b11);
        assert!(bytes.has_all(cell.part(129..130)) && !bytes.has_any(cell.part(2..129)));
    }
}
