//! The IR's operations as the device's own arithmetic.

use crate::abilities::Abilities;
use crate::error::Error;
use crate::syntax::Operator::{And, AtLeast, AtMost, Equal, Greater, Less};
use crate::syntax::{Expr, call, float_bits, literal, long, signed_name, type_name, ulong};
use outboard_ir::{Op, Type};

/// The detour through bits keeps a compiler from going back to the inexact operation on floats.
pub const THROUGH_DOUBLES: &str = "\
double widened(float value) { volatile ulong bits = as_ulong((double)value); return as_double(bits); }
float narrowed(double value) { return (float)value; }
";

/// An operation with its operands, which are plain names and so may be repeated.
pub struct Operation<'a> {
    pub op: Op,
    /// Of the last operand.
    pub ty: Type,
    pub result: Type,
    pub operands: &'a [Expr],
}

impl Operation<'_> {
    /// The first two operands, or the only one twice.
    pub fn first_two(&self) -> (&Expr, &Expr) {
        (&self.operands[0], self.operands.get(1).unwrap_or(&self.operands[0]))
    }

    /// For a conversion to an integer: the least float that is too large for it.
    pub fn integer_limit(&self) -> Expr {
        literal(self.ty, self.ty.encode(self.result.sign_bit() as f64))
    }

    /// With no regard for exception flags or the bits of a NaN.
    pub fn plain(&self, abilities: &Abilities) -> Result<Expr, Error> {
        let (a, b) = self.first_two();
        Ok(match self.op {
            Op::Select => a.choose(b, &self.operands[2]),
            Op::Bitcast => a.bits_as(type_name(self.result)),
            Op::Eq => a.binary(Equal, b),
            _ if self.ty.is_float() => self.on_floats(abilities)?,
            _ => self.on_integers(),
        })
    }

    fn on_floats(&self, abilities: &Abilities) -> Result<Expr, Error> {
        let Operation { op, ty, result, operands } = *self;
        let (a, b) = self.first_two();
        let bits = || a.bits_as(type_name(Type::integer(ty.bytes()).unwrap_or(ty)));
        // A double's quotient or root, rounded again, is the float's.
        let needs_doubles = ty == Type::F32 && matches!(op, Op::Div | Op::Sqrt) && !abilities.divides_floats_exactly;
        if needs_doubles && !abilities.divides(ty) {
            return Err(Error::InexactDivision);
        }
        let widened = |value: &Expr| call("widened", [value]);
        Ok(match op {
            Op::Add => a + b,
            Op::Sub => a - b,
            Op::Mul => a * b,
            Op::Div if needs_doubles => call("narrowed", [widened(a) / widened(b)]),
            Op::Sqrt if needs_doubles => call("narrowed", [call("sqrt", [widened(a)])]),
            Op::Div => a / b,
            Op::Neg => (bits() ^ float_bits(ty, ty.sign_bit())).bits_as(type_name(ty)),
            Op::Abs => (bits() & float_bits(ty, ty.sign_bit() - 1)).bits_as(type_name(ty)),
            Op::Sqrt | Op::Fma | Op::Floor | Op::Ceil | Op::Trunc => call(op.name(), operands),
            Op::Fms => call("fma", [a, b, &operands[2].unary('-')]),
            Op::Fnma => call("fma", [&a.unary('-'), b, &operands[2]]),
            Op::Fnms => call("fma", [&a.unary('-'), b, &operands[2].unary('-')]),
            Op::RoundEven => call("rint", [a]),
            Op::Min => a.binary(Less, b).choose(a, b),
            Op::Max => b.binary(Less, a).choose(a, b),
            Op::Lt | Op::LtQuiet => a.binary(Less, b),
            Op::Le | Op::LeQuiet => a.binary(AtMost, b),
            Op::ToFloat => a.cast(type_name(result)),
            _ => self.truncation(),
        })
    }

    /// OpenCL leaves a conversion undefined where the integer cannot hold the value.
    fn truncation(&self) -> Expr {
        let (a, limit, least) = (&self.operands[0], self.integer_limit(), self.result.sign_bit());
        let outside = match self.op {
            Op::ToInt => ulong(least),
            _ => a.binary(Greater, 0).choose(ulong(least - 1), a.binary(Less, 0).choose(ulong(least), ulong(0))),
        };
        let fits = a.binary(AtLeast, limit.unary('-')).binary(And, a.binary(Less, limit));
        fits.choose(a.cast(signed_name(self.result)).cast("ulong"), outside)
    }

    fn on_integers(&self) -> Expr {
        let Operation { op, ty, result, .. } = *self;
        let (a, b) = self.first_two();
        let (signed_a, signed_b) = (a.bits_as(signed_name(ty)), b.bits_as(signed_name(ty)));
        // Narrower values would be promoted to a signed type, which may not overflow.
        let wide_a = if ty.bits() < 32 { a.cast("uint") } else { a.clone() };
        let count = b & i64::from(ty.bits() - 1);
        let limit = (result.mask() >> 1) as i64;
        // The device may trap on these two divisors.
        let divided = |by_zero: Expr, by_minus_one: Expr, otherwise: Expr| {
            b.binary(Equal, 0).choose(by_zero, signed_b.binary(Equal, -1).choose(by_minus_one, otherwise.cast("ulong")))
        };
        match op {
            Op::Add => wide_a + b,
            Op::Sub => wide_a - b,
            Op::Mul => wide_a * b,
            Op::Div => divided(ulong(0), a.cast("ulong").unary('-'), &signed_a / &signed_b),
            Op::Rem => divided(a.cast("ulong"), ulong(0), &signed_a % &signed_b),
            Op::MulHigh => call("mul_hi", [signed_a, signed_b]),
            Op::MulHighUnsigned => call("mul_hi", [a, b]),
            Op::Neg => wide_a.unary('-'),
            Op::Abs => signed_a.binary(Less, 0).choose(wide_a.unary('-'), wide_a),
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::Not if ty == Type::Bool => a.unary('!'),
            Op::Not => a.unary('~'),
            Op::Shl => wide_a << count,
            Op::Shr => a >> count,
            Op::Sar => signed_a >> count,
            Op::Min => signed_a.binary(Less, signed_b).choose(a, b),
            Op::Max => signed_b.binary(Less, signed_a).choose(a, b),
            Op::MinUnsigned => a.binary(Less, b).choose(a, b),
            Op::MaxUnsigned => b.binary(Less, a).choose(a, b),
            Op::Lt => signed_a.binary(Less, signed_b),
            Op::Le => signed_a.binary(AtMost, signed_b),
            Op::LtUnsigned => a.binary(Less, b),
            Op::LeUnsigned => a.binary(AtMost, b),
            Op::SignExtend if ty == Type::Bool => a.cast("long").unary('-'),
            Op::SignExtend => signed_a,
            Op::Saturate => call("clamp", [signed_a.cast("long"), long(-limit - 1), long(limit)]),
            Op::SaturateUnsigned => call("clamp", [signed_a.cast("long"), long(0), long(result.mask() as i64)]),
            Op::ToFloat => signed_a.cast(type_name(result)),
            _ => a.clone(),
        }
    }
}
