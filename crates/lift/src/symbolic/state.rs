//! Registers and stack slots as one space of bytes, on one set of paths.

use super::flags::Flags;
use super::predicate::Predicate;
use super::value::{Kind, Val, Values};
use super::vars::DIMS;
use outboard_contract::Cell;
use outboard_ir::Cond;
use outboard_isl::Set;
use std::collections::{BTreeMap, BTreeSet};

/// Where the stack pointer at entry points. Registers come first, at their offsets in the register file, and no
/// frame is large enough to reach them.
pub const FRAME: i64 = 1 << 40;

/// The bytes below the stack pointer that a function may keep values in, if it makes no calls. The ABI says so.
pub const RED_ZONE: i64 = 128;

pub fn cell_at(offset: i64) -> Cell {
    if offset < FRAME / 2 { Cell::Register(offset as usize) } else { Cell::Frame(offset - FRAME) }
}

/// A register, a stack slot or a part of one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Bytes {
    pub offset: i64,
    pub size: usize,
}

impl Bytes {
    pub fn offsets(self) -> std::ops::Range<i64> {
        self.offset..self.offset + self.size as i64
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Byte {
    value: Val,
    index: u8,
    written_at: u32,
}

#[derive(Clone)]
pub struct State {
    /// The iterations that take these paths.
    pub domain: Set,
    /// The domains before each branch that is still open, so that a join gets the simple one back.
    pub origins: Vec<Set>,
    pub predicate: Predicate,
    pub flags: Flags,
    /// Bytes that are missing still hold what they held at entry.
    bytes: BTreeMap<i64, Byte>,
}

impl State {
    pub fn at_entry() -> State {
        let domain = Set::new(DIMS, &Cond::TRUE);
        State { domain, origins: Vec::new(), predicate: Predicate::True, flags: Flags::Unknown, bytes: BTreeMap::new() }
    }

    /// The same state on part of its domain.
    pub fn narrowed(&self, domain: Set) -> State {
        let mut part = self.clone();
        part.origins.push(std::mem::replace(&mut part.domain, domain));
        part
    }

    pub fn written_at(&self, offset: i64) -> usize {
        self.bytes.get(&offset).map_or(0, |byte| byte.written_at as usize)
    }

    fn content(&self, offset: i64) -> Option<(Val, usize)> {
        self.bytes.get(&offset).map(|byte| (byte.value, byte.index.into()))
    }

    /// How many bytes from `offset` on, at most `limit`, come from one value.
    fn run(&self, offset: i64, limit: usize) -> usize {
        let first = self.content(offset);
        let continues = |n: &usize| self.content(offset + *n as i64) == first.map(|(value, index)| (value, index + n));
        (1..limit).take_while(continues).count() + 1
    }

    pub fn read(&self, values: &mut Values, offset: i64, size: usize) -> Val {
        let (mut done, mut parts) = (0, Vec::new());
        while done < size {
            let at = offset + done as i64;
            let len = self.run(at, size - done);
            let (value, index) = self.content(at).unwrap_or_else(|| (values.make(8, Kind::Entry(at)), 0));
            parts.extend(values.slices(value, index, len));
            done += len;
        }
        values.concat(parts)
    }

    pub fn write(&mut self, values: &Values, mut offset: i64, value: Val, place: usize) {
        if let Kind::Concat(parts) = &values[value].kind {
            for part in parts {
                self.write(values, offset, *part, place);
                offset += values[*part].size as i64;
            }
            return;
        }
        for index in 0..values[value].size as u8 {
            self.bytes.insert(offset + i64::from(index), Byte { value, index, written_at: place as u32 });
        }
    }

    /// Replaces every value, as when leaving a loop.
    pub fn map(&mut self, mut change: impl FnMut(Val) -> Val) {
        let mut last: Option<(Val, Val)> = None;
        for byte in self.bytes.values_mut() {
            let changed = last.filter(|(old, _)| *old == byte.value).map_or_else(|| change(byte.value), |(_, new)| new);
            last = Some((byte.value, changed));
            byte.value = changed;
        }
    }

    fn differing(&self, other: &State) -> BTreeSet<i64> {
        self.bytes
            .keys()
            .chain(other.bytes.keys())
            .copied()
            .filter(|at| self.content(*at) != other.content(*at))
            .collect()
    }

    /// The runs of bytes that were written since `earlier`, each from one value.
    pub fn changes(&self, earlier: &State) -> Vec<Bytes> {
        let (mut runs, mut next) = (Vec::new(), i64::MIN);
        for at in self.differing(earlier) {
            if at >= next {
                let size =
                    1 << self.run(at, 8).ilog2().min((at | 8).trailing_zeros().max(if at < FRAME / 2 { 0 } else { 3 }));
                runs.push(Bytes { offset: at, size });
                next = at + size as i64;
            }
        }
        runs
    }

    /// Joins with `other` in the widest cells that either wrote, since a value can be cut but not put together.
    pub fn join(&mut self, other: &State, values: &mut Values, mut choose: impl FnMut(&mut Values, Val, Val) -> Val) {
        let mut next = i64::MIN;
        for at in self.differing(other) {
            if at < next {
                continue;
            }
            let widest = self.run(at, 8).min(if self.content(at).is_some() { 8 } else { 1 });
            let widest = widest.max(other.run(at, 8).min(if other.content(at).is_some() { 8 } else { 1 }));
            let (start, size) = if at < FRAME / 2 { (at & !7, 8) } else { (at, 1 << widest.ilog2()) };
            next = start + size as i64;
            let oldest: Vec<usize> = (start..next).map(|at| self.written_at(at).min(other.written_at(at))).collect();
            let (yes, no) = (self.read(values, start, size), other.read(values, start, size));
            let joined = choose(values, yes, no);
            self.write(values, start, joined, 0);
            self.bytes.range_mut(start..next).zip(oldest).for_each(|((_, byte), place)| byte.written_at = place as u32);
        }
    }
}
