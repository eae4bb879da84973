//! The register file as bytes: 16 general registers in encoding order, 32 vector registers, the thread pointer, and
//! the address of the thread's `errno`.

pub const RSP: usize = 4 * 8;
pub const RBP: usize = 5 * 8;
pub const VECTORS: usize = 16 * 8;
pub const VECTOR_BYTES: usize = 64;
pub const THREAD: usize = VECTORS + 32 * VECTOR_BYTES;
pub const ERRNO: usize = THREAD + 8;
pub const BYTES: usize = ERRNO + 8;

/// Whether a called function must leave the register at this offset as it is: `rbx`, `rsp`, `rbp`, `r12` to `r15`.
pub fn is_callee_saved(offset: usize) -> bool {
    matches!(offset / 8, 3..=5 | 12..=15)
}
