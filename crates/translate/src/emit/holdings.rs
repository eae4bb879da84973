//! Values that checks keep in registers which the program is not using. Loading them again is most of a check's cost.

use super::assembler::{Assembler, address, in_window};
use crate::interface::WindowId;
use crate::layout::Window;
use iced_x86::Register;
use std::mem::offset_of;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    /// A window's, with one of the program's registers added in.
    Delta { window: WindowId, with: Option<Register> },
    /// The end of the log.
    Log,
}

#[derive(Clone, Copy)]
pub struct Holding {
    pub register: Register,
    pub value: Value,
}

impl Holding {
    /// A bit for each register whose change ends it.
    pub fn registers(&self) -> u32 {
        let with = if let Value::Delta { with, .. } = self.value { with } else { None };
        with.into_iter().fold(1 << self.register.number(), |bits, own| bits | 1 << own.number())
    }

    /// The log does not move by itself, and is loaded by those who know where.
    pub fn load_delta(&self, asm: &mut Assembler) {
        if let Value::Delta { window, with } = self.value {
            asm.load(self.register, in_window(window, offset_of!(Window, delta)));
            with.into_iter().for_each(|own| asm.lea(self.register, address(own, self.register, 1, 0)));
        }
    }
}
