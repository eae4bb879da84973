//! The code between two library calls, reduced to what it does with addresses. The agent runs this on the real
//! registers, down every path, to learn whether the program could notice that a call has been put off.

use crate::Footprint;
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// Over all paths. It bounds the time of the check, which is made at every call. A judgement.
const MAX_STEPS: usize = 2000;
const RSP: usize = 4;

/// `base + index * scale + offset`. Registers are in encoding order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub base: Option<usize>,
    pub index: Option<(usize, u64)>,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    Set(usize, Address),
    Forget(usize),
    /// Eight bytes into a register.
    Load(usize, Address),
    /// Eight bytes from a register.
    Store(Address, usize),
    Read(Address, u64),
    Write(Address, u64),
    /// A library function changes a matrix's header, and none of its pixels.
    Header(Address),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Next {
    Steps(Vec<usize>),
    /// A call through this word, which may hold a hook.
    Call(u64),
    Unknown,
}

/// Starts at the first step.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct GlueCode(pub Vec<(Vec<Effect>, Next)>);

/// Reads a word of the program's memory.
pub type Words<'a> = &'a dyn Fn(u64) -> Option<u64>;

/// One way through glue code.
#[derive(Clone)]
pub struct Path {
    pub registers: [Option<u64>; 16],
    stores: Vec<Store>,
}

#[derive(Clone)]
struct Store {
    bytes: Range<u64>,
    /// Set where it is known.
    value: Option<u64>,
    /// Whether a library function makes it, to a matrix's header.
    is_header: bool,
}

/// Whether the bytes can be read, or with `true` written, without a fault.
pub type Reaches<'a> = &'a dyn Fn(Range<u64>, bool) -> bool;

/// The size of `cv::Mat`.
const HEADER_BYTES: u64 = 96;

impl Path {
    fn address(&self, address: &Address) -> Option<u64> {
        let base = address.base.map_or(Some(0), |base| self.registers[base])?;
        let index = address.index.map_or(Some(0), |(index, scale)| Some(self.registers[index]?.wrapping_mul(scale)))?;
        Some(base.wrapping_add(index).wrapping_add(address.offset))
    }

    /// The word at `address` after this path's stores.
    pub fn load(&self, memory: Words, address: u64) -> Option<u64> {
        let overlaps = |store: &&Store| store.bytes.start < address.saturating_add(8) && address < store.bytes.end;
        match self.stores.iter().rev().find(overlaps) {
            Some(store) => store.value.filter(|_| store.bytes.start == address),
            None => memory(address),
        }
    }

    /// The bytes that it stores to, with the value where that is known.
    pub fn stores(&self) -> impl Iterator<Item = (Range<u64>, Option<u64>)> {
        self.stores.iter().filter(|store| !store.is_header).map(|store| (store.bytes.clone(), store.value))
    }

    pub fn stack_pointer(&self) -> Option<u64> {
        self.registers[RSP]
    }

    fn apply(&mut self, effect: &Effect, memory: Words, reaches: Reaches, pixels: &[Footprint]) -> Option<()> {
        let writes = matches!(effect, Effect::Store(..) | Effect::Write(..) | Effect::Header(_));
        let touch = |address: &Address, len: u64| {
            let at = self.address(address)?;
            let is_apart = !pixels.iter().any(|pixels| pixels.overlaps(&Footprint::bytes(at.into(), len.into())));
            (is_apart && reaches(at..at.checked_add(len)?, writes)).then_some(at)
        };
        let store = |address: &Address, len: u64| {
            touch(address, len).map(|at| Store { bytes: at..at + len, value: None, is_header: false })
        };
        match effect {
            Effect::Set(register, address) => self.registers[*register] = self.address(address),
            Effect::Forget(register) => self.registers[*register] = None,
            Effect::Load(register, address) => self.registers[*register] = self.load(memory, touch(address, 8)?),
            Effect::Store(address, register) => {
                self.stores.push(Store { value: self.registers[*register], ..store(address, 8)? })
            }
            Effect::Read(address, len) => drop(touch(address, *len)?),
            Effect::Write(address, len) => self.stores.push(store(address, *len)?),
            Effect::Header(address) => self.stores.push(Store { is_header: true, ..store(address, HEADER_BYTES)? }),
        }
        Some(())
    }
}

impl GlueCode {
    /// Whether every path leaves `pixels` alone, cannot fault, and ends in a call that `accepts`.
    pub fn cannot_notice_delay(
        &self,
        registers: [Option<u64>; 16],
        memory: Words,
        reaches: Reaches,
        pixels: &[Footprint],
        accepts: impl Fn(u64, &Path) -> bool,
    ) -> bool {
        let mut open = vec![(0, Path { registers, stores: Vec::new() })];
        for _ in 0..MAX_STEPS {
            let Some((at, mut path)) = open.pop() else { return true };
            let Some((effects, next)) = self.0.get(at) else { return false };
            if effects.iter().try_for_each(|effect| path.apply(effect, memory, reaches, pixels)).is_none() {
                return false;
            }
            match next {
                Next::Steps(steps) => open.extend(steps.iter().copied().zip(std::iter::repeat_n(path, steps.len()))),
                Next::Call(slot) if accepts(*slot, &path) => {}
                _ => return false,
            }
        }
        false
    }
}
