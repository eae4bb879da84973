//! Keeps the floating-point flags of work that is not the program's own apart from its thread's, and finds NaNs.

use super::chain::rows;
use outboard_contract::Footprint;
use outboard_ir::Type;
use outboard_team::FloatState;

pub const INVALID: u32 = 0x01;
pub const INEXACT: u32 = 0x20;

/// The calling thread's.
pub fn flags() -> u32 {
    FloatState::current().mxcsr & FloatState::FLAGS
}

pub fn without_flags(state: FloatState) -> FloatState {
    FloatState { mxcsr: state.mxcsr & !FloatState::FLAGS, ..state }
}

/// The state that a process starts in, with these flags set.
pub fn default_with(flags: u32) -> FloatState {
    FloatState { mxcsr: 0x1f80 | flags, x87_control: 0x37f }
}

pub struct Apart<T> {
    pub value: T,
    pub flags: u32,
}

/// Runs `work` in another state, and leaves the thread's own as it was.
pub fn apart<T>(state: FloatState, work: impl FnOnce() -> T) -> Apart<T> {
    let mut value = None;
    let after = state.run(|| value = Some(std::hint::black_box(work())));
    Apart { value: value.expect("the work has run"), flags: after.mxcsr & FloatState::FLAGS }
}

pub fn is_nan(ty: Type, bits: u64) -> bool {
    let infinity = if ty == Type::F32 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() };
    bits & !ty.sign_bit() > infinity
}

/// Floats that a kernel reads.
pub struct Input {
    pub footprint: Footprint,
    pub ty: Type,
}

impl Input {
    /// # Safety
    /// The memory can be read.
    pub unsafe fn has_nan(&self) -> bool {
        // SAFETY: the caller's promise.
        let mut rows = rows(&self.footprint).map(|row| unsafe { &*row });
        // Without an early exit, a row is checked a vector at a time.
        match self.ty {
            Type::F32 => rows.any(|row| {
                let magnitudes = row.as_chunks().0.iter().map(|cell| i32::from_le_bytes(*cell) & i32::MAX);
                magnitudes.fold(false, |any, bits| any | (bits > f32::INFINITY.to_bits() as i32))
            }),
            _ => rows.any(|row| {
                let magnitudes = row.as_chunks().0.iter().map(|cell| i64::from_le_bytes(*cell) & i64::MAX);
                magnitudes.fold(0, |any, bits| any | (f64::INFINITY.to_bits() as i64 - bits)) < 0
            }),
        }
    }
}
