//! Tries a device's arithmetic before a program relies on it. A driver may ignore the pragma against fusing, or take
//! options for fast arithmetic from the environment, and still describe the device as exact.

use crate::error::Flaw;
use outboard_engine_api::{Device, Error, SafeKernel};
use outboard_ir::{Arguments, Expr, Index, Kernel, KernelBuilder, Type, interpret};
use outboard_protocol::{Definition, Launch, StridedRange};

/// One work-group's worth.
const ROWS: usize = 64;
/// An expression in the four inputs.
type Formula = fn([Expr; 4]) -> Expr;
/// Each with what a wrong result shows.
const EXPRESSIONS: [(Formula, Flaw); 5] = [
    (|[a, b, c, _]| a * b - c, Flaw::FusesOrFlushes),
    (|[a, b, ..]| (&a + b) - a, Flaw::ReordersSums),
    (|[a, b, c, _]| a.fma(b, -c), Flaw::RoundsFmaTwice),
    (|[a, b, ..]| (a.clone() - a).min(-(b.clone() - b)), Flaw::LosesSignOfZero),
    (|[a, b, _, d]| a.less_than(b).select(-d.clone(), d), Flaw::ChangesNans),
];
const DIVISIONS: [(Formula, Flaw); 2] =
    [(|[a, b, ..]| a / b, Flaw::InexactQuotients), (|[a, ..]| a.sqrt(), Flaw::InexactRoots)];

/// Its arrays are the four inputs, a row of results for each expression, and a temporary.
fn probe_kernel(ty: Type, expressions: &[(Formula, Flaw)]) -> Kernel {
    let (mut b, rows) = (KernelBuilder::default(), ROWS as i64);
    let inputs = ["a", "b", "c", "d"].map(|name| b.input(name, ty, [rows], [1]));
    let results = b.output("results", ty, [expressions.len() as i64, rows], [rows, 1]);
    // The temporary keeps the statements in one function, which compiles sooner.
    let temporary = b.temporary("t", ty, [rows]);
    b.for_each("i", rows, |b, i| {
        for (at, (formula, _)) in (0..).zip(expressions) {
            b.store(&temporary.at([i]), formula(inputs.map(|input| input.at([i]).load())));
            b.store(&results.at([Index::from(at), i.into()]), temporary.at([i]).load());
        }
    });
    b.finish("probe").expect("the probe is well typed")
}

/// Numbers with many digits, some of them denormal, and their rounded products. Then NaNs of both kinds.
fn inputs(ty: Type) -> [Vec<u64>; 4] {
    let least = if ty == Type::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let first = |row: usize| (row as f64 + 0.1).sqrt() * if row.is_multiple_of(8) { least / 16.0 } else { 1.0 };
    let second = |row: usize| (row as f64 + 0.7).cbrt();
    let nan = |row: usize| ty.encode(f64::INFINITY) | ty.mask() >> (9 + row % 8);
    let column = |cell: &dyn Fn(usize) -> u64| (0..ROWS).map(cell).collect();
    [
        column(&|row| ty.encode(first(row))),
        column(&|row| ty.encode(second(row))),
        column(&|row| ty.encode(first(row) * second(row))),
        column(&nan),
    ]
}

/// `device` must be new, as its memory and kernels are overwritten.
pub fn find_flaw(device: &mut dyn Device, ty: Type, divides: bool) -> Result<Option<Flaw>, Error> {
    let expressions = [&EXPRESSIONS[..], if divides { &DIVISIONS } else { &[] }].concat();
    let definition = Definition { text: probe_kernel(ty, &expressions).to_string(), ..Definition::default() };
    let kernel = SafeKernel::new(&definition, &[])?;
    let blank = [vec![0; expressions.len() * ROWS], vec![0; ROWS]];
    let mut cells = Arguments { arrays: inputs(ty).into_iter().chain(blank).collect(), ..Arguments::default() };
    let bytes = |cells: &[Vec<u64>]| -> Vec<u8> {
        cells.iter().flatten().flat_map(|cell| cell.to_le_bytes().into_iter().take(ty.bytes())).collect()
    };
    let given = bytes(&cells.arrays[..4]);
    interpret(&kernel, &mut cells).expect("the probe stays within its arrays");
    let (expected, row_bytes) = (bytes(&cells.arrays[4..5]), ROWS * ty.bytes());

    let range = |start: usize, len: usize| StridedRange::contiguous(start as u64, len as u64);
    let bases = (0..cells.arrays.len()).map(|array| (array * row_bytes) as i64).collect();
    let mut found = Vec::new();
    device.compile(kernel, &definition)?;
    device.reserve((given.len() + expected.len()) as u64)?;
    device.write(range(0, given.len()), &mut &given[..])?;
    device.launch(&Launch { bases, ..Launch::default() })?;
    device.read(range(given.len(), expected.len()), &mut found)?;
    let mut rows = found.chunks(row_bytes).zip(expected.chunks(row_bytes)).zip(expressions);
    Ok(rows.find(|((found, expected), _)| found != expected).map(|(_, (_, flaw))| flaw))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_probe_computes_what_its_flaws_describe() {
        let text = probe_kernel(Type::F32, &[&EXPRESSIONS[..], &DIVISIONS].concat()).to_string();
        let formulas = text.lines().filter_map(|line| line.trim().strip_prefix("t[i] = "));
        let expected = [
            "a[i] * b[i] - c[i]",
            "a[i] + b[i] - a[i]",
            "fma(a[i], b[i], neg(c[i]))",
            "min(a[i] - a[i], neg(b[i] - b[i]))",
            "select(lt(a[i], b[i]), neg(d[i]), d[i])",
            "a[i] / b[i]",
            "sqrt(a[i])",
        ];
        assert_eq!(Vec::from_iter(formulas), expected);
    }
}
