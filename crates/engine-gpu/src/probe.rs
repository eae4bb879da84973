//! Tries a device's arithmetic before a program relies on it. A driver may ignore the pragma against fusing, or take
//! options for fast arithmetic from the environment, and still describe the device as exact.

use crate::error::Flaw;
use outboard_engine_api::{Device, Error, SafeKernel};
use outboard_ir::{Arguments, Type, interpret};
use outboard_protocol::{Definition, Launch, StridedRange};

/// One work-group's worth.
const ROWS: usize = 64;
/// Each with what a wrong result shows.
const EXPRESSIONS: [(&str, Flaw); 5] = [
    ("a[i] * b[i] - c[i]", Flaw::FusesOrFlushes),
    ("(a[i] + b[i]) - a[i]", Flaw::ReordersSums),
    ("fma(a[i], b[i], neg(c[i]))", Flaw::RoundsFmaTwice),
    ("min(a[i] - a[i], neg(b[i] - b[i]))", Flaw::LosesSignOfZero),
    ("select(lt(a[i], b[i]), neg(d[i]), d[i])", Flaw::ChangesNans),
];
const DIVISIONS: [(&str, Flaw); 2] = [("a[i] / b[i]", Flaw::InexactQuotients), ("sqrt(a[i])", Flaw::InexactRoots)];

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
    let (name, count) = (ty.name(), expressions.len());
    let arrays = ["a", "b", "c", "d"].map(|array| format!("in {array}: {name}[{ROWS}]\n")).concat();
    // The temporary keeps the statements in one function, which compiles sooner.
    let statement = |(at, (value, _)): (usize, (&str, Flaw))| format!("t[i] = {value} results[{at}, i] = t[i]\n");
    let body: String = expressions.iter().copied().enumerate().map(statement).collect();
    let text = format!(
        "outboard 1 kernel probe {{ {arrays} out results: {name}[{count}, {ROWS}] temp t: {name}[{ROWS}] \
         for i in {ROWS} {{ {body} }} }}"
    );
    let definition = Definition { text, ..Definition::default() };
    let kernel = SafeKernel::new(&definition, &[])?;
    let blank = [vec![0; count * ROWS], vec![0; ROWS]];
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
