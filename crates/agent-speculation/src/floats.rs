//! The floating-point unit's modes, sticky flags and x87 registers.

use outboard_translate::layout::X87_SLOT_BYTES;
use outboard_translate::{x87_places, x87_slot};
use std::arch::asm;
use std::ops::Range;

pub const FLAGS: u32 = 0x3f;
const X87_STATUS: usize = 2;
const X87_TAGS: usize = 4;
const MXCSR: usize = 24;
const X87_REGISTERS: usize = 32;
const X87_VALUE_BYTES: usize = 10;
const STACK_FAULT: u8 = 0x40;

/// As a replay has them.
pub type X87Slots = [[u8; X87_SLOT_BYTES]; 8];

/// As the start of an `fxsave` area has them.
#[derive(Clone, Copy)]
pub struct FloatUnit(pub [u8; FloatUnit::BYTES]);

#[repr(C, align(16))]
struct SaveArea(FloatUnit, [u8; 512 - FloatUnit::BYTES]);

fn x87_register(place: u32) -> Range<usize> {
    let start = X87_REGISTERS + 16 * place as usize;
    start..start + X87_VALUE_BYTES
}

impl FloatUnit {
    pub const BYTES: usize = 160;

    pub fn current() -> FloatUnit {
        let mut area = SaveArea(FloatUnit([0; _]), [0; _]);
        // SAFETY: the area is a local, of the size and the alignment that this needs.
        unsafe { asm!("fxsave64 [{}]", in(reg) &raw mut area) };
        area.0
    }

    pub fn mxcsr(&self) -> u32 {
        u32::from_le_bytes(std::array::from_fn(|at| self.0[MXCSR + at]))
    }

    fn set_mxcsr(&mut self, mxcsr: u32) {
        self.0[MXCSR..][..4].copy_from_slice(&mxcsr.to_le_bytes());
    }

    /// Those of SSE, and above them those of the x87 unit.
    pub fn flags(&self) -> u32 {
        self.mxcsr() & FLAGS | (u32::from(self.0[X87_STATUS]) & FLAGS) << 8
    }

    pub fn raise(&mut self, flags: u32) {
        self.set_mxcsr(self.mxcsr() | flags & FLAGS);
        self.0[X87_STATUS] |= (flags >> 8 & FLAGS) as u8;
    }

    pub fn traps(&self) -> bool {
        self.mxcsr() >> 7 & FLAGS != FLAGS || u32::from(self.0[0]) & FLAGS != FLAGS
    }

    fn x87_top(&self) -> u32 {
        u32::from(self.0[X87_STATUS + 1] >> 3 & 7)
    }

    /// A bit for each register, from the top, as in all masks here.
    pub fn x87_in_use(&self) -> u8 {
        self.0[X87_TAGS].rotate_right(self.x87_top())
    }

    /// Those in use that have other values there.
    pub fn x87_unlike(&self, other: &FloatUnit) -> u8 {
        let differs = |place: &u32| self.0[x87_register(*place)] != other.0[x87_register(*place)];
        x87_places(self.x87_in_use()).filter(differs).fold(0, |mask, place| mask | 1 << place)
    }

    /// Whether the stack has these registers, and has never been too full or too empty.
    pub fn has_orderly_x87(&self, late: u8) -> bool {
        self.x87_in_use() & late == late && self.0[X87_STATUS] & STACK_FAULT == 0
    }

    /// Leaves the stack empty.
    pub fn move_x87_to(&mut self, slots: &mut X87Slots, late: u8) {
        for place in x87_places(late) {
            slots[x87_slot(late, place)][..X87_VALUE_BYTES].copy_from_slice(&self.0[x87_register(place)]);
        }
        self.0[X87_TAGS] = 0;
    }

    pub fn take_x87_from(&mut self, slots: &X87Slots, late: u8) {
        for place in x87_places(late) {
            self.0[x87_register(place)].copy_from_slice(&slots[x87_slot(late, place)][..X87_VALUE_BYTES]);
        }
    }

    /// Whether instructions give the same results in both, whatever the flags and the `late` x87 registers are.
    pub fn computes_like(&self, other: &FloatUnit, late: u8) -> bool {
        (self.mxcsr() ^ other.mxcsr()) & !FLAGS == 0
            && self.0[..X87_STATUS] == other.0[..X87_STATUS]
            && self.0[X87_TAGS] == other.0[X87_TAGS]
            && (self.0[X87_TAGS] == 0 || self.x87_top() == other.x87_top())
            && self.x87_unlike(other) & !late == 0
    }

    /// Runs `work` with the thread's unit in this state, and takes the state that it leaves. `work` must do no
    /// floating-point arithmetic of its own.
    pub fn lend<T>(&mut self, has_x87: bool, work: impl FnOnce() -> T) -> T {
        let (mut area, mut own, mut mxcsr) = (SaveArea(*self, [0; _]), 0u32, self.mxcsr());
        // SAFETY: the area and the words are locals, and hold a state that the processor has saved.
        unsafe {
            asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut own, in(reg) &raw const mxcsr);
            if has_x87 {
                asm!("fxrstor64 [{}]", in(reg) &raw const area, clobber_abi("C"));
            }
        }
        let result = work();
        // SAFETY: as above.
        unsafe {
            if has_x87 {
                asm!("fxsave64 [{}]", "fninit", in(reg) &raw mut area);
            }
            asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut mxcsr, in(reg) &raw const own);
        }
        *self = area.0;
        self.set_mxcsr(mxcsr);
        result
    }
}
