//! Finds NaNs in a kernel's inputs, without raising a floating-point flag.

use super::backup::rows;
use outboard_contract::Footprint;
use outboard_ir::Type;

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
