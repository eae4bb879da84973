//! Keeps the floating-point flags of work that is not the program's own apart from its thread's.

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
