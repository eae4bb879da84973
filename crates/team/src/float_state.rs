//! A thread's rounding mode, flush-to-zero setting and exception flags.

use outboard_protocol::FloatMode;
use std::arch::asm;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FloatState {
    pub mxcsr: u32,
    /// libm reads the rounding mode from here.
    pub x87_control: u16,
}

impl FloatState {
    /// Invalid, denormal operand, divide by zero, overflow, underflow and inexact.
    pub const FLAGS: u32 = 0x3f;
    /// The flags that C can ask about.
    pub const VISIBLE_FLAGS: u32 = 0x3d;
    const MASKS: u32 = 0x1f80;

    pub const DEFAULT: FloatState = FloatState { mxcsr: Self::MASKS, x87_control: 0x37f };

    pub fn current() -> FloatState {
        let mut state = FloatState { mxcsr: 0, x87_control: 0 };
        // SAFETY: stores two control registers to locals.
        unsafe {
            asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &raw mut state.mxcsr, in(reg) &raw mut state.x87_control)
        };
        state
    }

    /// The exception flags of the x87 unit, which are laid out as in `MXCSR`.
    pub(crate) fn x87_flags() -> u32 {
        let status: u16;
        // SAFETY: reads a status register.
        unsafe { asm!("fnstsw ax", out("ax") status) };
        u32::from(status) & Self::FLAGS
    }

    pub(crate) fn clear_x87_flags() {
        // SAFETY: changes a status register that compiled code does not read.
        unsafe { asm!("fnclex") };
    }

    pub fn in_mode(mode: FloatMode) -> FloatState {
        let flushing = u32::from(mode.flushes_results) << 15 | u32::from(mode.flushes_operands) << 6;
        let rounding = mode.rounding & 3;
        FloatState {
            mxcsr: Self::MASKS | u32::from(rounding) << 13 | flushing,
            x87_control: 0x37f | u16::from(rounding) << 10,
        }
    }

    pub fn mode(self) -> FloatMode {
        let bit = |number: u32| self.mxcsr >> number & 1 == 1;
        FloatMode { rounding: (self.mxcsr >> 13 & 3) as u8, flushes_results: bit(15), flushes_operands: bit(6) }
    }

    /// Whether an exception would raise a signal, which a reordered kernel could not deliver in the right state.
    #[inline]
    pub fn traps(self) -> bool {
        self.mxcsr & Self::MASKS != Self::MASKS
    }

    /// Whether it rounds to nearest, keeps denormals and masks every exception.
    pub fn is_default(self) -> bool {
        self.mxcsr & !Self::FLAGS == Self::MASKS
    }

    /// Sets exception flags of the calling thread.
    pub fn raise(flags: u32) {
        let own = FloatState::current();
        FloatState { mxcsr: own.mxcsr | flags & Self::FLAGS, ..own }.enter();
    }

    /// Runs `work` in this state, and gives the state that it leaves. `work` must not rely on the default one.
    pub fn run(self, work: impl FnOnce()) -> FloatState {
        let own = FloatState::current();
        self.enter();
        work();
        let after = FloatState::current();
        own.enter();
        after
    }

    fn enter(self) {
        let mxcsr = self.mxcsr & 0xffff;
        // SAFETY: loads two control registers, with the reserved bits clear.
        unsafe { asm!("ldmxcsr [{}]", "fldcw [{}]", in(reg) &raw const mxcsr, in(reg) &raw const self.x87_control) };
    }
}
