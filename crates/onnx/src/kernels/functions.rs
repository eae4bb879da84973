//! Elementary functions in plain arithmetic, so that every engine computes the same bits.

use super::writer::ROUNDER;
use outboard_ir::{Expr, Op, Type};
use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// Where the exponent lies in the bits of a float, and what it is for the number one.
const EXPONENT_SHIFT: i32 = 23;
const EXPONENT_BIAS: i32 = 127;

fn to_bits(x: &Expr) -> Expr {
    x.convert(Op::Bitcast, Type::I32)
}

fn from_bits(bits: Expr) -> Expr {
    bits.convert(Op::Bitcast, Type::F32)
}

/// By Horner's rule. The factors go from the constant up.
fn polynomial<const N: usize>(x: &Expr, factors: [f32; N]) -> Expr {
    factors[..N - 1].iter().rfold(factors[N - 1].into(), |higher, factor| higher * x + *factor)
}

/// Takes out the nearest power of two, and applies it in two halves so that tiny and huge results come out right.
pub fn exp(x: Expr) -> Expr {
    // The high part of ln 2 has few bits, so its multiples are exact.
    const LN_2_HIGH: f32 = 355.0 / 512.0;
    const LN_2_LOW: f32 = (std::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;
    // Beyond these bounds, the result is infinity or zero anyway.
    let x = Expr::from(89f32).min(Expr::from(-104f32).max(x));
    let rounded = &x * LOG2_E + ROUNDER;
    let whole = &rounded - ROUNDER;
    let rest = x - &whole * LN_2_HIGH - whole * LN_2_LOW;
    let exponent = to_bits(&rounded) - ROUNDER.to_bits() as i32;
    let half = exponent.shift_right_signed(1i32);
    let two_to_the = |exponent: Expr| from_bits((exponent + EXPONENT_BIAS).shift_left(EXPONENT_SHIFT));
    let series = polynomial(&rest, [1.0, 1.0, 2.0, 6.0, 24.0, 120.0, 720.0, 5040.0].map(f32::recip));
    series * two_to_the(half.clone()) * two_to_the(exponent - half)
}

/// For positive normal numbers and NaN. Takes out a power of two, which leaves a number between √½ and √2.
pub fn log(x: Expr) -> Expr {
    let exponent = (to_bits(&x) - FRAC_1_SQRT_2.to_bits() as i32).shift_right_signed(EXPONENT_SHIFT);
    let near_one = from_bits(to_bits(&x) - exponent.shift_left(EXPONENT_SHIFT));
    let ratio = (&near_one - 1f32) / (near_one + 1f32);
    let series = polynomial(&(&ratio * &ratio), [1.0, 3.0, 5.0, 7.0, 9.0].map(|odd| 2.0 / odd));
    // The work on the bits loses a NaN, which the last term brings back.
    exponent.convert(Op::ToFloat, Type::F32) * LN_2 + ratio * series + (x.clone() - x)
}

pub fn sigmoid(x: Expr) -> Expr {
    1f32 / (1f32 + exp(-x))
}

/// Below 0.3 the closed form would cancel, so a series takes over. `x` loads the argument.
pub fn tanh(x: impl Fn() -> Expr) -> Expr {
    let closed = 1f32 - 2f32 / (exp(2f32 * x()) + 1f32);
    let square = x() * x();
    let series = polynomial(&square, [1.0, -1.0 / 3.0, 2.0 / 15.0, -17.0 / 315.0, 62.0 / 2835.0]);
    square.less_than(0.09f32).select(x() * series, closed)
}
