//! Types and operations, with the exact result and exception flags of each.

use serde::{Deserialize, Serialize};
use std::hint::black_box;

/// Integers have no sign: each operation says how it reads them. A value is held as zero-extended bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Type {
    Bool,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Type {
    pub const ALL: [Type; 7] = [Type::Bool, Type::I8, Type::I16, Type::I32, Type::I64, Type::F32, Type::F64];

    pub fn name(self) -> &'static str {
        ["bool", "i8", "i16", "i32", "i64", "f32", "f64"][self as usize]
    }

    pub fn bits(self) -> u32 {
        [1, 8, 16, 32, 64, 32, 64][self as usize]
    }

    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    /// The bits of each value in a little-endian array of this type, as the interpreter takes them.
    pub fn values_from_bytes(self, bytes: &[u8]) -> Vec<u64> {
        let value = |bytes: &[u8]| bytes.iter().rfold(0, |bits, byte| bits << 8 | u64::from(*byte));
        bytes.chunks(self.bytes()).map(value).collect()
    }

    pub fn is_float(self) -> bool {
        matches!(self, Type::F32 | Type::F64)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Type::Bool
    }

    pub fn integer(bytes: usize) -> Option<Type> {
        Type::ALL.into_iter().find(|ty| ty.is_integer() && ty.bytes() == bytes)
    }

    pub fn float(bytes: usize) -> Option<Type> {
        Type::ALL.into_iter().find(|ty| ty.is_float() && ty.bytes() == bytes)
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub fn signed(self, bits: u64) -> i64 {
        (bits << (64 - self.bits())) as i64 >> (64 - self.bits())
    }

    /// Whether these bits of a floating-point type are a NaN.
    pub fn is_nan(self, bits: u64) -> bool {
        self.is_float() && bits & self.mask() & !self.sign_bit() > self.infinity()
    }

    pub fn infinity(self) -> u64 {
        if self == Type::F32 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() }
    }

    /// The bit that is set in a quiet NaN and clear in a signalling one.
    pub fn quiet_bit(self) -> u64 {
        1 << if self == Type::F32 { 22 } else { 51 }
    }

    /// What an invalid operation, such as `0 / 0`, gives.
    pub fn default_nan(self) -> u64 {
        self.sign_bit() | self.infinity() | self.quiet_bit()
    }

    /// The bits of `value` in this floating-point type.
    pub fn encode(self, value: f64) -> u64 {
        if self == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() }
    }
}

macro_rules! operations {
    ($($(#[$doc:meta])* $op:ident $name:literal $arity:literal,)*) => {
        /// Integers wrap. Floats follow IEEE 754 in the caller's rounding mode, with the NaNs of x86: arithmetic
        /// gives its first operand that is a NaN, made quiet, and an invalid operation gives [`Type::default_nan`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Op { $($(#[$doc])* $op,)* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$op,)*];

            pub fn name(self) -> &'static str {
                match self { $(Op::$op => $name,)* }
            }

            pub fn arity(self) -> usize {
                match self { $(Op::$op => $arity,)* }
            }
        }
    };
}

operations! {
    Add "add" 2,
    Sub "sub" 2,
    Mul "mul" 2,
    /// Signed for integers, rounding to zero. Division by zero gives 0, and `MIN / -1` wraps.
    Div "div" 2,
    /// `a - div(a, b) * b` on integers.
    Rem "rem" 2,
    /// The upper half of the signed product.
    MulHigh "mul_high" 2,
    MulHighUnsigned "mul_high_unsigned" 2,
    /// On floats, `neg` and `abs` change the sign bit only and raise nothing.
    Neg "neg" 1,
    Abs "abs" 1,
    Sqrt "sqrt" 1,
    /// `a * b + c`, rounded once.
    Fma "fma" 3,
    /// `a * b - c`, `-(a * b) + c` and `-(a * b) - c`. Unlike `neg`, they leave the sign of a NaN alone.
    Fms "fms" 3,
    Fnma "fnma" 3,
    Fnms "fnms" 3,
    And "and" 2,
    Or "or" 2,
    Xor "xor" 2,
    Not "not" 1,
    /// Shifts take their count modulo the width.
    Shl "shl" 2,
    Shr "shr" 2,
    Sar "sar" 2,
    /// `select(lt(a, b), a, b)`: a NaN on either side gives `b`.
    Min "min" 2,
    /// `select(lt(b, a), a, b)`.
    Max "max" 2,
    MinUnsigned "min_unsigned" 2,
    MaxUnsigned "max_unsigned" 2,
    /// Comparisons are false for NaN. `eq` raises invalid only for a signalling NaN.
    Eq "eq" 2,
    /// `lt` and `le` are signed on integers, and raise invalid for any NaN.
    Lt "lt" 2,
    Le "le" 2,
    /// The quiet forms raise invalid only for a signalling NaN.
    LtQuiet "lt_quiet" 2,
    LeQuiet "le_quiet" 2,
    LtUnsigned "lt_unsigned" 2,
    LeUnsigned "le_unsigned" 2,
    /// Both choices are computed.
    Select "select" 3,
    /// Rounding to a whole float, without raising inexact.
    Floor "floor" 1,
    Ceil "ceil" 1,
    Trunc "trunc" 1,
    RoundEven "round_even" 1,
    Bitcast "bitcast" 1,
    SignExtend "sext" 1,
    ZeroExtend "zext" 1,
    /// Keeps the low bits.
    Narrow "narrow" 1,
    /// Clamps a signed integer to the narrower type's signed range.
    Saturate "saturate" 1,
    /// Clamps a signed integer to the narrower type's unsigned range.
    SaturateUnsigned "saturate_unsigned" 1,
    /// From a signed integer or the other float type.
    ToFloat "to_float" 1,
    /// Rounds to zero. NaN and values out of range give `MIN` and raise invalid.
    ToInt "to_int" 1,
    /// Rounds to zero. NaN gives 0, and values out of range give the nearest limit.
    ToIntSaturated "to_int_saturated" 1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FusedSigns {
    pub negates_product: bool,
    pub negates_addend: bool,
}

impl FusedSigns {
    pub fn op(self) -> Op {
        [[Op::Fma, Op::Fms], [Op::Fnma, Op::Fnms]][usize::from(self.negates_product)][usize::from(self.negates_addend)]
    }
}

impl Op {
    /// Whether the result type is named in the text, as in `sext.i32(x)`.
    pub fn is_conversion(self) -> bool {
        self >= Op::Bitcast
    }

    pub fn is_comparison(self) -> bool {
        (Op::Eq..=Op::LeUnsigned).contains(&self)
    }

    pub fn is_commutative(self, ty: Type) -> bool {
        use Op::*;
        matches!(self, MulHigh | MulHighUnsigned | And | Or | Xor | Eq | MinUnsigned | MaxUnsigned)
            || matches!(self, Add | Mul | Min | Max) && !ty.is_float()
    }

    /// Whether the first two operands can change places unless both are NaNs.
    pub fn commutes_but_for_nans(self, ty: Type) -> bool {
        ty.is_float() && (matches!(self, Op::Add | Op::Mul) || self.fused_signs().is_some())
    }

    /// For `fma` and its kin.
    pub fn fused_signs(self) -> Option<FusedSigns> {
        let form = [Op::Fma, Op::Fms, Op::Fnma, Op::Fnms].iter().position(|op| *op == self)?;
        Some(FusedSigns { negates_product: form >= 2, negates_addend: form % 2 == 1 })
    }

    /// Whether the operation can set a floating-point exception flag, given its last operand's type.
    pub fn may_raise(self, operand: Type) -> bool {
        self == Op::ToFloat || operand.is_float() && !matches!(self, Op::Neg | Op::Abs | Op::Select | Op::Bitcast)
    }

    /// Whether the operation takes these operands to that result.
    pub fn accepts(self, operands: &[Type], result: Type) -> bool {
        use Op::*;
        let Some(&ty) = operands.last().filter(|_| operands.len() == self.arity()) else { return false };
        let values = if self == Select { &operands[1..] } else { operands };
        let expected = if self.is_comparison() { Type::Bool } else { ty };
        if values.iter().any(|other| *other != ty) || !self.is_conversion() && result != expected {
            return false;
        }
        match self {
            Add | Sub | Mul | Div | Neg | Abs | Min | Max | Eq | Lt | Le => ty != Type::Bool,
            Rem | MulHigh | MulHighUnsigned | Shl | Shr | Sar => ty.is_integer(),
            MinUnsigned | MaxUnsigned | LtUnsigned | LeUnsigned => ty.is_integer(),
            Sqrt | Fma | Fms | Fnma | Fnms | LtQuiet | LeQuiet | Floor | Ceil | Trunc | RoundEven => ty.is_float(),
            And | Or | Xor | Not => !ty.is_float(),
            Select => operands[0] == Type::Bool,
            Bitcast => ty.bits() == result.bits() && ty != result,
            SignExtend | ZeroExtend => !ty.is_float() && result.is_integer() && ty.bits() < result.bits(),
            Narrow | Saturate | SaturateUnsigned => ty.is_integer() && result.is_integer() && ty > result,
            ToFloat => result.is_float() && ty != result && ty != Type::Bool,
            ToInt | ToIntSaturated => ty.is_float() && matches!(result, Type::I32 | Type::I64),
        }
    }

    /// Applies a well-typed operation. `ty` is the last operand's type. Flags are raised on the calling thread.
    pub fn eval(self, ty: Type, result: Type, operands: &[u64]) -> u64 {
        let operand = |at: usize| operands.get(at).copied().unwrap_or(0);
        let (a, b, c) = (operand(0), operand(1), operand(2));
        let bits = match (self, ty) {
            (Op::Select, _) => [c, b][a as usize],
            (Op::Bitcast, _) => a,
            (Op::Neg, Type::F32 | Type::F64) => a ^ ty.sign_bit(),
            (Op::Abs, Type::F32 | Type::F64) => a & !ty.sign_bit(),
            (_, Type::F32) => eval_f32(self, result, [a, b, c].map(|bits| f32::from_bits(bits as u32))),
            (_, Type::F64) => eval_f64(self, result, [a, b, c].map(f64::from_bits)),
            _ => eval_integer(self, ty, result, a, b),
        };
        let bits = black_box(bits) & result.mask();
        // The compiler may have swapped the operands, and other processors pick other NaNs.
        let is_arithmetic = matches!(self, Op::Sub | Op::Div | Op::Sqrt) || self.commutes_but_for_nans(ty);
        if is_arithmetic && ty.is_nan(bits) {
            let first_nan = operands.iter().find(|operand| ty.is_nan(**operand));
            return first_nan.map_or(ty.default_nan(), |nan| nan | ty.quiet_bit());
        }
        bits
    }
}

fn eval_integer(op: Op, ty: Type, result: Type, a: u64, b: u64) -> u64 {
    let (x, y) = (ty.signed(a), ty.signed(b));
    let count = b % u64::from(ty.bits());
    let limit = (result.mask() >> 1) as i64;
    match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::Div if y == 0 => 0,
        Op::Div => x.wrapping_div(y) as u64,
        Op::Rem if y == 0 => a,
        Op::Rem => x.wrapping_rem(y) as u64,
        Op::MulHigh => ((i128::from(x) * i128::from(y)) >> ty.bits()) as u64,
        Op::MulHighUnsigned => ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64,
        Op::Neg => a.wrapping_neg(),
        Op::Abs => x.unsigned_abs(),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Shl => a << count,
        Op::Shr => a >> count,
        Op::Sar => (x >> count) as u64,
        Op::Min => x.min(y) as u64,
        Op::Max => x.max(y) as u64,
        Op::MinUnsigned => a.min(b),
        Op::MaxUnsigned => a.max(b),
        Op::Eq => (a == b).into(),
        Op::Lt => (x < y).into(),
        Op::Le => (x <= y).into(),
        Op::LtUnsigned => (a < b).into(),
        Op::LeUnsigned => (a <= b).into(),
        Op::SignExtend => x as u64,
        Op::ZeroExtend | Op::Narrow => a,
        Op::Saturate => x.clamp(-limit - 1, limit) as u64,
        Op::SaturateUnsigned => x.clamp(0, result.mask() as i64) as u64,
        Op::ToFloat if result == Type::F32 => (black_box(x) as f32).to_bits().into(),
        Op::ToFloat => (black_box(x) as f64).to_bits(),
        _ => unreachable!("{op:?} is not an integer operation"),
    }
}

fn raise_invalid() {
    black_box(black_box(f64::INFINITY) - black_box(f64::INFINITY));
}

// Each arm hides its operands from the optimiser, which would otherwise compute arms that are not taken
// and raise their flags.
macro_rules! float_semantics {
    ($name:ident, $float:ty, $other:ty) => {
        fn $name(op: Op, result: Type, [a, b, c]: [$float; 3]) -> u64 {
            let bits = |value: $float| u64::from(value.to_bits());
            let is_nan = |value: $float| value.to_bits() << 1 > <$float>::INFINITY.to_bits() << 1;
            let order = |a: $float, b: $float, signals: bool| {
                if !is_nan(a) && !is_nan(b) {
                    return black_box(a).partial_cmp(&black_box(b));
                }
                if signals {
                    raise_invalid();
                }
                black_box(black_box(a) == black_box(b));
                None
            };
            let less = |a, b, signals| order(a, b, signals).is_some_and(|order| order.is_lt());
            let at_most = |a, b, signals| order(a, b, signals).is_some_and(|order| order.is_le());
            // Where denormals are read as zero, the comparison says so.
            let read = |a: $float| if black_box(a) == 0.0 { <$float>::copysign(0.0, a) } else { a };
            let limit = f64::from_bits(u64::from(1022 + result.bits()) << 52);
            let fits = |a: $float| !is_nan(a) && (-limit..limit).contains(&f64::from(black_box(a)).trunc());
            match op {
                Op::Add => bits(black_box(a) + b),
                Op::Sub => bits(black_box(a) - b),
                Op::Mul => bits(black_box(a) * b),
                Op::Div => bits(black_box(a) / b),
                Op::Sqrt => bits(black_box(a).sqrt()),
                Op::Fma => bits(black_box(a).mul_add(b, c)),
                Op::Fms => bits(black_box(a).mul_add(b, -c)),
                Op::Fnma => bits(black_box(-a).mul_add(b, c)),
                Op::Fnms => bits(black_box(-a).mul_add(b, -c)),
                Op::Min => bits(read(if less(a, b, true) { a } else { b })),
                Op::Max => bits(read(if less(b, a, true) { a } else { b })),
                Op::Eq => order(a, b, false).is_some_and(|order| order.is_eq()).into(),
                Op::Lt | Op::LtQuiet => less(a, b, op == Op::Lt).into(),
                Op::Le | Op::LeQuiet => at_most(a, b, op == Op::Le).into(),
                Op::Floor | Op::Ceil | Op::Trunc | Op::RoundEven if is_nan(a) => bits(black_box(a) + a),
                Op::Floor => bits(black_box(read(a)).floor()),
                Op::Ceil => bits(black_box(read(a)).ceil()),
                Op::Trunc => bits(black_box(a).trunc()),
                Op::RoundEven => Type::float(size_of::<$float>()).map_or(0, |ty| ty.encode(round_even(a.into()))),
                Op::ToFloat => (black_box(a) as $other).to_bits().into(),
                Op::ToInt | Op::ToIntSaturated if fits(a) => black_box(a) as i64 as u64,
                Op::ToInt => {
                    raise_invalid();
                    result.sign_bit()
                }
                Op::ToIntSaturated => {
                    raise_invalid();
                    if is_nan(a) { 0 } else { result.sign_bit() - u64::from(a.is_sign_positive()) }
                }
                _ => unreachable!("{op:?} is not a floating-point operation"),
            }
        }
    };
}

float_semantics!(eval_f32, f32, f64);
float_semantics!(eval_f64, f64, f32);

/// Rounds by the bits, because the library's version follows the rounding mode and raises inexact.
fn round_even(value: f64) -> f64 {
    let magnitude = value.abs().to_bits();
    let exponent = (magnitude >> 52) as i64 - 1023;
    let rounded = match exponent {
        52.. => magnitude,
        ..0 => [0, 1.0f64.to_bits()][usize::from(magnitude > 0.5f64.to_bits())],
        _ => {
            let unit = 1u64 << (52 - exponent);
            (magnitude + unit / 2 - 1 + u64::from(magnitude & unit != 0)) & !(unit - 1)
        }
    };
    f64::from_bits(rounded).copysign(value)
}
