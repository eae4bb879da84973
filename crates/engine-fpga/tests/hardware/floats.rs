//! The floating-point units against the processor: on all triples of edge cases, and on a million random ones.

use crate::support::{launch, simulated};
use fastrand::Rng;
use outboard_ir::{Arguments, Op, Type};

const RANDOM: usize = 1_000_000;

fn fraction_bits(ty: Type) -> u32 {
    if ty == Type::F32 { 23 } else { 52 }
}

fn edges(ty: Type) -> Vec<u64> {
    let (unit, infinity, one) = (1 << fraction_bits(ty), ty.encode(f64::INFINITY), ty.encode(1.0));
    let numbers = [0.5, 1.5, 2.5, 2f64.powi(31), 2f64.powi(63), 1e-40, 3.4028235677973366e38, 2f64.powi(-150)]
        .map(|own| ty.encode(own));
    let bits = [
        0,
        1,
        unit / 2,
        unit - 1,
        unit,
        unit + 1,
        one - 1,
        one,
        one + 1,
        infinity - 1,
        infinity,
        infinity + 1,
        infinity + unit / 2,
    ];
    bits.into_iter().chain(numbers).flat_map(|own| [own, own | ty.sign_bit()]).collect()
}

/// Exponents that lie close together and fractions with long runs make ties, carries and cancellations likely.
fn operands(random: &mut Rng, ty: Type) -> [u64; 3] {
    let (bits, top) = (fraction_bits(ty), (ty.encode(f64::INFINITY) >> fraction_bits(ty)) as i64);
    let centre = [0, top / 4, top / 2, top / 2 + 30, 3 * top / 4, top, random.i64(0..top)][random.usize(..7)];
    let mut number = |centre: i64| {
        let spread = [1, 3, i64::from(bits) + 4, top][random.usize(..4)];
        let run = u64::MAX >> random.u32(..64) << random.u32(..bits);
        let fraction = [random.u64(..), random.u64(..) & run, run, !run][random.usize(..4)] & ((1 << bits) - 1);
        ((centre + random.i64(-spread..=spread)).clamp(0, top) as u64) << bits
            | fraction
            | random.u64(..) & ty.sign_bit()
    };
    let [a, b] = [number(centre), number(centre)];
    let (product, other) = (Op::Mul.eval(ty, ty, &[a, b]), number(2 * centre - top / 2));
    [
        a,
        b,
        if random.u8(..4) == 0 { (product ^ ty.sign_bit()).wrapping_add(random.u64(..3)) & ty.mask() } else { other },
    ]
}

fn check(ty: Type) {
    let integer = Type::integer(ty.bytes()).unwrap();
    let typings = Op::ALL
        .iter()
        .flat_map(|op| Type::ALL.into_iter().flat_map(move |result| [(*op, ty, result), (*op, integer, result)]));
    let is_unit =
        |(op, from, result): &(Op, Type, Type)| op.accepts(&vec![*from; op.arity()], *result) && op.may_raise(*from);
    let units: Vec<(Op, Type, Type)> = typings.filter(is_unit).collect();
    let (mut arrays, mut body) = (format!("in a: {}[n, 3]\n", ty.name()), String::new());
    for (at, (op, from, result)) in units.iter().enumerate() {
        let operand = |at: usize| {
            if *from == ty { format!("a[i, {at}]") } else { format!("bitcast.{}(a[i, {at}])", from.name()) }
        };
        let name = if op.is_conversion() { format!("{}.{}", op.name(), result.name()) } else { op.name().into() };
        let call = format!("{name}({})", (0..op.arity()).map(operand).collect::<Vec<_>>().join(", "));
        arrays += &format!("out r{at}: {}[n]\n", (*result).max(Type::I8).name());
        body += &format!("r{at}[i] = {}\n", if *result == Type::Bool { format!("zext.i8({call})") } else { call });
    }
    let (edges, mut random) = (&edges(ty), Rng::with_seed(7));
    let triples = edges.iter().flat_map(|a| edges.iter().flat_map(move |b| edges.iter().map(move |c| [*a, *b, *c])));
    let triples: Vec<[u64; 3]> = triples.chain((0..RANDOM).map(|_| operands(&mut random, ty))).collect();
    let cells =
        [triples.as_flattened().to_vec()].into_iter().chain(units.iter().map(|_| vec![0; triples.len()])).collect();
    let given = Arguments { sizes: vec![triples.len() as i64], arrays: cells, ..Arguments::default() };
    let text = format!("outboard 1 kernel floats {{ size n {arrays} for i in n {{ {body} }} }}");
    let (results, _) = launch(&mut simulated(0), &text, &given).unwrap();
    for ((op, from, result), found) in units.into_iter().zip(&results[1..]) {
        let is_nan = |bits: u64| result.is_float() && bits & !result.sign_bit() > result.encode(f64::INFINITY);
        for (operands, found) in triples.iter().zip(found) {
            let wanted = op.eval(from, result, &operands[..op.arity()]);
            assert!(
                *found == wanted || is_nan(*found) && is_nan(wanted),
                "{op:?} of {from:?} {operands:x?} is {wanted:x}, not {found:x}"
            );
        }
    }
}

#[test]
fn singles() {
    check(Type::F32);
}

#[test]
fn doubles() {
    check(Type::F64);
}
