//! The values that registers and small pieces of memory had between the observed iterations.

use crate::state::value_at;
use outboard_translate::{Anchors, Home};

/// More iterations tell no more about a step.
pub const MAX_MOMENTS: usize = 12;

#[derive(Default)]
pub struct Moment {
    pub registers: Vec<u8>,
    /// In order. Memory that is not here has its first value.
    pub memory: Vec<(u64, Vec<u8>)>,
}

#[derive(Default)]
pub struct History {
    pub anchors: Anchors,
    pub moments: Vec<Moment>,
    /// Whether the original may have changed a variable between the first load of it and the first store.
    pub is_start_blurred: bool,
}

impl Moment {
    fn byte(&self, address: u64) -> Option<u8> {
        let (start, bytes) =
            &self.memory[self.memory.partition_point(|(start, _)| *start <= address).checked_sub(1)?];
        bytes.get((address - start) as usize).copied()
    }
}

impl History {
    pub fn of(&self, home: Home) -> Vec<u64> {
        let value = |moment: &Moment| match home {
            Home::Register(span) => value_at(&moment.registers, span),
            Home::Memory(location) => {
                let byte = |address| moment.byte(address).or(self.moments[0].byte(address)).unwrap_or(0);
                location.bytes(&self.anchors).rev().fold(0, |value, address| value << 8 | u64::from(byte(address)))
            }
        };
        let is_blurred = self.is_start_blurred && self.moments.len() > 3 && matches!(home, Home::Memory(_));
        self.moments.iter().skip(is_blurred.into()).map(value).collect()
    }
}
