//! One run of a kernel: its inputs, and what must come out.

use fastrand::Rng;
use outboard_ir::{Arguments, Array, Kernel, Storage, Type, interpret};
use outboard_protocol::FloatMode;
use outboard_team::FloatState;

pub struct Trial {
    pub given: Arguments,
    pub mode: FloatMode,
    expected: Arguments,
    /// What the interpreter raised.
    pub flags: u32,
}

/// How a run differs from the interpreter's.
#[derive(Debug, thiserror::Error)]
pub enum Mismatch {
    #[error("{array}[{at}] is {found:#x}, not {wanted:#x}")]
    Cell { array: String, at: usize, found: u64, wanted: u64 },
    #[error("the flags are {found:#x}, not {wanted:#x}")]
    Flags { found: u32, wanted: u32 },
}

/// The function that random kernels call.
pub extern "C" fn twice(value: f64) -> f64 {
    std::hint::black_box(value) + value
}

/// Small whole numbers raise no flag by themselves, so a stray one shows. The other styles raise more.
fn value(random: &mut Rng, ty: Type, style: usize) -> u64 {
    const ODD: [f64; 15] = [
        0.0,
        -0.0,
        f64::INFINITY,
        f64::NAN,
        f64::NAN,
        f64::NAN,
        1e300,
        1e-40,
        1e-310,
        -2147483648.5,
        2147483648.0,
        2.5,
        0.5,
        9223372036854775808.0,
        1e10,
    ];
    match (ty.is_float(), style) {
        (true, 0) => ty.encode(random.u8(1..3).into()),
        (true, 2 | 3) if random.u16(..[300, 2][style - 2]) == 0 => {
            let (odd, sign) = (ODD[random.usize(..ODD.len())], random.u64(..) & ty.sign_bit());
            // A NaN has any payload, and so may be signalling.
            sign | if odd.is_nan() {
                ty.encode(f64::INFINITY) | random.u64(..) & ty.mask() >> 1 | 1
            } else {
                ty.encode(odd)
            }
        }
        (true, _) => ty.encode(random.f64() * 2.0 - 1.0),
        (false, 3) if random.bool() => [0, 1, ty.mask(), ty.sign_bit(), ty.sign_bit() - 1][random.usize(..5)],
        (false, _) => (random.i64(..) >> random.u8(..64)) as u64 & ty.mask(),
    }
}

impl Trial {
    /// Each round has another style of values, and if `rounds_otherwise` another rounding mode.
    pub fn new(kernel: &Kernel, sizes: &[i64], round: usize, rounds_otherwise: bool) -> Trial {
        let mut random = Rng::with_seed(round as u64);
        let scalars = kernel.scalars.iter().map(|scalar| value(&mut random, scalar.ty, round % 2)).collect();
        let fill = |array: &Array| (0..array.cells(sizes)).map(|_| value(&mut random, array.ty, round % 4)).collect();
        let functions: Vec<fn(&[u64]) -> u64> =
            vec![|args| twice(f64::from_bits(args[0])).to_bits(); kernel.functions.len()];
        let given =
            Arguments { sizes: sizes.into(), scalars, arrays: kernel.arrays.iter().map(fill).collect(), functions };
        let mode = FloatMode {
            rounding: if rounds_otherwise { ((round + round / 4) % 4) as u8 } else { 0 },
            ..FloatMode::default()
        };
        let mut expected = given.clone();
        let flags = FloatState::in_mode(mode).run(|| interpret(kernel, &mut expected).expect("the kernel runs")).mxcsr
            & FloatState::FLAGS;
        Trial { given, mode, expected, flags }
    }

    /// `cell` gives an array's element by its position in the dense order. Only a run that is not strict has no `flags`,
    /// and only there may one NaN stand for another.
    pub fn check(
        &self,
        kernel: &Kernel,
        flags: Option<u32>,
        cell: impl Fn(usize, usize) -> u64,
    ) -> Result<(), Mismatch> {
        let arrays = kernel.arrays.iter().zip(&self.expected.arrays).enumerate();
        for (number, (array, cells)) in arrays.filter(|(_, (array, _))| array.storage != Storage::Temp) {
            let is_any_nan = |bits: u64| {
                flags.is_none() && array.ty.is_float() && bits & !array.ty.sign_bit() > array.ty.encode(f64::INFINITY)
            };
            let differs = |at: &usize| {
                cells[*at] != cell(number, *at) && !(is_any_nan(cells[*at]) && is_any_nan(cell(number, *at)))
            };
            if let Some(at) = (0..cells.len()).find(differs) {
                return Err(Mismatch::Cell {
                    array: array.name.clone(),
                    at,
                    found: cell(number, at),
                    wanted: cells[at],
                });
            }
        }
        match flags.filter(|flags| (flags ^ self.flags) & FloatState::VISIBLE_FLAGS != 0) {
            Some(found) => Err(Mismatch::Flags { found, wanted: self.flags }),
            None => Ok(()),
        }
    }
}
