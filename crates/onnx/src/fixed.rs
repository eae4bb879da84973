//! Number formats, and the choice of them for sums in fixed point.

use outboard_ir::Type;

/// A format holds this many times the greatest magnitude in the samples, for inputs that go further. A judgement:
/// it costs one of the 16 bits.
const HEADROOM: f64 = 2.0;
/// Keeps the scale of a product of two formats, 2^80 at most, well within the range of a float.
const MAX_FRACTION: i32 = 40;
/// Weights give up this many bits at most, so that their sum needs only 32. A judgement, which leaves them 12 bits.
const MAX_BITS_DROPPED: i32 = 4;
/// The bits of a 64-bit sum that may lie below the result's. With its 16, that leaves four to spare.
const MAX_SHIFT: i32 = 44;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Float,
    /// 16 bits, in units of 2 to the minus this power.
    Fixed(i32),
    Integer,
}

impl Format {
    pub fn ty(self) -> Type {
        match self {
            Format::Float => Type::F32,
            Format::Fixed(_) => Type::I16,
            Format::Integer => Type::I64,
        }
    }

    pub(crate) fn for_samples(greatest: f32) -> Format {
        Format::Fixed(fraction_for(f64::from(greatest) * HEADROOM))
    }
}

/// The most fraction bits with which 16 bits hold the magnitude.
fn fraction_for(magnitude: f64) -> i32 {
    let bits = if magnitude > 0.0 { (f64::from(i16::MAX) / magnitude).log2().floor() as i32 } else { 15 };
    bits.clamp(-MAX_FRACTION, MAX_FRACTION)
}

/// Rounds to nearest, and saturates.
pub fn to_fixed(value: f32, fraction: i32) -> i16 {
    (value * 2f32.powi(fraction)).round_ties_even() as i16
}

/// How a layer sums products of 16-bit numbers. No input can make the sum overflow.
#[derive(Clone, Copy)]
pub struct FixedSum {
    pub ty: Type,
    pub weight_fraction: i32,
    sum_fraction: i32,
    /// The bits that are rounded away at the end.
    pub shift: i32,
}

impl FixedSum {
    /// `weights` has a row for each of `bias`. The result gets at most `output_fraction` bits.
    pub fn new(weights: &[f32], bias: &[f32], input_fraction: i32, output_fraction: i32) -> FixedSum {
        let greatest = weights.iter().fold(0f32, |most, weight| most.max(weight.abs()));
        let finest = fraction_for(greatest.into()).min(MAX_SHIFT + output_fraction - input_fraction);
        let with = |ty: Type, weight_fraction: i32| {
            let sum_fraction = input_fraction + weight_fraction;
            FixedSum { ty, weight_fraction, sum_fraction, shift: (sum_fraction - output_fraction).max(0) }
        };
        let rows = weights.chunks(weights.len() / bias.len());
        let never_overflows = |sum: &FixedSum| {
            let size = |weight: &f32| i64::from(to_fixed(*weight, sum.weight_fraction)).abs();
            let reach =
                |(row, bias): (&[f32], &f32)| (row.iter().map(size).sum::<i64>() << 15) + sum.start(*bias).abs();
            sum.shift < 31 && rows.clone().zip(bias).all(|row| reach(row) <= i32::MAX.into())
        };
        let narrow = (0..=MAX_BITS_DROPPED).map(|dropped| with(Type::I32, finest - dropped)).find(never_overflows);
        narrow.unwrap_or(with(Type::I64, finest))
    }

    pub fn output(&self) -> Format {
        Format::Fixed(self.sum_fraction - self.shift)
    }

    /// The bias, and the half that makes the last shift round to nearest.
    pub fn start(&self, bias: f32) -> i64 {
        const LIMIT: i64 = 1 << 61;
        ((f64::from(bias) * 2f64.powi(self.sum_fraction)).round() as i64).clamp(-LIMIT, LIMIT) + (1 << self.shift >> 1)
    }
}
