//! Between a thread as its visit has saved it, and as speculation wants it.

use outboard_agent_patch::Context;
use outboard_agent_speculation::{FloatUnit, MASKS_START, REGISTER_BYTES, Thread, VECTORS_START};

const LEGACY_XMM: usize = 160;
const X87: u32 = 0;
const SSE: u32 = 1;
const INITIAL_X87_CONTROL: [u8; 2] = 0x37f_u16.to_le_bytes();
const MXCSR: std::ops::Range<usize> = 24..32;

/// For each component of the `xsave` area: its number, where its first piece is among the registers, the length of a
/// piece, and how far apart those are.
const COMPONENTS: [(u32, usize, usize, usize); 5] = [
    (SSE, VECTORS_START as usize, 16, 64),
    (2, VECTORS_START as usize + 16, 16, 64),
    (5, MASKS_START as usize, 8, 8),
    (6, VECTORS_START as usize + 32, 32, 64),
    (7, VECTORS_START as usize + 16 * 64, 64, 64),
];

fn float_unit(context: &Context) -> FloatUnit {
    let mut unit = FloatUnit([0; LEGACY_XMM]);
    unit.0[..2].copy_from_slice(&INITIAL_X87_CONTROL);
    let kept = if context.saved(X87).is_some() { 0..LEGACY_XMM } else { MXCSR };
    unit.0[kept.clone()].copy_from_slice(&context.float_area()[kept]);
    unit
}

pub fn thread_of(context: &Context) -> Thread {
    let mut registers = [0; REGISTER_BYTES as usize];
    registers[..128].copy_from_slice(context.general().map(u64::to_le_bytes).as_flattened());
    for (number, start, len, pitch) in COMPONENTS {
        let pieces = context.saved(number).into_iter().flat_map(|saved| saved.chunks_exact(len));
        pieces.zip((start..).step_by(pitch)).for_each(|(piece, at)| registers[at..at + len].copy_from_slice(piece));
    }
    // SAFETY: has no arguments and cannot fail. In glibc, a thread's handle is its thread pointer.
    let thread_pointer = unsafe { libc::pthread_self() };
    Thread {
        registers,
        floats: float_unit(context),
        thread_pointer,
        errno: context.errno,
        blocked_signals: context.blocked_signals,
    }
}

/// `before` is what [`thread_of`] gave.
pub fn move_on(context: &mut Context, before: &Thread, after: &Thread) {
    context.set_general(std::array::from_fn(|number| u64::from_le_bytes(after.registers.as_chunks().0[number])));
    for (number, start, len, pitch) in COMPONENTS {
        let places = (start..).step_by(pitch).take(if number == 5 { 8 } else { 16 }).map(|at| at..at + len);
        if places.clone().any(|place| before.registers[place.clone()] != after.registers[place]) {
            context
                .saved_mut(number)
                .chunks_exact_mut(len)
                .zip(places)
                .for_each(|(piece, place)| piece.copy_from_slice(&after.registers[place]));
        }
    }
    let is_x87 = |(at, _): &(usize, (&u8, &u8))| !MXCSR.contains(at);
    if before.floats.0.iter().zip(&after.floats.0).enumerate().filter(is_x87).any(|(_, (old, new))| old != new) {
        context.saved_mut(X87).copy_from_slice(&after.floats.0);
    }
    context.set_mxcsr(after.floats.mxcsr());
}
