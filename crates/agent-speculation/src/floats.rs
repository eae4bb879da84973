//! The floating-point unit's modes, sticky flags and x87 registers.

use std::arch::asm;

pub const FLAGS: u32 = 0x3f;
const X87_STATUS: usize = 2;
const X87_TAGS: usize = 4;
const MXCSR: usize = 24;
const X87_REGISTERS: usize = 32;

/// As the start of an `fxsave` area has them.
#[derive(Clone, Copy)]
pub struct FloatUnit(pub [u8; FloatUnit::BYTES]);

#[repr(C, align(16))]
struct SaveArea(FloatUnit, [u8; 512 - FloatUnit::BYTES]);

impl FloatUnit {
    pub const BYTES: usize = 160;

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

    /// Whether instructions give the same results in both, whatever the flags are.
    pub fn computes_like(&self, other: &FloatUnit) -> bool {
        let top = |unit: &FloatUnit| usize::from(unit.0[X87_STATUS + 1] >> 3 & 7);
        let is_same = |bytes: std::ops::Range<usize>| self.0[bytes.clone()] == other.0[bytes];
        let mut in_use = (0..8).filter(|at| self.0[X87_TAGS] >> ((top(self) + at) % 8) & 1 == 1);
        (self.mxcsr() ^ other.mxcsr()) & !FLAGS == 0
            && is_same(0..2)
            && is_same(X87_TAGS..X87_TAGS + 1)
            && (self.0[X87_TAGS] == 0 || top(self) == top(other))
            && in_use.all(|at| is_same(X87_REGISTERS + 16 * at..X87_REGISTERS + 16 * at + 10))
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
