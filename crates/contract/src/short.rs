//! The entry for short calls of a single loop: the guard and the kernel in one function, on the caller's thread.
//!
//! It is called as a kernel is, with a [`Frame`] for its arguments and zeros for its member record.

use crate::registers::{VECTOR_BYTES, VECTORS};

/// With fewer operations for each lane that the original has, entering costs what wider vectors save. A judgement.
pub const LEAST_WORK: u64 = 600;
/// With more, threads may pay, and signals should wait. It is the work for which a team first uses two threads.
pub const MOST_WORK: u64 = 300_000;

#[repr(C)]
pub struct Frame {
    /// In encoding order. The entry advances them.
    pub general: [u64; 16],
    pub vectors: [[u64; 4]; 16],
    pub module_base: u64,
    /// The iterations that were done. Or `!n` if only `n` were left, which is too few. Or zero if the guard refused.
    pub outcome: i64,
    /// While the entry tries its pages, the iterations that are left. Otherwise zero. It has changed nothing by then.
    pub probing: u64,
    /// Not zero if a fault must come before the first store.
    pub must_probe: u32,
    pub mxcsr: u32,
    /// Not zero if the iterations of a call that the kernel could take are to count as too few.
    pub must_decline: u64,
}

impl Frame {
    /// Where the frame keeps a byte of the register file.
    pub fn place_of(register: usize) -> Option<usize> {
        let Some(at) = register.checked_sub(VECTORS) else { return Some(register) };
        let (number, byte) = (at / VECTOR_BYTES, at % VECTOR_BYTES);
        (number < 16 && byte < 16).then(|| std::mem::offset_of!(Frame, vectors) + 32 * number + byte)
    }
}
