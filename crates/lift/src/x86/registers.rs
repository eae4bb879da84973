//! Where each register lies in the state.

use iced_x86::Register;
use outboard_contract::registers;

/// An XMM register's size. Most shuffles work within blocks of this many bytes.
pub const BLOCK: usize = 16;

/// A register's offset in the state.
pub fn offset_of(register: Register) -> i64 {
    let high_byte = matches!(register, Register::AH | Register::BH | Register::CH | Register::DH);
    let offset = match register.full_register() {
        full if full.is_zmm() => registers::VECTORS + full.number() * registers::VECTOR_BYTES,
        full => full.number() * 8 + usize::from(high_byte),
    };
    offset as i64
}

/// The full register that holds a byte of the state, and the byte's position in it.
pub fn register_at(offset: usize) -> (Register, usize) {
    match offset.checked_sub(registers::VECTORS) {
        Some(at) => (Register::ZMM0 + (at / registers::VECTOR_BYTES) as u32, at % registers::VECTOR_BYTES),
        None => (Register::RAX + (offset / 8) as u32, offset % 8),
    }
}
