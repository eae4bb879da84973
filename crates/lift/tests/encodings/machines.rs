//! Registers and memory full of values at which integer and floating-point operations go wrong.

use crate::processor::{MEMORY_BYTES, thread_pointer};
use fastrand::Rng;
use iced_x86::Register;
use outboard_contract::{Machine, Snapshot, registers};
use outboard_ir::Type;

/// Where in the memory the stack pointer points.
pub const STACK: u64 = 896;
/// No case calls libm.
const NO_ERRNO: u64 = 0;

/// Of the full register.
pub fn offset_of(register: Register) -> usize {
    match register.full_register() {
        full if full.is_zmm() => registers::VECTORS + full.number() * registers::VECTOR_BYTES,
        full => full.number() * 8,
    }
}

pub fn set(machine: &mut Snapshot, register: Register, bits: u64) {
    machine.registers[offset_of(register)..][..8].copy_from_slice(&bits.to_le_bytes());
}

/// Adds to the `size` bytes at an offset in the register file.
pub fn add(machine: &mut Snapshot, offset: usize, size: usize, step: i64) {
    let sum = machine.register(offset, size).wrapping_add_signed(step);
    machine.registers[offset..][..size].copy_from_slice(&sum.to_le_bytes()[..size]);
}

/// Small, or near a power of two, or a run of ones.
pub fn integer(random: &mut Rng) -> u64 {
    let power = |random: &mut Rng| match random.u8(..3) {
        0 => 1u64 << random.u32(..64),
        _ => 1 << random.choice([7, 8, 15, 16, 31, 31, 32, 63, 63]).unwrap(),
    };
    match random.u8(..8) {
        0 | 1 => random.i64(-3..9) as u64,
        2 => random.i64(-300..300) as u64,
        3 | 4 => power(random).wrapping_add_signed(random.i64(-3..3)),
        5 => power(random).wrapping_neg().wrapping_add_signed(random.i64(-3..3)),
        6 => power(random).wrapping_sub(1) << random.u32(..5),
        _ => random.u64(..) >> random.choice([0, 17, 32]).unwrap(),
    }
}

fn float(random: &mut Rng, ty: Type) -> u64 {
    let infinity = ty.encode(f64::INFINITY);
    let fraction = (1 << infinity.trailing_zeros()) - 1;
    let magnitude = match random.u8(..12) {
        0 => 0,
        1 => infinity,
        // Quiet or signalling, with any payload.
        2..5 => infinity | random.u64(1..=fraction),
        5 => random.u64(1..2 * fraction),
        6 => infinity - random.u64(1..4),
        7 => ty.encode(2f64.powi(random.choice([23, 31, 32, 52, 63]).unwrap())).wrapping_add_signed(random.i64(-1..2)),
        8 => ty.encode(random.f64() * 100.0),
        _ => ty.encode(f64::from(random.u8(..40)) / 4.0),
    };
    magnitude | if random.bool() { ty.sign_bit() } else { 0 }
}

/// One word's worth of lanes. `style` picks their type.
fn lanes(random: &mut Rng, style: u8) -> u64 {
    match style {
        0 => float(random, Type::F64),
        1 => float(random, Type::F32) << 32 | float(random, Type::F32),
        2 => integer(random) << 32 | integer(random) & Type::I32.mask(),
        3 => u64::from_le_bytes([(); 8].map(|()| random.choice([0, 0, 1, 0x7f, 0x80, 0xff, 0xff, 0x35]).unwrap())),
        4 => integer(random),
        _ => random.u64(..),
    }
}

/// `memory` is the address of its memory.
pub fn machine(random: &mut Rng, memory: u64) -> Snapshot {
    let style = random.choice([0, 0, 1, 1, 2, 3, 4, 5]).unwrap();
    let favourite = lanes(random, style);
    let mut word = |is_general: bool| match random.u8(..10) {
        0 => favourite,
        _ if is_general => integer(random),
        1 => {
            let other = random.u8(..6);
            lanes(random, other)
        }
        _ => lanes(random, style),
    };
    let file =
        (0..registers::THREAD).step_by(8).map(|at| word(at < registers::VECTORS)).chain([thread_pointer(), NO_ERRNO]);
    let registers = file.flat_map(u64::to_le_bytes).collect();
    let bytes = (0..MEMORY_BYTES / 8).flat_map(|_| word(false).to_le_bytes()).collect();
    let mut machine = Snapshot { registers, memory: vec![(memory, bytes)], ..Snapshot::default() };
    set(&mut machine, Register::RSP, memory + STACK);
    machine
}
