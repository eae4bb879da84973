//! The bits of `Launch::raised`, `LaunchOutcome::flags` and `LaunchOutcome::doubts`. The exception flags lie as
//! in x86's MXCSR.

pub const INVALID: u32 = 1;
pub const DENORMAL_OPERAND: u32 = 1 << 1;
pub const DIVIDE_BY_ZERO: u32 = 1 << 2;
pub const OVERFLOW: u32 = 1 << 3;
pub const UNDERFLOW: u32 = 1 << 4;
pub const INEXACT: u32 = 1 << 5;
pub const EXCEPTIONS: u32 = (1 << 6) - 1;
/// Only a doubt: the results are not those of the processor.
pub const OTHER_BITS: u32 = 1 << 6;
